package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
)

// Star: the ranks of a node exchange messages with their first rank, which
// combines operands in the order that a board does.
//
// Applies: to a communicator's first few calls, while they are short. Making a
// board takes three such exchanges and a mapping on every rank, which costs a short
// job or a short-lived communicator more than the board would save.
// Cost: (p-1)·α each way, over links that a board would need too.

const (
	maxStarCalls = 4
	starUpTo     = 256 // bytes from each rank
)

// suitsStar gives the same answer on every rank.
func (r *Runner) suitsStar(c *Call) bool {
	switch c.Kind {
	case signature.Barrier:
		return true
	case signature.Allgather:
		return len(c.Dst) <= starUpTo*r.all.size
	case signature.Reduce, signature.Allreduce:
		return r.shortOperand(c.Src)
	case signature.Bcast:
		return len(c.Dst) <= starUpTo
	default:
		return false
	}
}

// shortOperand holds only if a board, too, would combine src itself.
func (r *Runner) shortOperand(src []byte) bool {
	return len(src) <= starUpTo && r.call.Elem <= board.SafeElement
}

// A star is a level for the calls that suit it.
type star struct{ *group }

func (s star) barrier() {
	s.gather(nil, nil, 0)
	s.bcastDirect(nil)
}

func (s star) bcast(buf []byte, root int) {
	s.forward(buf, root, 0)
	switch s.rank {
	case 0:
		s.eachPeer(func(to, _ int) {
			if to != root { // the root's buffer must not be written
				s.send(buf, to)
			}
		})
	case root:
	default:
		s.recvAndWait(buf, 0)
	}
}

func (s star) gather(dst, src []byte, root int) {
	s.gatherDirect(dst, src, blocks.Partition{Unit: len(src)}.Of, root)
}

func (s star) allgather(buf []byte, p blocks.Partition) {
	s.gather(buf, p.Of(buf, s.rank), 0)
	s.bcastDirect(buf)
}

func (s star) reduce(dst, src []byte, root int) {
	operands := s.operandRoom(src, 0)
	s.gather(operands, src, 0)
	if s.rank == 0 {
		if root != 0 {
			dst = s.run.Alloc(len(src))
		}
		s.combineInOrder(dst, operands)
	}
	s.forward(dst, 0, root)
}

func (s star) allreduce(dst, src []byte) {
	s.reduce(dst, src, 0)
	s.bcastDirect(dst)
}

// operandRoom returns memory for every rank's src on root, and nil elsewhere.
func (g *group) operandRoom(src []byte, root int) []byte {
	if g.rank != root {
		return nil
	}
	return g.run.Alloc(g.size * len(src))
}

// allOperands returns every rank's src, in rank order.
func (g *group) allOperands(src []byte, allgather func([]byte, blocks.Partition)) []byte {
	operands := g.run.Alloc(g.size * len(src))
	copy(blocks.At(operands, g.rank, len(src)), src)
	allgather(operands, blocks.Partition{Unit: len(src)})
	return operands
}

// combineInOrder combines every rank's operand as a board would, and overwrites them.
func (g *group) combineInOrder(dst, operands []byte) {
	n := len(dst)
	for rank := 0; rank < g.size; {
		first, end := board.RowOf(g.size, rank)
		ofRow := g.fold(operands[first*n:], n, end-first)
		if first == 0 {
			copy(dst, ofRow)
		} else {
			g.run.combine(dst, dst, ofRow)
		}
		rank = end
	}
}

// fold combines count operands of n bytes from left to right, into the first, which it returns.
func (g *group) fold(operands []byte, n, count int) []byte {
	total := operands[:n]
	for i := 1; i < count; i++ {
		g.run.combine(total, total, blocks.At(operands, i, n))
	}
	return total
}
