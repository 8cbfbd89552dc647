//go:build !race

package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// runFlusher is one long system call, as far as Go's scheduler can tell.
//
//go:nosplit
func (t *Transport) runFlusher() {
	goruntime.ReleaseProcessor()
	t.flushOnTimer()
	goruntime.AcquireProcessor()
}

//go:nosplit
func awaitTimer(fd int) {
	var expiries [8]byte
	_, _ = goruntime.Read(fd, expiries[:]) // after a signal, an early flush does no harm
}

//go:nosplit
func writeHeld(fd int, b []byte) int {
	n, _ := goruntime.Send(fd, b, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	return n
}
