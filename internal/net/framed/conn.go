// Package framed carries protobuf messages over a stream, each behind its length.
//
// The owner wraps a stream in a [Conn], sends from any goroutine, receives on one, and ends with
// Close. Sending never blocks: a [Queue] keeps the bytes until the stream takes them. A broken
// stream, or a message too large to send, shows only in Receive.
//
// The package does not dial, authenticate, match replies to requests or limit what is queued.
package framed

import (
	"bufio"
	"errors"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
)

// failTime is how long a connection that has failed waits for a peer that does not read.
const failTime = time.Second

// Conn is a stream of messages in one format.
type Conn struct {
	*Queue
	format Format
	in     *bufio.Reader

	unsent atomic.Pointer[error] // why a message could not be sent
}

// NewConn sends and receives on the stream of q. It reads up to readAhead bytes at a time.
func NewConn(q *Queue, format Format, readAhead int) *Conn {
	return &Conn{Queue: q, format: format, in: bufio.NewReaderSize(q.stream, readAhead)}
}

// Send queues m. If m cannot be encoded, the connection fails.
func (c *Conn) Send(m proto.Message) {
	frame, err := c.format.Encode(m)
	if err != nil {
		c.Fail(err)
		return
	}
	if c.unsent.Load() == nil { // nothing may arrive after a gap
		c.Put(frame)
	}
}

// Fail ends the connection, after what is queued, because a message could not be encoded.
// Receive gives err at this end, and at the other too if it is ErrTooLarge.
func (c *Conn) Fail(err error) {
	if !c.unsent.CompareAndSwap(nil, &err) {
		return
	}
	if errors.Is(err, ErrTooLarge) {
		c.Put(c.format.appendLength(nil, c.format.Max+1)) // the reader refuses it on its length
	}
	go c.Close(time.Now().Add(failTime))
}

// Receive reads the next message into m. One goroutine at a time may call it.
func (c *Conn) Receive(m proto.Message) error {
	err := c.format.Read(c.in, m)
	if cause := c.unsent.Load(); err != nil && cause != nil {
		return *cause
	}
	return err
}
