package transport

import (
	"fmt"
	"unsafe"
)

// Size limits of a frame's payload.
const (
	MinEager = 8 << 10   // every transport carries this much in one frame
	MaxWhole = 128 << 10 // of any kind but Data
	MaxData  = 4 << 20
)

// Kind says what a frame is for. Only Data means anything to a transport.
type Kind uint8

// The kinds of frame. docs/shared-memory.md gives each one's fields.
const (
	Eager   Kind = iota + 1 // a whole message
	Offer                   // announces a message that waits to be matched
	Accept                  // asks for the bytes of an offered message
	Data                    // a run of those bytes
	Done                    // the receiver needs no more of them
	Credit                  // eager messages have been consumed
	Revoke                  // a communicator is unusable
	Watch                   // asks to be told when the receiver finishes
	Goodbye                 // the sender has finished
	kindEnd
)

// HeaderSize is the length of a Header on the wire.
const HeaderSize = 40

// Header starts every frame. It travels as it lies in memory, because ranks of
// different byte orders never get a link.
type Header struct {
	Context uint64 // the communicator, or in a rendezvous the other side's request
	Stamp   uint64 // in a Data frame, the payload's offset in its message
	Source  int32
	Tag     int32
	Type    uint32 // fingerprint of the element layout
	Width   uint32 // bytes in an element
	Length  uint32 // bytes of payload that follow
	Kind    Kind
	Lane    uint8
	// Sequence is for the transport's own use.
	Sequence uint16
}

// Bytes returns the memory of h, to write from or to read into.
func (h *Header) Bytes() *[HeaderSize]byte {
	return (*[HeaderSize]byte)(unsafe.Pointer(h))
}

// Check refuses a header of unknown kind or excessive length. A transport calls
// it before it trusts Length, and treats an error as the loss of the link.
func (h *Header) Check() error {
	if h.Kind >= Eager && h.Kind < kindEnd && (h.Length <= MaxWhole || h.Kind == Data && h.Length <= MaxData) {
		return nil
	}
	return h.refusal()
}

func (h *Header) refusal() error {
	limit := MaxWhole
	switch {
	case h.Kind < Eager || h.Kind >= kindEnd:
		return fmt.Errorf("frame of unknown kind %d", h.Kind)
	case h.Kind == Data:
		limit = MaxData
	}
	return fmt.Errorf("frame of %d bytes, over the limit of %d", h.Length, limit)
}
