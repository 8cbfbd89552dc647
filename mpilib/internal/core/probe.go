package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Probe waits until a message that matches from and tag could be received.
func (c *Comm) Probe(ctx context.Context, op string, from, tag int) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	c.e.Lock()
	defer c.e.Unlock()
	return c.complete(ctx, op, c.p2p.PostProbe(engine.User, from, tag))
}

// TryProbe is Probe without the wait. It reports whether there is a message.
func (c *Comm) TryProbe(from, tag int) (Status, bool, error) {
	c.e.BeginTest()
	defer c.e.EndTest()
	if c.profile != nil {
		defer c.profile.BeginPoll("Iprobe").End()
	}
	c.session.collectives.RunOperators()
	c.p2p.Progress(from)
	r := c.p2p.PostProbe(engine.User, from, tag)
	if !r.Done() || r.Err != nil {
		return Status{}, false, c.giveUpProbe("Iprobe", r, from)
	}
	defer r.Release()
	return statusOf(r), true, nil
}

// giveUpProbe releases a probe that has found nothing, and returns its error.
func (c *Comm) giveUpProbe(op string, r *engine.Request, from int) error {
	err := r.Err
	r.GiveUp(op)
	c.p2p.Idle(from)
	return err
}

// A Message has been taken out of matching but not yet received.
type Message struct {
	_       [0]func() // incomparable
	request Request
	status  Status
	order   uint64 // finds the message again if a cancelled receive puts it back
}

func (c *Comm) newMessage(claim *engine.Request) Message {
	return Message{request: c.newRequest(claim), status: statusOf(claim), order: claim.Order()}
}

// Claim is a matched probe: it waits for a message, and keeps it from every other probe and receive.
func (c *Comm) Claim(ctx context.Context, op string, from, tag int) (Message, error) {
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	return c.claim(ctx, op, from, tag)
}

func (c *Comm) claim(ctx context.Context, op string, from, tag int) (Message, error) {
	if err := ctx.Err(); err != nil {
		return Message{}, err
	}
	c.e.Lock()
	defer c.e.Unlock()
	r := c.p2p.PostClaim(engine.User, from, tag)
	c.awaitOrCancel(ctx, op, r)
	if err := r.Err; err != nil {
		r.Release()
		return Message{}, err
	}
	return c.newMessage(r), nil
}

// TryClaim is Claim without the wait. It reports whether there is a message.
func (c *Comm) TryClaim(from, tag int) (Message, bool, error) {
	c.e.BeginTest()
	defer c.e.EndTest()
	if c.profile != nil {
		defer c.profile.BeginPoll("Iclaim").End()
	}
	c.session.collectives.RunOperators()
	c.p2p.Progress(from)
	r := c.p2p.PostClaim(engine.User, from, tag)
	if !r.Done() || r.Err != nil {
		return Message{}, false, c.giveUpProbe("Iclaim", r, from)
	}
	return c.newMessage(r), true, nil
}

// Comm returns the message's communicator, or nil for the zero Message.
func (m Message) Comm() *Comm { return m.request.c }

// Status describes the message.
func (m Message) Status() Status { return m.status }

// Recv receives the message into b. It starts even if ctx is done.
func (m Message) Recv(ctx context.Context, op string, b datatype.Buffer) (Status, error) {
	if c := m.Comm(); c.profile != nil {
		defer c.profile.Begin(op, b.Size()).End()
	}
	return m.receive(ctx, op, b)
}

func (m Message) receive(ctx context.Context, op string, b datatype.Buffer) (Status, error) {
	c := m.Comm()
	c.e.Lock()
	defer c.e.Unlock()
	r, err := m.start(op, b)
	if err != nil {
		return Status{}, err
	}
	return c.complete(ctx, op, r.r)
}

// StartRecv starts to receive the message into b.
func (m Message) StartRecv(op string, b datatype.Buffer) (Request, error) {
	m.Comm().e.Lock()
	defer m.Comm().e.Unlock()
	return m.start(op, b)
}

func (m Message) start(op string, b datatype.Buffer) (Request, error) {
	r := m.claimed()
	if r == nil {
		return Request{}, errSpentMessage
	}
	r.Op = op
	r.Receive(b)
	return m.Comm().newRequest(r), nil
}

// Discard drops the message without receiving it.
func (m Message) Discard() error {
	m.Comm().e.Lock()
	defer m.Comm().e.Unlock()
	r := m.claimed()
	if r == nil {
		return errSpentMessage
	}
	return r.Discard()
}

// claimed returns the matched probe that holds the message, or nil if it has been received.
func (m Message) claimed() *engine.Request {
	if m.request.live() {
		return m.request.r
	}
	return m.Comm().p2p.Reclaim(m.status.Source, m.order)
}
