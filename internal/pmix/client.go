package pmix

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/socket"
)

// ErrDisconnected wraps the reason why a client's connection ended.
var ErrDisconnected = errors.New("the PMIx connection has ended")

// Client is a rank's connection to its server. It is safe for concurrent use,
// and a request that waits holds up no other.
type Client struct {
	conn    *socket.Conn
	format  Format
	peer    int32
	onEvent func(Event)
	done    chan struct{}

	mayLeave atomic.Bool // see LastFence
	writing  sync.Mutex  // keeps the requests in order

	mu      sync.Mutex
	unsent  []byte
	nextTag uint32
	waiting map[uint32]chan []byte
	err     error // why done is closed
}

// Dial connects and shakes hands. A refusal is returned as a [Status]. onEvent,
// if not nil, runs on the client's reading goroutine and must not block.
func Dial(ctx context.Context, t Target, onEvent func(Event)) (*Client, error) {
	c := &Client{format: t.Format, onEvent: onEvent, done: make(chan struct{}), nextTag: FirstTag, waiting: map[uint32]chan []byte{}}
	hello := Handshake{
		Security: "native", UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()),
		Proc: t.Proc, Version: t.claimedVersion(), Format: t.Format, Store: "hash",
	}
	if c.conn = dialLocal(t); c.conn != nil {
		c.unsent = hello.Append(nil) // gompi's server accepts any, so it can go with the first request
		go c.read(true)
		return c, nil
	}
	var err error
	if c.conn, err = socket.DialTCP(ctx, t.Address, nil); err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(t.Address), Err: err}
	}
	err = socket.Interruptibly(ctx, c.conn, func() (err error) {
		if _, err = c.conn.Write(hello.Append(nil)); err == nil {
			c.peer, err = readAnswer(c.conn)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("handshake: %w", err)
	}
	go c.read(false)
	return c, nil
}

// dialLocal returns nil unless gompi's server answers on its Unix socket. Another user
// may have taken that name first.
func dialLocal(t Target) *socket.Conn {
	if !IsGompis(t.Proc.Namespace) || !t.Address.Addr().IsLoopback() {
		return nil
	}
	conn, err := socket.DialLocal(LocalName(t.Address.Port()), socket.Stream)
	if err != nil {
		return nil
	}
	if server, err := conn.Peer(); err != nil || int(server.Uid) != os.Geteuid() {
		_ = conn.Close()
		return nil
	}
	return conn
}

// Done is closed when the connection has ended, after the last event.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close drops the connection, with no word to the server.
func (c *Client) Close() {
	_ = c.conn.Close()
	<-c.done
}

func (c *Client) read(awaitsAnswer bool) {
	err := c.readFrames(awaitsAnswer)
	c.err = fmt.Errorf("%w: %w", ErrDisconnected, err)
	_ = c.conn.Close()
	close(c.done)
}

func (c *Client) readFrames(awaitsAnswer bool) error {
	r := bufio.NewReaderSize(c.conn, 1024)
	if awaitsAnswer {
		if _, err := readAnswer(r); err != nil {
			return err
		}
	}
	for {
		frame, err := ReadFrame(r)
		if err != nil {
			return err
		}
		if frame.Tag == TagEvent {
			c.event(frame.Payload)
			continue
		}
		c.mu.Lock()
		if reply := c.waiting[frame.Tag]; reply != nil {
			reply <- frame.Payload
			delete(c.waiting, frame.Tag)
		}
		c.mu.Unlock()
	}
}

// event drops what it cannot read: other servers push events of many shapes,
// none of which the client acts on.
func (c *Client) event(payload []byte) {
	d := c.format.NewDecoder(payload)
	if ev := d.Event(); d.Err() == nil && c.onEvent != nil {
		c.onEvent(ev)
	}
}

func (c *Client) request(cmd Command) *Encoder { return c.format.NewEncoder().Command(cmd) }

// A ticket stands for a request that has been queued.
type ticket struct {
	tag   uint32
	reply chan []byte
}

// queue adds a request to the next write.
func (c *Client) queue(request *Encoder) ticket {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := ticket{c.nextTag, make(chan []byte, 1)}
	c.nextTag = max(t.tag+1, FirstTag)
	c.waiting[t.tag] = t.reply
	c.unsent = Frame{c.peer, t.tag, request.buf}.Append(c.unsent)
	return t
}

func (c *Client) flush() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	frames := c.unsent
	c.unsent = nil
	c.mu.Unlock()
	_, _ = c.conn.Write(frames) // a failure means a dead connection, which the reader reports
}

// tell sends a request that gets no reply.
func (c *Client) tell(request *Encoder) {
	c.mu.Lock()
	c.unsent = Frame{c.peer, TagUnanswered, request.buf}.Append(c.unsent)
	c.mu.Unlock()
	c.flush()
}

// exchange sends a request and returns its reply.
func (c *Client) exchange(ctx context.Context, request *Encoder) (*Decoder, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if len(request.buf) > MaxPayload {
		return nil, fmt.Errorf("%w: a request of %d bytes", ErrLimit, len(request.buf))
	}
	return c.await(ctx, c.queue(request))
}

// await sends what is queued and returns the reply to one request.
func (c *Client) await(ctx context.Context, t ticket) (*Decoder, error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, t.tag)
	}()
	c.flush()
	select {
	case payload := <-t.reply:
		return c.format.NewDecoder(payload), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.done:
		if len(t.reply) > 0 {
			return c.format.NewDecoder(<-t.reply), nil
		}
		return nil, c.err
	}
}

// call is exchange for the replies that open with a status.
func (c *Client) call(ctx context.Context, request *Encoder) (*Decoder, error) {
	return succeeded(c.exchange(ctx, request))
}

func succeeded(d *Decoder, err error) (*Decoder, error) {
	if err != nil {
		return nil, err
	}
	status := d.Status()
	if status == StatusOK {
		return d, d.Err()
	}
	if reason := d.Text(); reason != "" {
		return nil, &Refusal{status, reason}
	}
	return nil, status
}

// Refusal is a failure status together with the reason that gompi's server gave.
type Refusal struct {
	Status Status
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }
func (r *Refusal) Unwrap() error { return r.Status }
