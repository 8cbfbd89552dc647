// Package wire carries messages between a client, the controller and the
// daemons: each is a varint length and a protobuf Message. It does not
// authenticate; callers hand it connections that they already trust.
package wire

//go:generate protoc --go_out=. --go_opt=paths=source_relative launch.proto

import (
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/framed"
)

const (
	// MaxMessage is the size past which Receive refuses a message unread. It is
	// well above the kernel's limit on arguments and environment.
	MaxMessage = 32 << 20
	// ChunkSize is the most data in one Input or Output.
	ChunkSize = 64 << 10
	// InheritedFD is where a child finds the other end of a Pair.
	InheritedFD = 3
	// flushTime is how long Close waits for a peer that does not read.
	flushTime = 5 * time.Second
)

// Conn is a connection whose Send never blocks. Its queue stays short because
// Input and Output, the only endless traffic, wait for their Taken answers.
type Conn struct{ framed *framed.Conn }

// NewConn takes over conn.
func NewConn(conn net.Conn) *Conn {
	return &Conn{framed.NewConn(framed.NewQueue(conn), framed.Format{Varint: true, Max: MaxMessage}, 4096)}
}

// FileConn takes over the socket f.
func FileConn(f *os.File) (*Conn, error) {
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return NewConn(conn), nil
}

// Socketpair returns two connected sockets, closed on exec.
func Socketpair() (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("socketpair: %w", err)
	}
	return os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Pair returns a connection and its other end, for a child process.
func Pair() (*Conn, *os.File, error) {
	ours, theirs, err := Socketpair()
	if err != nil {
		return nil, nil, err
	}
	conn, err := FileConn(ours)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return conn, theirs, nil
}

// Send queues m. A broken connection shows in Receive, and a message past MaxMessage breaks it.
func (c *Conn) Send(m *Message) { c.framed.Send(m) }

// Receive returns the next message. One goroutine at a time may call it.
func (c *Conn) Receive() (*Message, error) {
	m := new(Message)
	return m, c.framed.Receive(m)
}

// Close writes what is queued and closes the connection.
func (c *Conn) Close() { c.framed.Close(time.Now().Add(flushTime)) }
