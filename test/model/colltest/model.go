package colltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// An element is a type to test with: how to make one, and its operator both as
// the model and as the library sees it.
type element[T comparable] struct {
	from    func(random uint64) T
	combine func(a, b T) T
	op      mpi.Op[T]
}

// A model holds a trial's buffers on one rank, and what they must hold afterwards.
type model[T comparable] struct {
	Trial
	element[T]
	c        *mpi.Comm
	me, size int
	n        int // elements in the longest buffer

	dst, src, want       []T
	dstCounts, srcCounts []int
	result               []T // where want must appear, if not in dst
}

func (m *model[T]) hash(a, b int) uint64 {
	v := (m.Seed + uint64(a)<<40 + uint64(b)) * 0x9e3779b97f4a7c15
	return (v ^ v>>29) * 0xd6e8feb86659fd93
}

// input returns n elements of a rank's input, from index first.
func (m *model[T]) input(rank, first, n int) []T {
	s := make([]T, n)
	for i := range s {
		s[i] = m.from(m.hash(rank, first+i))
	}
	return s
}

func (m *model[T]) garbage(n int) []T { return m.input(m.size, 0, n) }

// total combines that part of the inputs of the first ranks, in order.
func (m *model[T]) total(ranks, first, n int) []T {
	total := m.input(0, first, n)
	for rank := 1; rank < ranks; rank++ {
		for i := range total {
			total[i] = m.combine(total[i], m.from(m.hash(rank, first+i)))
		}
	}
	return total
}

// count returns the length of the block that one rank has for another.
func (m *model[T]) count(from, to int) int {
	even := (m.n + m.size - 1) / m.size
	if !strings.HasSuffix(m.Name, "v") && !m.appends() {
		return even
	}
	if m.Name == "AppendAlltoallSparse" && m.hash(from+200, to)>>62 > 0 {
		return 0
	}
	if m.InPlace {
		from, to = min(from, to), max(from, to)
	}
	return max(int(m.hash(from+100, to)>>32%uint64(2*even+1))-even/2, 0)
}

// counts returns the lengths of one rank's blocks, and where each starts.
func (m *model[T]) counts(from int) (counts, starts []int) {
	starts = []int{0}
	for to := range m.size {
		counts = append(counts, m.count(from, to))
		starts = append(starts, starts[to]+counts[to])
	}
	return counts, starts
}

func (m *model[T]) prepare() {
	switch m.Name {
	case "Bcast":
		m.dst, m.want = m.input(m.me, 0, m.n), m.input(m.Root, 0, m.n)
	case "BcastValue", "ExscanValue":
		m.prepareValue()
	case "Reduce", "Allreduce", "Scan", "Exscan":
		m.prepareReduction()
	case "Gather", "Gatherv", "Allgather", "Allgatherv", "AppendGather", "AppendAllgather":
		m.prepareGather()
	case "Scatter", "Scatterv", "ReduceScatter", "ReduceScatterv":
		m.prepareScatter()
	case "Alltoall", "Alltoallv", "AppendAlltoall", "AppendAlltoallSparse":
		m.prepareAlltoall()
	}
	if m.appends() {
		m.prepareAppend()
	}
}

func (m *model[T]) prepareValue() {
	m.src, m.dst = m.input(m.me, 0, 1), m.garbage(1)
	switch {
	case m.Name == "BcastValue":
		m.want = m.input(m.Root, 0, 1)
	case m.me == 0:
		m.want = make([]T, 1)
	default:
		m.want = m.total(m.me, 0, 1)
	}
}

func (m *model[T]) prepareReduction() {
	m.src, m.dst = m.input(m.me, 0, m.n), m.garbage(m.n)
	if m.InPlace {
		m.dst = m.src
	}
	switch {
	case m.Name == "Scan":
		m.want = m.total(m.me+1, 0, m.n)
	case m.Name == "Exscan" && m.me > 0:
		m.want = m.total(m.me, 0, m.n)
	case m.Name == "Allreduce" || m.Name == "Reduce" && m.me == m.Root:
		m.want = m.total(m.size, 0, m.n)
	default:
		m.want = slices.Clone(m.dst)
	}
}

func (m *model[T]) prepareGather() {
	counts, starts := m.counts(0)
	m.src = m.input(m.me, 0, counts[m.me])
	if strings.Contains(m.Name, "Gather") && m.me != m.Root {
		return
	}
	for rank, n := range counts {
		m.want = append(m.want, m.input(rank, 0, n)...)
	}
	m.dst, m.dstCounts = m.garbage(len(m.want)), counts
	if m.InPlace && !m.appends() {
		own := m.dst[starts[m.me]:starts[m.me+1]]
		copy(own, m.src)
		m.src = [][]T{own, m.dst}[m.hash(m.me, 0)>>63]
	}
}

func (m *model[T]) prepareScatter() {
	counts, starts := m.counts(0)
	first, n := starts[m.me], counts[m.me]
	reduces := strings.HasPrefix(m.Name, "Reduce")
	m.dst, m.want = m.garbage(n), m.input(m.Root, first, n)
	if reduces {
		m.want = m.total(m.size, first, n)
	} else if m.me != m.Root {
		return
	}
	m.src, m.srcCounts = m.input(m.me, 0, starts[m.size]), counts
	if !m.InPlace {
		return
	}
	m.dst = m.src[first:][:n]
	if m.hash(m.me, 0)>>63 == 1 { // pass the long slice twice
		m.dst, m.result = m.src, m.dst
		if reduces {
			m.result = m.src[:n]
		}
	}
}

