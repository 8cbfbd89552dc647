package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
)

// Status describes a message.
type Status struct {
	Source, Tag int
	Bytes       int           // that a receive stored, or for a probe that were sent
	Type        datatype.Type // of the receive's buffer, or for a probe of the sender's
}

func statusOf(r *engine.Request) (s Status) {
	s.set(r)
	return s
}

func (s *Status) set(r *engine.Request) {
	s.Source, s.Tag = r.Source(), r.Status.Tag
	s.Bytes, s.Type = r.Received()
}

// Recv receives into b the oldest message that matches from and tag. If ctx ends
// first, it cancels the receive.
func (c *Comm) Recv(ctx context.Context, op string, b *datatype.Buffer, from, tag int) (status Status, err error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	var span profile.Span
	if c.profile != nil {
		span = c.profile.Begin(op, 0)
	}
	var sent engine.Status
	c.e.Lock()
	if c.p2p.TryRecv(engine.User, b, from, tag, &sent) {
		status = Status{Source: sent.Source, Tag: sent.Tag, Bytes: sent.Bytes, Type: b.Type}
	} else {
		status, err = c.complete(ctx, op, c.p2p.PostRecv(engine.User, b, from, tag))
	}
	c.e.Unlock()
	if c.profile != nil {
		span.EndBytes(status.Bytes)
	}
	return status, err
}

// StartRecv starts a receive into b.
func (c *Comm) StartRecv(op string, b *datatype.Buffer, from, tag int) Request {
	if c.profile != nil {
		defer c.profile.Begin(op, b.Size()).End()
	}
	c.e.Lock()
	r := c.p2p.PostRecv(engine.User, b, from, tag)
	r.Op = op
	request := c.newRequest(r)
	c.e.Unlock()
	return request
}

// RecvInto receives a message of any length, into the buffer that room returns for it.
// An error from once the message is known is an *Error.
func (c *Comm) RecvInto(ctx context.Context, op string, from, tag int, room func(sent Status) datatype.Buffer) (status Status, err error) {
	if c.profile != nil {
		span := c.profile.Begin(op, 0)
		defer func() { span.EndBytes(status.Bytes) }()
	}
	m, err := c.claim(ctx, op, from, tag)
	if err != nil {
		return Status{}, err
	}
	status, err = m.receive(ctx, op, room(m.status))
	if err != nil {
		return status, c.Report(op, m.status.Source, m.status.Tag, err)
	}
	return status, nil
}
