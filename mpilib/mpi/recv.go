package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Status describes a message. A receive from NoRank gives NoRank, AnyTag and 0.
type Status struct {
	Source, Tag int
	Count       int // elements received, or for a probe the elements that were sent
	_           struct{}
}

func publicStatus(s core.Status) Status {
	return Status{Source: s.Source, Tag: s.Tag, Count: s.Type.Count(s.Bytes)}
}

// Recv receives into buf the oldest message that matches from and tag, which may
// be [AnySource] and [AnyTag]. The message may be shorter than buf; a longer one
// gives [ErrTruncated].
func Recv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) (Status, error) {
	return c.recv(ctx, "Recv", setSlice(new(Buffer), buf), from, tag)
}

// Irecv starts a [Recv]. The caller must not touch buf until the request has
// completed. Errors surface in the wait.
func Irecv[T any](c *Comm, buf []T, from, tag int) Request {
	return c.startRecv("Irecv", setSlice(new(Buffer), buf), from, tag)
}

// AppendRecv receives a message of any length, and appends it to buf. After an
// error it returns buf at its old length.
func AppendRecv[T any](ctx context.Context, c *Comm, buf []T, from, tag int) ([]T, Status, error) {
	const op = "AppendRecv"
	t, err := datatype.TypeOf[T]()
	if err := cmp.Or(err, c.checkRecv(from, tag)); err != nil {
		return buf, Status{}, c.opError(op, from, tag, err)
	}
	count := 0
	status, err := c.core().RecvInto(ctx, op, from, tag, func(sent core.Status) datatype.Buffer {
		if sent.Type == t || sent.Type.Code == 0 { // otherwise the receive fails, and needs no room
			count = t.Count(sent.Bytes)
		}
		buf = slices.Grow(buf, count)
		return datatype.Buffer{Bytes: datatype.BytesOf(buf[len(buf):][:count]), Type: t}
	})
	if err != nil {
		return buf, publicStatus(status), c.opError(op, from, tag, err)
	}
	return buf[:len(buf)+count], publicStatus(status), nil
}

func (c *Comm) recv(ctx context.Context, op string, b *Buffer, from, tag int) (Status, error) {
	if b.err != nil || !c.canRecv(from, tag) {
		return Status{}, c.opError(op, from, tag, cmp.Or(b.err, c.checkRecv(from, tag)))
	}
	status, err := c.core().Recv(ctx, op, &b.data, from, tag)
	return publicStatus(status), c.opError(op, from, tag, err)
}

func (c *Comm) startRecv(op string, b *Buffer, from, tag int) Request {
	if b.err != nil || !c.canRecv(from, tag) {
		return Request(c.core().FailedRequest(op, from, tag, cmp.Or(b.err, c.checkRecv(from, tag))))
	}
	return Request(c.core().StartRecv(op, &b.data, from, tag))
}
