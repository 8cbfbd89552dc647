// Package hello opens every connection between gompi's processes.
//
// Each side sends a hello of fixed layout and proves that it holds the key. Only
// then are versions compared, so a stranger cannot raise a version alarm. Neither
// the layout nor the challenge may ever change: they are how unlike releases
// name each other. The package sets no deadline and encrypts nothing.
// docs/internals/connections.md has the specification.
package hello

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/proto/version"
)

// Role says what kind of process is speaking.
type Role uint8

// The roles. Their numbers are on the wire.
const (
	Rank   Role = 1
	Server Role = 2 // a node's server or launcher daemon
	Head   Role = 3
	Tool   Role = 4 // a command, such as gompi inspect
)

// Hello is what a process says of itself.
type Hello struct {
	Role      Role
	procid.ID        // at most 256 bytes of Job travel
	Host      string // at most 64 bytes travel
	Release   string // at most 32 bytes travel
	Protocols version.Range
	BigEndian bool
	WordBits  int
}

// New returns this process's hello.
func New(role Role, id procid.ID, host string) Hello {
	protocols := version.Protocols()
	if role == Rank {
		protocols = version.RankProtocols()
	}
	return Hello{role, id, host, version.Release, protocols, binary.NativeEndian.Uint16([]byte{0, 1}) == 1, bits.UintSize}
}

// String gives "rank 3 on n2", "the server on n2" or the like.
func (h Hello) String() string {
	switch h.Role {
	case Rank:
		return fmt.Sprintf("rank %d on %s", h.Rank, h.Host)
	case Server:
		return "the server on " + h.Host
	case Head:
		return "the head on " + h.Host
	}
	return "a command on " + h.Host
}

// Size is the length of an encoded hello.
const Size = 404

const magic = "gompi\x00\r\n"

// Offsets of the fields.
const (
	atOldest  = 8
	atNewest  = 10
	atOrder   = 12
	atWord    = 13
	atRole    = 14
	atRank    = 16
	atRelease = 20
	atHost    = 52
	atJob     = 116
	atNonce   = 372
)

// ErrNotGompi means that the other side does not speak gompi at all.
var ErrNotGompi = errors.New("the other side is not a gompi process")

// Encode returns the hello with a zero nonce.
func (h Hello) Encode() *[Size]byte {
	var b [Size]byte
	copy(b[:], magic)
	binary.BigEndian.PutUint16(b[atOldest:], h.Protocols.Oldest)
	binary.BigEndian.PutUint16(b[atNewest:], h.Protocols.Newest)
	if h.BigEndian {
		b[atOrder] = 1
	}
	b[atWord] = byte(h.WordBits)
	b[atRole] = byte(h.Role)
	binary.BigEndian.PutUint32(b[atRank:], uint32(h.Rank))
	copy(b[atRelease:atHost], h.Release)
	copy(b[atHost:atJob], h.Host)
	copy(b[atJob:atNonce], h.Job)
	return &b
}

// Decode reads a hello. Host and Release are made safe to print.
func Decode(b *[Size]byte) (Hello, error) {
	if string(b[:len(magic)]) != magic {
		return Hello{}, ErrNotGompi
	}
	return Hello{
		Role:      Role(b[atRole]),
		ID:        procid.ID{Job: unpadded(b[atJob:atNonce]), Rank: int(int32(binary.BigEndian.Uint32(b[atRank:])))},
		Host:      printable(unpadded(b[atHost:atJob])),
		Release:   printable(unpadded(b[atRelease:atHost])),
		Protocols: version.Range{Oldest: binary.BigEndian.Uint16(b[atOldest:]), Newest: binary.BigEndian.Uint16(b[atNewest:])},
		BigEndian: b[atOrder] != 0,
		WordBits:  int(b[atWord]),
	}, nil
}

func unpadded(field []byte) string {
	text, _, _ := bytes.Cut(field, []byte{0})
	return string(text)
}

func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}
