package pmix

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
)

// Handshake is a client's first message.
type Handshake struct {
	Security string // "native"
	UID, GID uint32 // as the client states them: they prove nothing
	Proc     Proc
	Version  string // of the client's library, such as "4.2.2rc2"
	Format   Format
	Store    string // "hash"
}

// goSuffix ends the Version that gompi's own client claims.
const goSuffix = "+gompi"

// IsGo reports whether the client is gompi's own, which needs only the job
// info listed with the private keys.
func (h Handshake) IsGo() bool { return strings.HasSuffix(h.Version, goSuffix) }

// VersionAtLeast compares the client's library version, ignoring any suffix.
func (h Handshake) VersionAtLeast(major, minor, patch int) bool {
	var have [3]int
	_, _ = fmt.Sscanf(h.Version, "%d.%d.%d", &have[0], &have[1], &have[2]) // missing parts stay 0
	for i, want := range [...]int{major, minor, patch} {
		if have[i] != want {
			return have[i] > want
		}
	}
	return true
}

const (
	credentialSize = 8
	kindClient     = 0
)

// Append appends the handshake's wire form to b.
func (h Handshake) Append(b []byte) []byte {
	p := appendCString(nil, h.Security)
	p = binary.BigEndian.AppendUint32(p, credentialSize)
	p = binary.NativeEndian.AppendUint32(p, h.UID)
	p = binary.NativeEndian.AppendUint32(p, h.GID)
	p = appendCString(append(p, kindClient), h.Proc.Namespace)
	p = binary.BigEndian.AppendUint32(p, uint32(h.Proc.Rank))
	p = appendCString(appendCString(p, h.Version), string(h.Format.Dialect))
	p = appendCString(append(p, bufferType(h.Format.Described)), h.Store)
	return Frame{Peer: -1, Tag: handshakeTag, Payload: p}.appendIn(binary.NativeEndian, b)
}

func appendCString(b []byte, s string) []byte { return append(append(b, s...), 0) }

// ReadHandshake reads a client's first message, and not a byte more. With an
// error it still returns the fields that it could read, for the log.
func ReadHandshake(r io.Reader) (Handshake, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Handshake{}, err
	}
	if binary.BigEndian.Uint32(header[4:]) != handshakeTag {
		return Handshake{}, fmt.Errorf("%w: the connection does not open with a handshake", ErrMalformed)
	}
	// This one header is in the client's byte order, which under emulation is
	// not ours. Only one reading of the length can be within the limit.
	var order binary.ByteOrder = binary.LittleEndian
	if order.Uint32(header[8:]) > MaxHandshake {
		order = binary.BigEndian
	}
	length := order.Uint32(header[8:])
	if length > MaxHandshake {
		return Handshake{}, fmt.Errorf("%w: a handshake of more than %d bytes", ErrLimit, MaxHandshake)
	}
	payload, err := readPayload(r, int(length))
	if err != nil {
		return Handshake{}, err
	}
	return parseHandshake(payload, order)
}

func parseHandshake(payload []byte, order binary.ByteOrder) (h Handshake, err error) {
	d := Format{Dialect: V3}.NewDecoder(payload)
	h.Security = d.cString()
	if credential := d.take(d.length(d.number(TypeUint32))); len(credential) == credentialSize {
		h.UID, h.GID = order.Uint32(credential), order.Uint32(credential[4:])
	}
	if kind := d.number(TypeByte); kind != kindClient {
		return h, fmt.Errorf("a PMIx tool or launcher (kind %d), not a rank: %w", kind, StatusUnsupported)
	}
	h.Proc = Proc{d.cString(), Rank(d.number(TypeRank))}
	h.Version = d.cString()
	h.Format = Format{Dialect(d.cString()), d.number(TypeByte) == bufferDescribed}
	h.Store = d.cString()
	if len(h.Proc.Namespace) > MaxNamespace {
		d.fail(ErrLimit, "a namespace of more than %d bytes", MaxNamespace)
	}
	if dialect := h.Format.Dialect; d.err == nil && dialect != V3 && dialect != V4 && dialect != V41 {
		return h, fmt.Errorf("PMIx dialect %q of libpmix %q: %w", dialect, h.Version, StatusUnsupported)
	}
	return h, d.err
}

func (d *Decoder) cString() string {
	s, _, _ := bytes.Cut(d.rest, []byte{0})
	if d.take(len(s)+1) == nil {
		return ""
	}
	return string(s)
}

// AppendAccept appends the server's answer to a handshake that it accepts.
func AppendAccept(b []byte, peer int32) []byte {
	return binary.BigEndian.AppendUint32(AppendRefusal(b, StatusOK), uint32(peer))
}

// AppendRefusal appends the server's answer to a handshake that it refuses.
// libpmix 4.2.2 hangs on it, so it suits only gompi's client and programs that are no PMIx client.
func AppendRefusal(b []byte, s Status) []byte { return binary.BigEndian.AppendUint32(b, uint32(s)) }

// readAnswer returns the peer index, or the server's refusal as a Status.
func readAnswer(r io.Reader) (peer int32, err error) {
	var status Status
	if err := binary.Read(r, binary.BigEndian, &status); err != nil {
		return 0, err
	}
	if status != StatusOK {
		return 0, status
	}
	err = binary.Read(r, binary.BigEndian, &peer)
	return peer, err
}
