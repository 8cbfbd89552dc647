//go:build cgo

package binding

import (
	"sync"

	"golang.org/x/sys/unix"
)

// nodeMemory returns the bytes of memory and swap, beyond which Linux refuses an allocation.
var nodeMemory = sync.OnceValue(func() int {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // fails only for a bad address
	return int(info.Totalram+info.Totalswap) * int(info.Unit)
})

// newBytes returns room for a copy of the program's data. It refuses
// what cannot fit, since Go ends the process when an allocation fails.
func newBytes(n int) []byte {
	if n < 0 || n > nodeMemory() {
		raise(errNoMem, "a copy of %d bytes is more than this node's memory; check the call's counts and datatypes", uint(n))
	}
	return make([]byte, n)
}
