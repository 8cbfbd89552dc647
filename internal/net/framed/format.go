package framed

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/proto"
)

// Format is how a protocol frames its messages.
type Format struct {
	Varint bool // the length is a varint, and otherwise 32 bits, big-endian
	Max    int  // bytes in a message; a whole number of MiB
	// Unmarshal, if set, takes the place of proto.Unmarshal. It may keep body.
	Unmarshal func(body []byte, m proto.Message) error
}

// ErrTooLarge refuses a message past its format's Max.
var ErrTooLarge = errors.New("a message exceeds the limit")

// trustedLength is the most that is allocated on a length's word alone.
const trustedLength = 128 << 10

func (f Format) tooLarge() error { return fmt.Errorf("%w of %d MiB", ErrTooLarge, f.Max>>20) }

// Encode returns the frame that holds m.
func (f Format) Encode(m proto.Message) ([]byte, error) {
	size := proto.Size(m)
	if size > f.Max {
		return nil, f.tooLarge()
	}
	frame := f.appendLength(make([]byte, 0, binary.MaxVarintLen32+size), size)
	return proto.MarshalOptions{UseCachedSize: true}.MarshalAppend(frame, m)
}

func (f Format) appendLength(frame []byte, size int) []byte {
	if f.Varint {
		return binary.AppendUvarint(frame, uint64(size))
	}
	return binary.BigEndian.AppendUint32(frame, uint32(size))
}

// Read reads one frame into m. It returns io.EOF only between frames.
func (f Format) Read(r *bufio.Reader, m proto.Message) error {
	size, err := f.readLength(r)
	if err != nil {
		return err
	}
	if size > uint64(f.Max) {
		return f.tooLarge()
	}
	body, err := readBody(r, int64(size))
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	if err != nil {
		return err
	}
	unmarshal := f.Unmarshal
	if unmarshal == nil {
		unmarshal = proto.Unmarshal
	}
	if err := unmarshal(body, m); err != nil {
		return fmt.Errorf("a message is malformed: %w", err)
	}
	return nil
}

func (f Format) readLength(r *bufio.Reader) (uint64, error) {
	if f.Varint {
		return binary.ReadUvarint(r)
	}
	var header [4]byte
	_, err := io.ReadFull(r, header[:])
	return uint64(binary.BigEndian.Uint32(header[:])), err
}

// readBody makes room for a long body only once an eighth of it has arrived.
func readBody(r io.Reader, size int64) (_ []byte, err error) {
	var start []byte
	if size > trustedLength {
		start, err = readBody(r, size/8)
		if err != nil {
			return nil, err
		}
	}
	body := make([]byte, size)
	_, err = io.ReadFull(r, body[copy(body, start):])
	return body, err
}
