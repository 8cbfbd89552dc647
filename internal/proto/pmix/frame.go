package pmix

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Tags. A reply repeats its request's tag.
const (
	TagEvent     = 0
	TagHeartbeat = 1
	// TagUnanswered asks gompi's server for no reply. If the request fails, so does the job.
	TagUnanswered = 2
	FirstTag      = 101 // of a client's requests

	handshakeTag = 0xffffffff
	headerSize   = 16
)

// Frame is one message after the handshake.
type Frame struct {
	Peer    int32 // the client's index, as the server gave it
	Tag     uint32
	Payload []byte
}

// Append appends the frame's wire form to b.
func (f Frame) Append(b []byte) []byte { return f.appendIn(binary.BigEndian, b) }

func (f Frame) appendIn(order binary.AppendByteOrder, b []byte) []byte {
	b = slices.Grow(b, headerSize+len(f.Payload))
	for _, field := range [...]uint32{uint32(f.Peer), f.Tag, uint32(len(f.Payload)), 0} {
		b = order.AppendUint32(b, field)
	}
	return append(b, f.Payload...)
}

// ReadFrame reads one message. It returns [io.EOF] only between messages.
func ReadFrame(r io.Reader) (Frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Frame{}, err
	}
	length := binary.BigEndian.Uint32(header[8:])
	if length > MaxPayload {
		return Frame{}, fmt.Errorf("%w: %d bytes, where %d are allowed", ErrLimit, length, MaxPayload)
	}
	payload, err := readPayload(r, int(length))
	return Frame{int32(binary.BigEndian.Uint32(header[:])), binary.BigEndian.Uint32(header[4:]), payload}, err
}

// readPayload allocates in step with the bytes that arrive.
func readPayload(r io.Reader, length int) ([]byte, error) {
	const firstChunk = 64 << 10
	var payload []byte
	for len(payload) < length {
		have := len(payload)
		payload = append(payload, make([]byte, min(length-have, max(have, firstChunk)))...)
		_, err := io.ReadFull(r, payload[have:])
		if errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		}
		if err != nil {
			return nil, err
		}
	}
	return payload, nil
}
