package hello

import "fmt"

// MismatchError says why two processes cannot work together.
// Its text is the same on both sides, so that it can be printed once.
type MismatchError struct{ Local, Remote Hello }

// Agree returns the protocol that two processes speak, or a *MismatchError.
// Ranks exchange raw memory, so they must also share a byte order and a word size.
func Agree(local, remote Hello) (uint16, error) {
	protocol, ok := local.Protocols.Common(remote.Protocols)
	if !ok || local.Role == Rank && remote.Role == Rank && local.machine() != remote.machine() {
		return 0, &MismatchError{local, remote}
	}
	return protocol, nil
}

func (h Hello) machine() string {
	if h.BigEndian {
		return fmt.Sprintf("%d-bit big-endian", h.WordBits)
	}
	return fmt.Sprintf("%d-bit little-endian", h.WordBits)
}

func (e *MismatchError) Error() string {
	a, b := e.Local, e.Remote
	if a.Role > b.Role || a.Role == b.Role && a.Rank > b.Rank {
		a, b = b, a
	}
	if _, ok := a.Protocols.Common(b.Protocols); ok {
		return fmt.Sprintf("%v is %s but %v is %s; run all ranks with one byte order and word size", a, a.machine(), b, b.machine())
	}
	return fmt.Sprintf("%v has gompi %s (protocol %v) but %v has gompi %s (protocol %v); use releases that share a protocol",
		a, a.Release, a.Protocols, b, b.Release, b.Protocols)
}
