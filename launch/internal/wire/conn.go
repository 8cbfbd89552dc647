// Package wire carries messages between a client, the controller and the
// daemons: each is a varint length and a protobuf Message. It does not
// authenticate; callers hand it connections that they already trust.
package wire

//go:generate protoc --go_out=. --go_opt=paths=source_relative launch.proto

import (
	"bufio"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/gompi-hpc/gompi/internal/socket"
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
type Conn struct {
	conn   net.Conn
	reader *bufio.Reader

	mu      sync.Mutex
	changed sync.Cond
	queue   []*Message
	closed  bool
	writer  sync.WaitGroup
}

// NewConn takes over conn.
func NewConn(conn net.Conn) *Conn {
	c := &Conn{conn: conn, reader: bufio.NewReader(conn)}
	c.changed.L = &c.mu
	c.writer.Go(c.write)
	return c
}

// FileConn takes over the socket f.
func FileConn(f *os.File) (*Conn, error) {
	defer f.Close()
	conn, err := socket.FileConn(f)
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

// Send queues m, which must not be changed afterwards. A broken connection
// shows in Receive.
func (c *Conn) Send(m *Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return
	}
	c.queue = append(c.queue, m)
	c.changed.Signal()
}

func (c *Conn) write() {
	w := bufio.NewWriter(c.conn)
	for {
		c.mu.Lock()
		for len(c.queue) == 0 && !c.closed {
			c.changed.Wait()
		}
		batch := c.queue
		c.queue = nil
		c.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, m := range batch {
			_, _ = protodelim.MarshalTo(w, m)
		}
		_ = w.Flush()
	}
}

// Receive returns the next message. One goroutine at a time may call it.
func (c *Conn) Receive() (*Message, error) {
	m := new(Message)
	return m, protodelim.UnmarshalOptions{MaxSize: MaxMessage}.UnmarshalFrom(c.reader, m)
}

// Close writes what is queued and closes the connection.
func (c *Conn) Close() {
	c.mu.Lock()
	c.closed = true
	c.changed.Signal()
	c.mu.Unlock()
	_ = c.conn.SetWriteDeadline(time.Now().Add(flushTime))
	c.writer.Wait()
	c.conn.Close()
}
