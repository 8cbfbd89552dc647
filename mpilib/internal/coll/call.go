package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A Call is a collective with its checked arguments.
type Call struct {
	Signature
	Kernel *reduce.Op
	// Dst and Src are either apart or in place. In place, they are the same
	// memory, or the shorter is this rank's own part of the longer. Bcast uses Dst.
	Dst, Src             []byte
	DstCounts, SrcCounts []int // in elements
	InPlace              bool
}

// Step runs c as part of the call that has the turn.
func (l *Lane) Step(c *Call) {
	l.op, l.elem = c.Kernel, max(int(c.Type.Size), 1)
	if !l.settled {
		l.organise(c)
	}
	if l.err != nil {
		return
	}
	dst, src, root, all := c.Dst, c.Src, int(c.Root), &l.all
	switch c.Kind {
	case Barrier:
		l.top.barrier()
	case Bcast:
		l.top.bcast(dst, root)
	case Reduce:
		l.top.reduce(dst, src, root)
	case Allreduce:
		l.top.allreduce(dst, src)
	case Scan, Exscan:
		l.top.scan(dst, src, c.Kind == Exscan)
	case ReduceScatter, ReduceScatterv:
		result := dst
		if c.InPlace {
			result = l.alloc(len(dst))
		}
		l.top.reduceScatter(result, src, l.cut(c, src, c.SrcCounts, 0))
		move(dst, result)
	case Gather:
		l.top.gather(dst, src, root)
	case Gatherv:
		all.gatherDirect(dst, src, l.cut(c, dst, c.DstCounts, 0), root)
	case Scatter:
		l.top.scatter(dst, src, root)
	case Scatterv:
		all.scatterDirect(dst, src, l.cut(c, src, c.SrcCounts, 0), root)
	case Allgather, Allgatherv:
		p := l.cut(c, dst, c.DstCounts, 0)
		move(p.of(dst, all.rank), src)
		l.top.allgather(dst, p)
	case Alltoall:
		l.top.alltoall(dst, l.unshared(c))
	case Alltoallv:
		all.alltoallDirect(dst, l.unshared(c), l.cut(c, dst, c.DstCounts, 0), l.cut(c, src, c.SrcCounts, 1))
	default:
		l.Fail(engine.Errorf(engine.ErrInvalid, "%v is not a step of a collective", c.Kind))
	}
}

// cut divides buf by counts, or evenly if there are none. The result lasts
// until the next use of the same slot.
func (l *Lane) cut(c *Call, buf []byte, counts []int, slot int) parts {
	if counts == nil {
		return parts{unit: len(buf) / l.all.size}
	}
	starts := append(l.starts[slot][:0], 0)
	for i, n := range counts {
		starts = append(starts, starts[i]+n)
	}
	l.starts[slot] = starts
	return parts{unit: int(c.Type.Size), starts: starts}
}

// unshared returns c.Src, or a copy if the call would overwrite it.
func (l *Lane) unshared(c *Call) []byte {
	if c.InPlace {
		return append(l.alloc(len(c.Src))[:0], c.Src...)
	}
	return c.Src
}