func (m *model[T]) prepareAlltoall() {
	for from := range m.size {
		counts, starts := m.counts(from)
		m.want = append(m.want, m.input(from, starts[m.me], counts[m.me])...)
		m.dstCounts = append(m.dstCounts, counts[m.me])
		if from == m.me {
			m.src, m.srcCounts = m.input(from, 0, starts[m.size]), counts
		}
	}
	m.dst = m.garbage(len(m.want))
	if m.InPlace {
		m.dst = m.src
	}
}

func run[T comparable](ctx context.Context, c *mpi.Comm, t Trial, e element[T]) error {
	m := &model[T]{Trial: t, element: e, c: c, me: c.Rank(), size: c.Size()}
	m.n = t.Bytes / int(unsafe.Sizeof(m.dst[0]))
	m.prepare()
	input := slices.Clone(m.src)
	if err := m.call(ctx); err != nil {
		return err
	}
	if m.result == nil {
		m.result = m.dst
	}
	if len(m.result) != len(m.want) {
		return fmt.Errorf("got %d elements, want %d", len(m.result), len(m.want))
	}
	for i := range m.want {
		if m.result[i] != m.want[i] {
			return fmt.Errorf("element %d of %d is %.80s, want %.80s", i, len(m.want), fmt.Sprint(m.result[i]), fmt.Sprint(m.want[i]))
		}
	}
	keepsSrc := !m.InPlace || strings.HasPrefix(m.Name, "AppendAlltoall")
	if keepsSrc && !slices.Equal(m.src, input) {
		return errors.New("src has changed")
	}
	return nil
}

func (m *model[T]) call(ctx context.Context) (err error) {
	switch {
	case m.appends():
		return m.callAppend(ctx)
	case m.Name == "BcastValue":
		m.dst[0], err = mpi.BcastValue(ctx, m.c, m.src[0], m.Root)
		return err
	case m.Name == "ExscanValue":
		m.dst[0], err = mpi.ExscanValue(ctx, m.c, m.src[0], m.op)
		return err
	case m.Form == Nonblocking:
		_, err = m.start().Wait(ctx)
		return err
	case m.Form == Persistent:
		p := m.c.NewPlan()
		p.Add(m.start)
		return errors.Join(p.Run(ctx), p.Close())
	}
	return m.block(ctx)
}

func (m *model[T]) block(ctx context.Context) error {
	switch m.Name {
	case "Bcast":
		return mpi.Bcast(ctx, m.c, m.dst, m.Root)
	case "Reduce":
		return mpi.Reduce(ctx, m.c, m.dst, m.src, m.op, m.Root)
	case "Allreduce":
		return mpi.Allreduce(ctx, m.c, m.dst, m.src, m.op)
	case "Scan":
		return mpi.Scan(ctx, m.c, m.dst, m.src, m.op)
	case "Exscan":
		return mpi.Exscan(ctx, m.c, m.dst, m.src, m.op)
	case "ReduceScatter":
		return mpi.ReduceScatter(ctx, m.c, m.dst, m.src, m.op)
	case "ReduceScatterv":
		return mpi.ReduceScatterv(ctx, m.c, m.dst, m.src, m.srcCounts, m.op)
	case "Gather":
		return mpi.Gather(ctx, m.c, m.dst, m.src, m.Root)
	case "Gatherv":
		return mpi.Gatherv(ctx, m.c, m.dst, m.src, m.dstCounts, m.Root)
	case "Scatter":
		return mpi.Scatter(ctx, m.c, m.dst, m.src, m.Root)
	case "Scatterv":
		return mpi.Scatterv(ctx, m.c, m.dst, m.src, m.srcCounts, m.Root)
	case "Allgather":
		return mpi.Allgather(ctx, m.c, m.dst, m.src)
	case "Allgatherv":
		return mpi.Allgatherv(ctx, m.c, m.dst, m.src, m.dstCounts)
	case "Alltoall":
		return mpi.Alltoall(ctx, m.c, m.dst, m.src)
	case "Alltoallv":
		return mpi.Alltoallv(ctx, m.c, m.dst, m.src, m.dstCounts, m.srcCounts)
	}
	return m.c.Barrier(ctx)
}

func (m *model[T]) start() mpi.Request {
	switch m.Name {
	case "Bcast":
		return mpi.Ibcast(m.c, m.dst, m.Root)
	case "Reduce":
		return mpi.Ireduce(m.c, m.dst, m.src, m.op, m.Root)
	case "Allreduce":
		return mpi.Iallreduce(m.c, m.dst, m.src, m.op)
	case "Scan":
		return mpi.Iscan(m.c, m.dst, m.src, m.op)
	case "Exscan":
		return mpi.Iexscan(m.c, m.dst, m.src, m.op)
	case "ReduceScatter":
		return mpi.IreduceScatter(m.c, m.dst, m.src, m.op)
	case "ReduceScatterv":
		return mpi.IreduceScatterv(m.c, m.dst, m.src, m.srcCounts, m.op)
	case "Gather":
		return mpi.Igather(m.c, m.dst, m.src, m.Root)
	case "Gatherv":
		return mpi.Igatherv(m.c, m.dst, m.src, m.dstCounts, m.Root)
	case "Scatter":
		return mpi.Iscatter(m.c, m.dst, m.src, m.Root)
	case "Scatterv":
		return mpi.Iscatterv(m.c, m.dst, m.src, m.srcCounts, m.Root)
	case "Allgather":
		return mpi.Iallgather(m.c, m.dst, m.src)
	case "Allgatherv":
		return mpi.Iallgatherv(m.c, m.dst, m.src, m.dstCounts)
	case "Alltoall":
		return mpi.Ialltoall(m.c, m.dst, m.src)
	case "Alltoallv":
		return mpi.Ialltoallv(m.c, m.dst, m.src, m.dstCounts, m.srcCounts)
	}
	return m.c.Ibarrier()
}
