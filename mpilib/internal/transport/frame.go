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

// Kind says what a frame is for. The engine declares every kind but Data, and a
// transport passes those on unread. docs/internals/messages.md lists them all.
type Kind uint8

// Data is a run of the bytes of a long message. Only it may be delivered in pieces.
const Data Kind = 4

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

// Check refuses a header of excessive length. A transport calls it before it
// trusts Length, and treats an error as the loss of the link.
func (h *Header) Check() error {
	limit := uint32(MaxWhole)
	if h.Kind == Data {
		limit = MaxData
	}
	if h.Length > limit {
		return fmt.Errorf("frame of %d bytes, over the limit of %d", h.Length, limit)
	}
	return nil
}
