// Package version names this release and the wire protocols that it speaks.
package version

import (
	"fmt"
	"strconv"
)

// Release is this release's number. Packaging reads it from this file.
var Release = "0.2.0"

// Strings, so that tests of version skew can set them with the linker's -X flag.
var (
	oldestProtocol = "1"
	newestProtocol = "2"
)

// Range is an inclusive range of protocol numbers.
type Range struct{ Oldest, Newest uint16 }

// Protocols returns the protocols that this release speaks.
func Protocols() Range {
	return Range{protocolNumber(oldestProtocol), protocolNumber(newestProtocol)}
}

// RankProtocols returns the protocols that this release's ranks speak with each
// other. Protocol 2 changed only their messages, so servers still speak protocol 1.
func RankProtocols() Range {
	r := Protocols()
	r.Oldest = max(r.Oldest, 2)
	return r
}

func protocolNumber(text string) uint16 {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		panic("gompi: linked with the bad protocol number " + strconv.Quote(text))
	}
	return uint16(n)
}

// Common returns the newest protocol in both ranges.
func (r Range) Common(other Range) (protocol uint16, ok bool) {
	protocol = min(r.Newest, other.Newest)
	return protocol, protocol >= max(r.Oldest, other.Oldest)
}

// String gives "1" or "1-3".
func (r Range) String() string {
	if r.Oldest == r.Newest {
		return strconv.Itoa(int(r.Oldest))
	}
	return fmt.Sprintf("%d-%d", r.Oldest, r.Newest)
}
