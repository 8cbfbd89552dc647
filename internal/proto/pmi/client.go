package pmi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// The ways in which a request fails.
var (
	ErrRefused      = errors.New("refused by the PMI server")
	ErrDisconnected = errors.New("the PMI connection has ended")
)

// AbortError means that the server has told the client to exit.
type AbortError struct{ Code int }

func (e *AbortError) Error() string { return fmt.Sprintf("the job was aborted with code %d", e.Code) }

// Client is a PMI-1 connection. It is safe for concurrent use. Replies carry no
// tag, so requests take turns, except that a barrier holds up only other barriers.
type Client struct {
	conn               io.ReadWriteCloser
	requests, barriers replySlot
	done               chan struct{}
	err                error // why done is closed
}

// replySlot lets one request at a time await its reply.
type replySlot struct {
	turn chan struct{}     // full from a request until its reply, even if the caller gave up
	next chan chan Message // where the reply goes
}

func newReplySlot() replySlot { return replySlot{make(chan struct{}, 1), make(chan chan Message, 1)} }

const barrierReply = "barrier_out"

// NewClient takes over conn, whose Close must interrupt a Read.
func NewClient(conn io.ReadWriteCloser) *Client {
	c := &Client{conn: conn, requests: newReplySlot(), barriers: newReplySlot(), done: make(chan struct{})}
	go func() {
		c.err = fmt.Errorf("%w: %w", ErrDisconnected, c.read())
		_ = conn.Close()
		close(c.done)
	}()
	return c
}

func (c *Client) read() error {
	r := bufio.NewReader(c.conn)
	for {
		m, err := ReadV1(r)
		if err != nil {
			return err
		}
		if m.Command == "abort" {
			code, _ := m.Int("exitcode")
			return &AbortError{code}
		}
		slot := c.requests
		if m.Command == barrierReply {
			slot = c.barriers
		}
		select {
		case reply := <-slot.next:
			reply <- m
			<-slot.turn
		default:
			return fmt.Errorf("%w: %q answers no request", ErrMalformed, m.Command)
		}
	}
}

// Wait blocks until the connection has ended, and says why it did.
func (c *Client) Wait() error {
	<-c.done
	return c.err
}

// Close drops the connection, without finalizing.
func (c *Client) Close() {
	_ = c.conn.Close()
	<-c.done
}

// Send writes a message that has no reply, without waiting its turn.
func (c *Client) Send(m Message) error {
	_, err := c.conn.Write(m.AppendV1(nil))
	return err
}

// Call sends a request and returns its reply, which must be the command want.
func (c *Client) Call(ctx context.Context, request Message, want string) (Message, error) {
	if err := c.takeTurn(ctx, c.requests); err != nil {
		return Message{}, err
	}
	if len(c.barriers.turn) > 0 {
		c.awaitRead(ctx)
	}
	return c.await(ctx, c.sendRequest(c.requests, request), request, want)
}

// Barrier waits for every rank, after which all that they have put is visible.
func (c *Client) Barrier(ctx context.Context) error {
	if err := c.takeTurn(ctx, c.barriers); err != nil {
		return err
	}
	if err := c.takeTurn(ctx, c.requests); err != nil {
		<-c.barriers.turn
		return err
	}
	request := New("barrier_in")
	reply := c.sendRequest(c.barriers, request)
	<-c.requests.turn
	_, err := c.await(ctx, reply, request, barrierReply)
	return err
}

func (c *Client) takeTurn(ctx context.Context, slot replySlot) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	select {
	case slot.turn <- struct{}{}:
		return nil
	case <-c.done:
		return c.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitRead waits until the server has read what was sent. Slurm treats all that
// one read returns as a single request.
func (c *Client) awaitRead(ctx context.Context) {
	socket, ok := c.conn.(syscall.Conn)
	if !ok {
		return
	}
	raw, err := socket.SyscallConn()
	for err == nil && ctx.Err() == nil {
		var unread uint32
		err = raw.Control(func(fd uintptr) { unread, _ = unix.IoctlGetUint32(int(fd), unix.SIOCOUTQ) })
		if unread == 0 {
			return
		}
		time.Sleep(100 * time.Microsecond)
	}
}

func (c *Client) sendRequest(slot replySlot, request Message) chan Message {
	reply := make(chan Message, 1)
	slot.next <- reply
	_ = c.Send(request) // a failed write means a dead connection, which the reader reports
	return reply
}

func (c *Client) await(ctx context.Context, reply chan Message, request Message, want string) (Message, error) {
	select {
	case m := <-reply:
		return m, checkReply(request, m, want)
	case <-ctx.Done():
		return Message{}, context.Cause(ctx)
	case <-c.done:
		if len(reply) == 0 {
			return Message{}, c.err
		}
		m := <-reply
		return m, checkReply(request, m, want)
	}
}

func checkReply(request, reply Message, want string) error {
	if reply.Command != want {
		return fmt.Errorf("%w: %q in answer to %s", ErrMalformed, reply.Command, request.Command)
	}
	if rc := reply.Get("rc"); rc != "" && rc != "0" {
		return fmt.Errorf("%s: %w (rc %s) %s", request.Command, ErrRefused, rc, reply.Get("msg"))
	}
	return nil
}
