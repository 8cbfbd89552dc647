package main

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Three ways to make one exchange, in which each rank sends a block to four others. They have no C side.

// isPartner reports whether a rank is 1 or 3 places from this one, either way round the ring.
func (t *traffic) isPartner(rank int) bool {
	ahead := (rank - t.rank + t.size) % t.size
	distance := min(ahead, t.size-ahead)
	return distance == 1 || distance == 3
}

// An exchange is the buffers of one. Their blocks lie in the order of partners.
type exchange struct {
	partners []int
	out, in  []byte
	blocks   [][]byte // of out, by rank
}

func (t *traffic) newExchange(bytes int) *exchange {
	x := &exchange{blocks: make([][]byte, t.size)}
	for rank := range t.size {
		if t.isPartner(rank) {
			x.partners = append(x.partners, rank)
		}
	}
	x.out, x.in = t.out.take(bytes*len(x.partners)), t.in.take(bytes*len(x.partners))
	for i, rank := range x.partners {
		x.blocks[rank] = x.out[i*bytes:][:bytes]
		fill(x.blocks[rank], t.seed(t.rank, rank))
	}
	return x
}

func (t *traffic) repeatExchange(x *exchange, once func(ctx context.Context) error) operation {
	return operation{
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				err = once(ctx)
			}
			return err
		},
		check: func(int) bool {
			seed := func(block int) int { return t.seed(x.partners[block], t.rank) }
			return len(x.in) == len(x.out) && filledBlocks(x.in, len(x.partners), seed)
		},
	}
}

func (t *traffic) appendAlltoallSparse(bytes int) operation {
	x, src := t.newExchange(bytes), map[int][]byte{}
	for _, rank := range x.partners {
		src[rank] = x.blocks[rank]
	}
	return t.repeatExchange(x, func(ctx context.Context) (err error) {
		x.in, _, err = mpi.AppendAlltoallSparse(ctx, t.comm, x.in[:0], src)
		return err
	})
}

func (t *traffic) appendAlltoall(bytes int) operation {
	x := t.newExchange(bytes)
	return t.repeatExchange(x, func(ctx context.Context) (err error) {
		x.in, _, err = mpi.AppendAlltoall(ctx, t.comm, x.in[:0], x.blocks)
		return err
	})
}

// alltoallv is given the counts that the other two must find.
func (t *traffic) alltoallv(bytes int) operation {
	x, counts := t.newExchange(bytes), make([]int, t.size)
	for _, rank := range x.partners {
		counts[rank] = bytes
	}
	return t.repeatExchange(x, func(ctx context.Context) error {
		return mpi.Alltoallv(ctx, t.comm, x.in, x.out, counts, counts)
	})
}
