// Package wire holds the messages among a step's head and servers, and their framing:
// a big-endian 32-bit length, then one protobuf Message.
package wire

//go:generate protoc --go_out=. --go_opt=paths=source_relative wire.proto

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/proto"
)

// MaxMessage is the most bytes that one message may take.
const MaxMessage = 256 << 20

// ErrTooLarge refuses a message past MaxMessage.
var ErrTooLarge = errors.New("a message between servers exceeds 256 MiB")

const (
	headerSize = 4
	// A length above this earns its memory as the bytes arrive.
	trustedLength = 64 << 10
)

// Encode returns the frame that holds m.
func Encode(m *Message) ([]byte, error) {
	size := proto.Size(m)
	if size > MaxMessage {
		return nil, ErrTooLarge
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, headerSize+size), uint32(size))
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, m)
}

// Read reads one frame. It returns io.EOF only between frames.
func Read(r io.Reader) (*Message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(header[:]))
	if size > MaxMessage {
		return nil, ErrTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, min(size, trustedLength)+bytes.MinRead))
	if _, err := io.CopyN(body, r, size); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	m := new(Message)
	if err := proto.Unmarshal(body.Bytes(), m); err != nil {
		return nil, fmt.Errorf("a message between servers is malformed: %w", err)
	}
	return m, nil
}
