package colltest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// The calls that append their result to dst, and find its counts themselves.

func (m *model[T]) appends() bool { return strings.HasPrefix(m.Name, "Append") }

// prepareAppend gives dst a start that must survive. In place, src lies in its spare capacity.
func (m *model[T]) prepareAppend() {
	const kept = 3
	m.dst = m.garbage(kept)
	m.want = append(m.garbage(kept), m.want...)
	if m.InPlace {
		both := slices.Grow(append(m.dst, m.src...), len(m.want))
		m.dst, m.src = both[:kept], both[kept:]
	}
}

func (m *model[T]) callAppend(ctx context.Context) (err error) {
	switch m.Name {
	case "AppendGather":
		m.dst, err = mpi.AppendGather(ctx, m.c, m.dst, m.src, m.Root)
	case "AppendAllgather":
		m.dst, err = mpi.AppendAllgather(ctx, m.c, m.dst, m.src)
	case "AppendAlltoall":
		err = m.appendAlltoall(ctx)
	default:
		err = m.appendAlltoallSparse(ctx)
	}
	return err
}

// blocks cuts src into a block for each rank.
func (m *model[T]) blocks() (blocks [][]T) {
	rest := m.src
	for _, n := range m.srcCounts {
		blocks = append(blocks, rest[:n])
		rest = rest[n:]
	}
	return blocks
}

func (m *model[T]) appendAlltoall(ctx context.Context) (err error) {
	var counts []int
	m.dst, counts, err = mpi.AppendAlltoall(ctx, m.c, m.dst, m.blocks())
	if err == nil && !slices.Equal(counts, m.dstCounts) {
		return fmt.Errorf("the counts are %v, want %v", counts, m.dstCounts)
	}
	return err
}

func (m *model[T]) appendAlltoallSparse(ctx context.Context) (err error) {
	src := map[int][]T{}
	for rank, block := range m.blocks() {
		if len(block) > 0 || rank%2 == 0 { // an empty block is as good as none
			src[rank] = block
		}
	}
	var senders, want []mpi.Status
	for rank, n := range m.dstCounts {
		if n > 0 {
			want = append(want, mpi.Status{Source: rank, Tag: mpi.AnyTag, Count: n})
		}
	}
	m.dst, senders, err = mpi.AppendAlltoallSparse(ctx, m.c, m.dst, src)
	if err == nil && !slices.Equal(senders, want) {
		return fmt.Errorf("the senders are %v, want %v", senders, want)
	}
	return err
}
