package core

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// Messages and collectives over this package's own values, none of which holds a pointer.

func bufferOf[T any](values []T) *datatype.Buffer {
	t, _ := datatype.TypeOf[T]()
	return &datatype.Buffer{Bytes: datatype.BytesOf(values), Type: t}
}

func callOf[T any](kind signature.Kind, dst, src []T, count int) *coll.Call {
	t := bufferOf(dst).Type
	s := signature.Signature{Kind: kind, Type: t, Bytes: signature.Length(t, count)}
	return &coll.Call{Signature: s, Elem: int(t.Size), Dst: datatype.BytesOf(dst), Src: datatype.BytesOf(src)}
}

func allreduce[T int64 | uint64](ctx context.Context, c *Comm, values []T, op reduce.ID) error {
	call := callOf(signature.Allreduce, values, values, len(values))
	call.Op = op
	call.Kernel = reduce.Builtin(op, reduce.Numbers(datatype.KindOf[T]()))
	call.InPlace = true
	return c.Collective(ctx, call)
}

func bcast[T any](ctx context.Context, c *Comm, values []T, root int) error {
	call := callOf(signature.Bcast, values, nil, len(values))
	call.Root = int32(root)
	return c.Collective(ctx, call)
}

// allgather returns every rank's values, of any lengths, in rank order.
func allgather[T any](ctx context.Context, c *Comm, values []T) (all []T, err error) {
	err = c.AllgatherInto(ctx, callOf(signature.AppendAllgather, nil, values, 0), len(values), func(total int) []byte {
		all = make([]T, total)
		return datatype.BytesOf(all)
	})
	return all, err
}

// alltoall sends out[r] to each rank r, and returns what each rank sent here.
func alltoall(ctx context.Context, c *Comm, out []int) ([]int, error) {
	in := make([]int, c.Size())
	return in, c.Collective(ctx, callOf(signature.Alltoall, in, out, 1))
}

// alltoallLists is alltoall with a list of any length for each rank.
func alltoallLists[T any](ctx context.Context, c *Comm, out [][]T) ([][]T, error) {
	outCounts := make([]int, c.Size())
	for rank, list := range out {
		outCounts[rank] = len(list)
	}
	inCounts, err := alltoall(ctx, c, outCounts)
	if err != nil {
		return nil, err
	}
	total := 0
	for _, n := range inCounts {
		total += n
	}
	all := make([]T, total)
	call := callOf(signature.Alltoallv, all, slices.Concat(out...), 0)
	call.DstCounts, call.SrcCounts = inCounts, outCounts
	if err := c.Collective(ctx, call); err != nil {
		return nil, err
	}
	in := make([][]T, c.Size())
	for rank, n := range inCounts {
		in[rank], all = all[:n], all[n:]
	}
	return in, nil
}

// recvAll receives a message of any length. Unlike RecvInto, it reports no error.
func recvAll[T any](ctx context.Context, c *Comm, op string, from, tag int) ([]T, error) {
	m, err := c.claim(ctx, op, from, tag)
	if err != nil {
		return nil, err
	}
	values := make([]T, bufferOf[T](nil).Type.Count(m.status.Bytes))
	_, err = m.receive(ctx, op, *bufferOf(values))
	return values, err
}
