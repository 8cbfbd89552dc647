package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Send sends buf to a rank, under a tag from 0 to math.MaxInt32. It returns once
// buf can be reused, which may be before or after the message is matched.
func Send[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.sendFrom(ctx, "Send", setSlice(new(Buffer), buf), to, tag, 0)
}

// SendSync is [Send], but returns only once a receive has matched the message.
func SendSync[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.sendFrom(ctx, "SendSync", setSlice(new(Buffer), buf), to, tag, engine.Sync)
}

// Isend starts a [Send]. The caller must leave buf unchanged until the request
// has completed. Errors surface in the wait.
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	return c.isendFrom("Isend", setSlice(new(Buffer), buf), to, tag)
}

// IsendSync starts a [SendSync], as [Isend] starts a [Send].
func IsendSync[T any](c *Comm, buf []T, to, tag int) Request {
	return c.postSend("IsendSync", setSlice(new(Buffer), buf), to, tag, engine.Sync)
}

// SendRecv sends out and receives into in at once, so that ranks which all do so
// in a ring cannot deadlock. The same slice twice is replaced by what arrives.
func SendRecv[T any](ctx context.Context, c *Comm, out []T, to, outTag int, in []T, from, inTag int) (Status, error) {
	const op = "SendRecv"
	source, err := dataOf(out)
	target := engine.Data{Bytes: engine.BytesOf(in), Type: source.Type}
	if err == nil {
		err = c.checkSend(to, outTag)
	}
	if err == nil && overlap(source.Bytes, target.Bytes) {
		if len(out) == len(in) && &out[0] == &in[0] {
			source.Bytes = slices.Clone(source.Bytes)
		} else {
			err = errOverlap
		}
	}
	if err != nil {
		return Status{}, c.opError(op, to, outTag, err)
	}
	if err = c.checkRecv(from, inTag); err == nil {
		err = ctx.Err()
	}
	if err != nil {
		return Status{}, c.opError(op, from, inTag, err)
	}
	if c.prof != nil {
		defer c.prof.Begin(op, len(source.Bytes)+len(target.Bytes)).End()
	}
	c.e.Lock()
	receive := c.c.PostRecv(engine.User, &target, from, inTag)
	var sendErr error
	if !c.c.TrySend(engine.User, &source, to, outTag, 0) {
		send := c.c.PostSend(engine.User, &source, to, outTag, 0, 0)
		if _, sendErr = c.finish(ctx, op, send); sendErr != nil {
			receive.Cancel(sendErr)
		}
	}
	status, err := c.finish(ctx, op, receive)
	c.e.Unlock()
	if sendErr != nil {
		return status, c.opError(op, to, outTag, sendErr)
	}
	return status, c.opError(op, from, inTag, err)
}

func (c *Comm) sendFrom(ctx context.Context, op string, b *Buffer, to, tag int, mode engine.Mode) error {
	if err := ctx.Err(); err != nil || b.err != nil || !c.canSend(to, tag) {
		return c.opError(op, to, tag, cmp.Or(b.err, c.checkSend(to, tag), err))
	}
	if c.prof != nil {
		defer c.prof.Begin(op, b.data.Size()).End()
	}
	var err error
	c.e.Lock()
	if mode != 0 || !c.c.TrySend(engine.User, &b.data, to, tag, 0) {
		_, err = c.finish(ctx, op, c.c.PostSend(engine.User, &b.data, to, tag, 0, mode))
	}
	c.e.Unlock()
	return c.opError(op, to, tag, err)
}

func (c *Comm) isendFrom(op string, b *Buffer, to, tag int) Request {
	return c.postSend(op, b, to, tag, 0)
}

func (c *Comm) postSend(op string, b *Buffer, to, tag int, mode engine.Mode) Request {
	if b.err != nil || !c.canSend(to, tag) {
		return c.failedRequest(op, c.opError(op, to, tag, cmp.Or(b.err, c.checkSend(to, tag))))
	}
	if c.prof != nil {
		defer c.prof.Begin(op, b.data.Size()).End()
	}
	c.e.Lock()
	r := c.c.PostSend(engine.User, &b.data, to, tag, 0, mode|engine.More)
	r.Op = op
	request := c.newRequest(r)
	c.e.Unlock()
	return request
}

// settle waits, with the lock held, until r is done. If ctx ends first it cancels r.
func (c *Comm) settle(ctx context.Context, op string, r *engine.Request) {
	if err := c.e.Wait(ctx, op, r); err != nil {
		r.Cancel(err)
		_ = c.e.Wait(context.Background(), op, r) // only a context makes it fail
	}
}

// finish settles r and releases it.
func (c *Comm) finish(ctx context.Context, op string, r *engine.Request) (Status, error) {
	c.settle(ctx, op, r)
	status, err := statusOf(r), r.Err
	r.Release()
	return status, err
}
