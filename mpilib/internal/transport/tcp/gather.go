package tcp

import (
	"bytes"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// gather holds the arguments of a gathered write, which would otherwise be allocated.
type gather struct {
	header  transport.Header
	vectors [3]unix.Iovec
	message unix.Msghdr
}

func (g *gather) send(fd int, held, header, payload []byte) (int, unix.Errno) {
	for i, b := range [...][]byte{held, header, payload} {
		g.vectors[i].Base = unsafe.SliceData(b)
		g.vectors[i].SetLen(len(b))
	}
	g.message.Iov = &g.vectors[0]
	g.message.SetIovlen(len(g.vectors))
	n, errno := socket.SendMessage(fd, &g.message)
	clear(g.vectors[:])
	if errno == unix.EFAULT { // fault as a copy would, so that the caller's buffer is blamed and not the link
		bytes.Count(payload, []byte{0})
	}
	return n, errno
}
