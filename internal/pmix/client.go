package pmix

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
)

// ErrDisconnected wraps the reason why a client's connection ended.
var ErrDisconnected = errors.New("the PMIx connection has ended")

// Client is a rank's connection to its server. It is safe for concurrent use,
// and a request that waits holds up no other.
type Client struct {
	conn    net.Conn
	format  Format
	peer    int32
	onEvent func(Event)
	done    chan struct{}

	mu      sync.Mutex
	nextTag uint32
	waiting map[uint32]chan []byte
	err     error // why done is closed
}

// Dial connects and shakes hands. A refusal is returned as a [Status]. onEvent,
// if not nil, runs on the client's reading goroutine and must not block.
func Dial(ctx context.Context, t Target, onEvent func(Event)) (*Client, error) {
	dialer := net.Dialer{KeepAlive: -1} // the server is on this host
	conn, err := dialer.DialContext(ctx, "tcp", t.Address.String())
	if err != nil {
		return nil, err
	}
	c := &Client{
		conn: conn, format: t.Format, onEvent: onEvent, done: make(chan struct{}),
		nextTag: FirstTag, waiting: map[uint32]chan []byte{},
	}
	hello := Handshake{
		Security: "native", UID: uint32(os.Geteuid()), GID: uint32(os.Getegid()),
		Proc: t.Proc, Version: t.claimedVersion(), Format: t.Format, Store: "hash",
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if _, err = conn.Write(hello.Append(nil)); err == nil {
		c.peer, err = readAnswer(conn)
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("handshake: %w", err)
	}
	go c.read()
	return c, nil
}

// Done is closed when the connection has ended, after the last event.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close drops the connection, with no word to the server.
func (c *Client) Close() {
	_ = c.conn.Close()
	<-c.done
}

func (c *Client) read() {
	r := bufio.NewReader(c.conn)
	for {
		frame, err := ReadFrame(r)
		if err != nil {
			c.err = fmt.Errorf("%w: %w", ErrDisconnected, err)
			_ = c.conn.Close()
			close(c.done)
			return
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

// exchange sends a request and returns its reply.
func (c *Client) exchange(ctx context.Context, request *Encoder) (*Decoder, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if len(request.buf) > MaxPayload {
		return nil, fmt.Errorf("%w: a request of %d bytes", ErrLimit, len(request.buf))
	}
	reply := make(chan []byte, 1)
	c.mu.Lock()
	tag := c.nextTag
	c.nextTag = max(tag+1, FirstTag)
	c.waiting[tag] = reply
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		delete(c.waiting, tag)
		c.mu.Unlock()
	}()

	// A failed write means a dead connection, which the reader reports.
	_, _ = c.conn.Write(Frame{c.peer, tag, request.buf}.Append(nil))
	select {
	case payload := <-reply:
		return c.format.NewDecoder(payload), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.done:
		if len(reply) > 0 {
			return c.format.NewDecoder(<-reply), nil
		}
		return nil, c.err
	}
}

// call is exchange for the replies that open with a status.
func (c *Client) call(ctx context.Context, request *Encoder) (*Decoder, error) {
	d, err := c.exchange(ctx, request)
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
