package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Send sends buf to a rank, under a tag from 0 to math.MaxInt32. It returns once
// buf can be reused, which may be before or after the message is matched.
func Send[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.send(ctx, "Send", setSlice(new(Buffer), buf), to, tag, core.Standard)
}

// SendSync is [Send], but returns only once a receive has matched the message.
func SendSync[T any](ctx context.Context, c *Comm, buf []T, to, tag int) error {
	return c.send(ctx, "SendSync", setSlice(new(Buffer), buf), to, tag, core.Synchronous)
}

// Isend starts a [Send]. The caller must leave buf unchanged until the request
// has completed. Errors surface in the wait.
func Isend[T any](c *Comm, buf []T, to, tag int) Request {
	return c.startSend("Isend", setSlice(new(Buffer), buf), to, tag, core.Standard)
}

// IsendSync starts a [SendSync], as [Isend] starts a [Send].
func IsendSync[T any](c *Comm, buf []T, to, tag int) Request {
	return c.startSend("IsendSync", setSlice(new(Buffer), buf), to, tag, core.Synchronous)
}

// SendRecv sends out and receives into in at once, so that ranks which all do so
// in a ring cannot deadlock. The same slice twice is replaced by what arrives.
// If ctx ends the call, out may have been sent although nothing was received.
func SendRecv[T any](ctx context.Context, c *Comm, out []T, to, outTag int, in []T, from, inTag int) (Status, error) {
	const op = "SendRecv"
	source, err := dataOf(out)
	target := datatype.Buffer{Bytes: datatype.BytesOf(in), Type: source.Type}
	if err := cmp.Or(err, c.checkSend(to, outTag)); err != nil {
		return Status{}, c.opError(op, to, outTag, err)
	}
	if err := c.checkRecv(from, inTag); err != nil {
		return Status{}, c.opError(op, from, inTag, err)
	}
	if datatype.Overlap(source.Bytes, target.Bytes) {
		if !identical(source.Bytes, target.Bytes) {
			return Status{}, c.opError(op, to, outTag, errOverlap)
		}
		source.Bytes = slices.Clone(source.Bytes)
	}
	status, err := c.core().SendRecv(ctx, op, &source, to, outTag, &target, from, inTag)
	return publicStatus(status), c.opError(op, from, inTag, err)
}

func (c *Comm) send(ctx context.Context, op string, b *Buffer, to, tag int, mode core.SendMode) error {
	if b.err != nil || !c.canSend(to, tag) {
		return c.opError(op, to, tag, cmp.Or(b.err, c.checkSend(to, tag)))
	}
	return c.opError(op, to, tag, c.core().Send(ctx, op, &b.data, to, tag, mode))
}

func (c *Comm) startSend(op string, b *Buffer, to, tag int, mode core.SendMode) Request {
	if b.err != nil || !c.canSend(to, tag) {
		return Request(c.core().FailedRequest(op, to, tag, cmp.Or(b.err, c.checkSend(to, tag))))
	}
	return Request(c.core().StartSend(op, &b.data, to, tag, mode))
}
