package core

import (
	"context"
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// SendMode says when a send is complete.
type SendMode uint8

// The modes of a send.
const (
	Standard    SendMode = 0                     // once its buffer can be reused
	Synchronous          = SendMode(engine.Sync) // once a receive has matched it
)

// Send sends b to a rank. If ctx ends first, it cancels the send.
func (c *Comm) Send(ctx context.Context, op string, b *datatype.Buffer, to, tag int, mode SendMode) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.profile != nil {
		defer c.profile.Begin(op, b.Size()).End()
	}
	var err error
	c.e.Lock()
	if mode != Standard || !c.p2p.TrySend(engine.User, b, to, tag, 0) {
		_, err = c.complete(ctx, op, c.p2p.PostSend(engine.User, b, to, tag, 0, engine.Mode(mode)))
	}
	c.e.Unlock()
	return err
}

// StartSend starts a send of b.
func (c *Comm) StartSend(op string, b *datatype.Buffer, to, tag int, mode SendMode) Request {
	if c.profile != nil {
		defer c.profile.Begin(op, b.Size()).End()
	}
	c.e.Lock()
	r := c.p2p.PostSend(engine.User, b, to, tag, 0, engine.Mode(mode)|engine.More)
	r.Op = op
	request := c.newRequest(r)
	c.e.Unlock()
	return request
}

// SendRecv sends out and receives into in at once. They must not overlap. An error
// of the send is an *Error, and any other is the receive's.
func (c *Comm) SendRecv(ctx context.Context, op string, out *datatype.Buffer, to, outTag int, in *datatype.Buffer, from, inTag int) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	if c.profile != nil {
		defer c.profile.Begin(op, out.Size()+in.Size()).End()
	}
	var sendErr error
	c.e.Lock()
	receive := c.p2p.PostRecv(engine.User, in, from, inTag)
	if !c.p2p.TrySend(engine.User, out, to, outTag, 0) {
		sendErr = c.completeSendOfPair(ctx, op, c.p2p.PostSend(engine.User, out, to, outTag, 0, 0), receive)
	}
	status, err := c.complete(ctx, op, receive)
	c.e.Unlock()
	if sendErr == nil {
		return status, err
	}
	if err != nil && !errors.Is(err, sendErr) {
		_ = c.Report(op, from, inTag, err) // the send's error would hide it
	}
	return status, c.Report(op, to, outTag, sendErr)
}

// completeSendOfPair completes a send, and cancels the receive that goes with it if the send fails.
func (c *Comm) completeSendOfPair(ctx context.Context, op string, send, receive *engine.Request) error {
	cause := c.session.collectives.Wait(ctx, op, send)
	switch {
	case cause == nil:
	case receive.Matched():
		send.Conclude(cause) // an error would hide the message that has been taken
	default:
		receive.Cancel(cause)
	}
	_, err := c.complete(ctx, op, send)
	if err != nil {
		receive.Cancel(err)
	}
	return err
}
