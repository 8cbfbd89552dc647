package socket

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
)

// Listener is a listening socket, and a net.Listener.
type Listener struct{ handle }

func listen(fd int, at *address) (*Listener, error) {
	const backlog = 1<<16 - 1 // the kernel lowers it to net.core.somaxconn
	err := failure("bind", at.bind(fd))
	if err == nil {
		err = failure("listen", goruntime.Listen(fd, backlog))
	}
	if err != nil {
		Close(fd)
		return nil, err
	}
	l := new(Listener)
	l.open(fd)
	return l, nil
}

// Adopt takes over any TCP listener.
func Adopt(other net.Listener) (*Listener, error) {
	if l, ours := other.(*Listener); ours {
		return l, nil
	}
	defer other.Close()
	file, hasSocket := other.(syscall.Conn)
	if _, isTCP := other.Addr().(*net.TCPAddr); !hasSocket || !isTCP {
		return nil, errors.New("the listener is not a TCP socket")
	}
	fd, err := copyOf(file)
	if err != nil {
		return nil, err
	}
	l := new(Listener)
	l.open(fd)
	return l, nil
}

// Next waits for a connection.
func (l *Listener) Next() (*Conn, error) {
	var from address
	fd, err := l.retry("accept", l.raw.Read, func(fd int) (int, unix.Errno) {
		for {
			if accepted, errno := from.accept(fd); errno != unix.ECONNABORTED {
				return accepted, errno
			}
		}
	})
	if err != nil {
		return nil, err
	}
	if from.ip().IsValid() {
		sendAtOnce(fd)
	}
	return newConn(fd, from.ip()), nil
}

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	conn, err := l.Next()
	if err != nil {
		return nil, err
	}
	return conn, nil
}

// Addr implements net.Listener.
func (l *Listener) Addr() net.Addr { return netAddr(l.OwnAddress()) }

// Port returns the port of a TCP listener.
func (l *Listener) Port() uint16 { return l.OwnAddress().Port() }
