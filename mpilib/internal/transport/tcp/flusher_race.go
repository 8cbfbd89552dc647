//go:build race

package tcp

import (
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// runFlusher is an ordinary goroutine here, because the race detector needs a processor.
func (t *Transport) runFlusher() { t.flushOnTimer() }

func awaitTimer(fd int) {
	var expiries [8]byte
	_, _ = unix.Read(fd, expiries[:]) // after a signal, an early flush does no harm
}

func writeHeld(fd int, b []byte) int {
	n, _ := socket.Send(fd, b)
	return n
}
