package mpi

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Probe waits until a message that matches from and tag could be received, and
// describes it. Another goroutine may receive it first: [Comm.Claim] prevents that.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	const op = "Probe"
	err := c.checkRecv(from, tag)
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Status{}, c.opError(op, from, tag, err)
	}
	if c.prof != nil {
		defer c.prof.Begin(op, 0).End()
	}
	c.e.Lock()
	status, err := c.finish(ctx, op, c.c.PostProbe(engine.User, from, tag))
	c.e.Unlock()
	return status, c.opError(op, from, tag, err)
}

// Iprobe is [Comm.Probe] without the wait. It reports whether there is a message.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	m, found, err := c.peek("Iprobe", from, tag, false)
	return m.status, found, err
}

// Message is a message that has been taken out of matching but not yet received.
// Its sender may wait until it is.
type Message struct {
	_       [0]func()
	request Request
	status  Status
}

// Claim is a matched probe: it waits for a message as [Comm.Probe] does, and keeps
// it from every other probe and receive. The caller must go on to [Message.Recv].
func (c *Comm) Claim(ctx context.Context, from, tag int) (Message, error) {
	if c.prof != nil {
		defer c.prof.Begin("Claim", 0).End()
	}
	m, _, err := c.claim(ctx, "Claim", from, tag)
	return m, err
}

// Iclaim is [Comm.Claim] without the wait. It reports whether there is a message.
func (c *Comm) Iclaim(from, tag int) (Message, bool, error) { return c.peek("Iclaim", from, tag, true) }

// Status describes the message.
func (m Message) Status() Status { return m.status }

// Recv receives the message into b. A second attempt gives [ErrInvalid].
func (m Message) Recv(ctx context.Context, b Buffer) (Status, error) {
	const op = "Message.Recv"
	c, err := m.request.c, b.err
	if c == nil {
		return Status{}, looseError(op, invalid("the message was not claimed"))
	}
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Status{}, c.opError(op, m.status.Source, m.status.Tag, err)
	}
	if c.prof != nil {
		defer c.prof.Begin(op, b.data.Size()).End()
	}
	return m.receive(ctx, op, b.data)
}

// Irecv starts a [Message.Recv].
func (m Message) Irecv(b Buffer) Request {
	const op = "Message.Irecv"
	c, err := m.request.c, b.err
	if c == nil {
		return Request{}
	}
	if err == nil {
		c.e.Lock()
		var r Request
		r, err = m.start(op, b.data)
		c.e.Unlock()
		if err == nil {
			return r
		}
	}
	return c.failedRequest(op, c.opError(op, m.status.Source, m.status.Tag, err))
}

func (m Message) start(op string, data engine.Data) (Request, error) {
	if !m.request.live() {
		return Request{}, errSpentMessage
	}
	r := m.request.r
	r.Receive(data)
	r.Op = op
	return m.request.c.newRequest(r), nil
}

func (m Message) receive(ctx context.Context, op string, data engine.Data) (status Status, err error) {
	c := m.request.c
	c.e.Lock()
	r, err := m.start(op, data)
	if err == nil {
		status, err = c.finish(ctx, op, r.r)
	}
	c.e.Unlock()
	return status, c.opError(op, m.status.Source, m.status.Tag, err)
}

func (c *Comm) claim(ctx context.Context, op string, from, tag int) (m Message, sent engine.Type, err error) {
	if err = c.checkRecv(from, tag); err == nil {
		err = ctx.Err()
	}
	if err == nil {
		c.e.Lock()
		r := c.c.PostClaim(engine.User, from, tag)
		c.settle(ctx, op, r)
		if err = r.Err; err == nil {
			m, sent = Message{request: c.newRequest(r), status: statusOf(r)}, r.Status.Type
		} else {
			r.Release()
		}
		c.e.Unlock()
	}
	return m, sent, c.opError(op, from, tag, err)
}

func (c *Comm) peek(op string, from, tag int, claim bool) (m Message, found bool, err error) {
	if err := c.checkRecv(from, tag); err != nil {
		return m, false, c.opError(op, from, tag, err)
	}
	c.e.Lock()
	c.e.Progress()
	var r *engine.Request
	if claim {
		r = c.c.PostClaim(engine.User, from, tag)
	} else {
		r = c.c.PostProbe(engine.User, from, tag)
	}
	found, err = r.Done() && r.Err == nil, r.Err
	if found {
		m.status = statusOf(r)
	}
	if found && claim {
		m.request = c.newRequest(r)
	} else {
		r.Abandon(nil)
		r.Release()
	}
	if !found {
		c.c.Idle(from)
	}
	c.e.Unlock()
	return m, found, c.opError(op, from, tag, err)
}
