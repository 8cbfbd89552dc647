package pmi

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
)

// The ways in which a request fails.
var (
	ErrRefused      = errors.New("refused by the PMI server")
	ErrDisconnected = errors.New("the PMI connection has ended")
)

// AbortError means that the server has told the client to exit.
type AbortError struct{ Code int }

func (e *AbortError) Error() string { return fmt.Sprintf("the job was aborted with code %d", e.Code) }

// Client is a PMI-1 connection. It is safe for concurrent use, but the protocol
// allows one request at a time.
type Client struct {
	conn io.ReadWriteCloser
	turn chan struct{}     // full from a request until its reply, even if the caller gave up
	next chan chan Message // where the reply goes
	done chan struct{}
	err  error // why done is closed
}

// NewClient takes over conn, whose Close must interrupt a Read.
func NewClient(conn io.ReadWriteCloser) *Client {
	c := &Client{conn: conn, turn: make(chan struct{}, 1), next: make(chan chan Message, 1), done: make(chan struct{})}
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
		select {
		case reply := <-c.next:
			reply <- m
			<-c.turn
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

// Close drops the connection, with no word to the server.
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
	if ctx.Err() != nil {
		return Message{}, context.Cause(ctx)
	}
	select {
	case c.turn <- struct{}{}:
	case <-c.done:
		return Message{}, c.err
	case <-ctx.Done():
		return Message{}, context.Cause(ctx)
	}
	reply := make(chan Message, 1)
	c.next <- reply
	_ = c.Send(request) // a failed write means a dead connection, which the reader reports
	select {
	case m := <-reply:
		return m, check(request, m, want)
	case <-ctx.Done():
		return Message{}, context.Cause(ctx)
	case <-c.done:
		if len(reply) == 0 {
			return Message{}, c.err
		}
		m := <-reply
		return m, check(request, m, want)
	}
}

func check(request, reply Message, want string) error {
	if reply.Command != want {
		return fmt.Errorf("%w: %q in answer to %s", ErrMalformed, reply.Command, request.Command)
	}
	if rc := reply.Get("rc"); rc != "" && rc != "0" {
		return fmt.Errorf("%s: %w (rc %s) %s", request.Command, ErrRefused, rc, reply.Get("msg"))
	}
	return nil
}
