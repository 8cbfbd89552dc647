package mpi

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

func (c *Comm) send(ctx context.Context, op string, _ engine.Lane, data engine.Data, to, tag int, mode engine.Mode) error {
	return c.sendFrom(ctx, op, &Buffer{data: data}, to, tag, mode)
}

func (c *Comm) recv(ctx context.Context, op string, _ engine.Lane, data engine.Data, from, tag int) (Status, error) {
	return c.recvInto(ctx, op, &Buffer{data: data}, from, tag)
}

func (c *Comm) isend(op string, _ engine.Lane, b Buffer, to, tag int, _ engine.Mode) Request {
	return c.isendFrom(op, &b, to, tag)
}

func (c *Comm) irecv(op string, _ engine.Lane, b Buffer, from, tag int) Request {
	return c.irecvInto(op, &b, from, tag)
}
