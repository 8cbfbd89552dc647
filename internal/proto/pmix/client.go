package pmix

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

// ErrDisconnected wraps the reason why a client's connection ended.
var ErrDisconnected = errors.New("the PMIx connection has ended")

// Client is a rank's connection to its server. It is safe for concurrent use,
// and a request that waits holds up no other.
type Client struct {
	conn    io.ReadWriteCloser
	format  Format
	peer    int32
	onEvent func(Event)
	done    chan struct{}

	skipFinalizeReply atomic.Bool // see LastFence
	writing           sync.Mutex  // keeps the requests in order

	mu      sync.Mutex
	unsent  []byte
	nextTag uint32
	waiting map[uint32]chan []byte
	err     error // why done is closed
}

// Done is closed when the connection has ended, after the last event.
func (c *Client) Done() <-chan struct{} { return c.done }

// Close drops the connection, without finalizing.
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

// pending is a request that has been queued.
type pending struct {
	tag   uint32
	reply chan []byte
}

// queue adds a request to the next write.
func (c *Client) queue(request *Encoder) pending {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := pending{c.nextTag, make(chan []byte, 1)}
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

// sendUnanswered sends a request that gets no reply.
func (c *Client) sendUnanswered(request *Encoder) {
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
func (c *Client) await(ctx context.Context, t pending) (*Decoder, error) {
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
	return checkStatus(c.exchange(ctx, request))
}

// checkStatus reads the status that opens a reply.
func checkStatus(d *Decoder, err error) (*Decoder, error) {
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
