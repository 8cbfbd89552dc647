package mpi

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// Probe waits until a message that matches from and tag could be received, and
// describes it. Another goroutine may receive it first: [Comm.Claim] prevents that.
func (c *Comm) Probe(ctx context.Context, from, tag int) (Status, error) {
	const op = "Probe"
	if err := c.checkRecv(from, tag); err != nil {
		return Status{}, c.opError(op, from, tag, err)
	}
	status, err := c.core().Probe(ctx, op, from, tag)
	return publicStatus(status), c.opError(op, from, tag, err)
}

// Iprobe is [Comm.Probe] without the wait. It reports whether there is a message.
func (c *Comm) Iprobe(from, tag int) (Status, bool, error) {
	const op = "Iprobe"
	if err := c.checkRecv(from, tag); err != nil {
		return Status{}, false, c.opError(op, from, tag, err)
	}
	status, found, err := c.core().TryProbe(from, tag)
	return publicStatus(status), found, c.opError(op, from, tag, err)
}

// Message is a message that has been taken out of matching but not yet received.
// Its sender may wait until it is.
type Message core.Message

// Claim is a matched probe: it waits for a message as [Comm.Probe] does, and keeps
// it from every other probe and receive. The caller must go on to [Message.Recv]
// or [Message.Discard].
func (c *Comm) Claim(ctx context.Context, from, tag int) (Message, error) {
	const op = "Claim"
	if err := c.checkRecv(from, tag); err != nil {
		return Message{}, c.opError(op, from, tag, err)
	}
	m, err := c.core().Claim(ctx, op, from, tag)
	return Message(m), c.opError(op, from, tag, err)
}

// Iclaim is [Comm.Claim] without the wait. It reports whether there is a message.
func (c *Comm) Iclaim(from, tag int) (Message, bool, error) {
	const op = "Iclaim"
	if err := c.checkRecv(from, tag); err != nil {
		return Message{}, false, c.opError(op, from, tag, err)
	}
	m, found, err := c.core().TryClaim(from, tag)
	return Message(m), found, c.opError(op, from, tag, err)
}

// Status describes the message.
func (m Message) Status() Status { return publicStatus(core.Message(m).Status()) }

// Recv receives the message into b. A second attempt gives [ErrInvalid].
//
// It starts even if ctx is done, so that the message is not left claimed and
// forgotten. After the context's error the message is back in matching, for any
// receive or for another attempt.
func (m Message) Recv(ctx context.Context, b Buffer) (Status, error) {
	const op = "Message.Recv"
	if err := cmp.Or(m.checkClaimed(), b.asDestination().err); err != nil {
		return Status{}, m.opError(op, err)
	}
	status, err := core.Message(m).Recv(ctx, op, b.data)
	return publicStatus(status), m.opError(op, err)
}

// Irecv starts a [Message.Recv].
func (m Message) Irecv(b Buffer) Request {
	const op = "Message.Irecv"
	if err := m.checkClaimed(); err != nil {
		_ = m.opError(op, err) // a request needs a communicator to carry its error
		return Request{}
	}
	var r core.Request
	err := b.asDestination().err
	if err == nil {
		r, err = core.Message(m).StartRecv(op, b.data)
	}
	if err != nil {
		r = core.Message(m).Comm().FailedRequest(op, m.Status().Source, m.Status().Tag, err)
	}
	return Request(r)
}

// Discard drops the message without receiving it, which lets its sender go on.
func (m Message) Discard() error {
	const op = "Message.Discard"
	if err := m.checkClaimed(); err != nil {
		return m.opError(op, err)
	}
	return m.opError(op, core.Message(m).Discard())
}

func (m Message) checkClaimed() error {
	if core.Message(m).Comm() == nil {
		return errUnclaimed
	}
	return nil
}

func (m Message) opError(op string, err error) error {
	c := (*Comm)(core.Message(m).Comm())
	if c == nil {
		return c.callError(op, err)
	}
	return c.opError(op, m.Status().Source, m.Status().Tag, err)
}
