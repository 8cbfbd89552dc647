package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
)

// Status describes a message. A receive from NoRank gives NoRank, AnyTag and 0.
type Status struct {
	Source, Tag int
	Count       int // elements received, or for a probe the elements that were sent
	_           struct{}
}

func statusOf(r *engine.Request) Status {
	return Status{Source: r.Status.Source, Tag: r.Status.Tag, Count: r.Count()}
}

// Recv receives into buf the oldest message that matches from and tag, which may
// be [AnySource] and [AnyTag]. The message may be shorter than buf; a longer one
// gives [ErrTruncated].
func Recv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	return c.recvInto(ctx, "Recv", setSlice(new(Buffer), buf), from, tag)
}

// Irecv starts a [Recv]. The caller must not touch buf until the request has
// completed. Errors surface in the wait.
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	return c.irecvInto("Irecv", setSlice(new(Buffer), buf), from, tag)
}

// AppendRecv receives a message of any length, and appends it to buf. After an
// error it returns buf at its old length.
func AppendRecv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) ([]T, Status, error) {
	const op = "AppendRecv"
	t, err := engine.TypeOf[T]()
	if err != nil {
		return buf, Status{}, c.opError(op, from, tag, err)
	}
	received := 0
	if c.prof != nil {
		span := c.prof.Begin(op, 0)
		defer func() { span.EndBytes(received) }()
	}
	m, sent, err := c.claim(ctx, op, from, tag)
	if err != nil {
		return buf, Status{}, err
	}
	count := 0
	if sent == t || sent.Code == 0 { // otherwise the receive fails, and needs no room
		count = m.status.Count / int(max(t.Size, 1)/max(sent.Size, 1))
	}
	buf = slices.Grow(buf, count)
	room := buf[len(buf) : len(buf)+count]
	status, err := m.receive(ctx, op, engine.Data{Bytes: engine.BytesOf(room), Type: t})
	if err != nil {
		return buf, status, err
	}
	received = count * int(t.Size)
	return buf[:len(buf)+count], status, nil
}

func (c *Comm) recvInto(ctx context.Context, op string, b *Buffer, from, tag int) (status Status, err error) {
	if err = ctx.Err(); err != nil || b.err != nil || !c.canRecv(from, tag) {
		return Status{}, c.opError(op, from, tag, cmp.Or(b.err, c.checkRecv(from, tag), err))
	}
	var span profile.Span
	if c.prof != nil {
		span = c.prof.Begin(op, 0)
	}
	var st engine.Status
	c.e.Lock()
	if c.c.TryRecv(engine.User, &b.data, from, tag, &st) {
		status = Status{Source: st.Source, Tag: st.Tag, Count: b.data.Type.Count(st.Bytes)}
	} else {
		status, err = c.finish(ctx, op, c.c.PostRecv(engine.User, &b.data, from, tag))
	}
	c.e.Unlock()
	if c.prof != nil {
		span.EndBytes(status.Count * int(b.data.Type.Size))
	}
	return status, c.opError(op, from, tag, err)
}

func (c *Comm) irecvInto(op string, b *Buffer, from, tag int) Request {
	if b.err != nil || !c.canRecv(from, tag) {
		return c.failedRequest(op, c.opError(op, from, tag, cmp.Or(b.err, c.checkRecv(from, tag))))
	}
	if c.prof != nil {
		defer c.prof.Begin(op, b.data.Size()).End()
	}
	c.e.Lock()
	r := c.c.PostRecv(engine.User, &b.data, from, tag)
	r.Op = op
	request := c.newRequest(r)
	c.e.Unlock()
	return request
}
