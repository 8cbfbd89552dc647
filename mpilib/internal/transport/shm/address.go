package shm

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
)

// layoutVersion changes with the mailbox's layout, the greeting or the frames.
const layoutVersion = 3

// address is what a rank publishes. Any user can list the socket's name, but only
// the job's ranks learn the token.
type address struct {
	Format format
	Name   [12]byte
	Token  [16]byte
}

// format is what two ranks must agree on to share memory.
type format struct {
	Version  uint8
	WordBits uint8
	Order    uint8 // 'l' or 'b'
}

const addressSize = 3 + 12 + 16

func ownFormat() format {
	return format{layoutVersion, bits.UintSize, uint8(binary.NativeEndian.Uint16([]byte{'l', 'b'}))}
}

func (f format) String() string {
	order := "little"
	if f.Order == 'b' {
		order = "big"
	}
	return fmt.Sprintf("%d-bit %s-endian with layout %d", f.WordBits, order, f.Version)
}

func newAddress() address {
	a := address{Format: ownFormat()}
	_, _ = rand.Read(a.Name[:]) // documented never to fail
	_, _ = rand.Read(a.Token[:])
	return a
}

func (a address) encode() []byte {
	b := append(make([]byte, 0, addressSize), a.Format.Version, a.Format.WordBits, a.Format.Order)
	return append(append(b, a.Name[:]...), a.Token[:]...)
}

func decodeAddress(b []byte) (address, error) {
	a := address{Format: ownFormat()}
	if len(b) >= 3 {
		if theirs := (format{b[0], b[1], b[2]}); theirs != a.Format {
			return a, fmt.Errorf("that rank is %v, and this one %v", theirs, a.Format)
		}
	}
	if len(b) != addressSize {
		return a, fmt.Errorf("address of %d bytes, not %d", len(b), addressSize)
	}
	a.Name, a.Token = [12]byte(b[3:]), [16]byte(b[15:])
	return a, nil
}

func (a address) socket() string { return "gompi-shm-" + hex.EncodeToString(a.Name[:]) }
