package coll

// Star: the ranks of a node exchange messages with their first rank, which
// combines operands in rank order, as a board does.
//
// Applies: to a communicator's first few calls, while they are short. Making a
// board takes three such exchanges and a mapping on every rank, which a short
// job or a short-lived communicator would never repay.
// Cost: (p-1)·α each way, over links that a board would need too.

const (
	starCalls = 4
	starUpTo  = 256 // bytes from each rank
)

// suitsStar gives the same answer on every rank.
func (l *Lane) suitsStar(c *Call) bool {
	switch c.Kind {
	case Barrier, Reduce, Allreduce, Allgather:
		return l.shortOperand(c.Src)
	case Bcast:
		return len(c.Dst) <= starUpTo
	default:
		return false
	}
}

// shortOperand holds only if a board, too, would combine src in rank order.
func (l *Lane) shortOperand(src []byte) bool { return len(src) <= starUpTo && l.elem <= minShare }

// A star is a level for the calls that suit it.
type star struct{ *team }

func (s star) barrier() {
	s.gather(nil, nil, 0)
	s.tellAll(nil)
}

func (s star) bcast(buf []byte, root int) {
	s.hand(buf, root, 0)
	switch s.rank {
	case 0:
		s.eachPeer(func(to, _ int) {
			if to != root { // whose buffer is only read
				s.send(buf, to)
			}
		})
	case root:
	default:
		s.get(buf, 0)
	}
}

func (s star) gather(dst, src []byte, root int) {
	s.gatherDirect(dst, src, parts{unit: len(src)}, root)
}

func (s star) allgather(buf []byte, p parts) {
	s.gather(buf, p.of(buf, s.rank), 0)
	s.tellAll(buf)
}

func (s star) reduce(dst, src []byte, root int) {
	operands := s.operandRoom(src, 0)
	s.gather(operands, src, 0)
	if s.rank == 0 {
		if root != 0 {
			dst = s.lane.alloc(len(src))
		}
		s.combineInOrder(dst, operands)
	}
	s.hand(dst, 0, root)
}

func (s star) allreduce(dst, src []byte) {
	s.reduce(dst, src, 0)
	s.tellAll(dst)
}

// boardless is the level of a node that cannot share memory. It keeps a star's
// order of operands, so that a call gives the same bits early and late.
type boardless struct{ *team }

func (b boardless) keepsStarOrder(src []byte) bool { return b.size > 2 && b.lane.shortOperand(src) }

func (b boardless) reduce(dst, src []byte, root int) {
	if !b.keepsStarOrder(src) {
		b.team.reduce(dst, src, root)
		return
	}
	operands := b.operandRoom(src, root)
	if b.gather(operands, src, root); b.rank == root {
		b.combineInOrder(dst, operands)
	}
}

func (b boardless) allreduce(dst, src []byte) {
	if !b.keepsStarOrder(src) {
		b.team.allreduce(dst, src)
		return
	}
	b.combineInOrder(dst, b.allOperands(src, b.allgather))
}

// allOperands returns every rank's src, in rank order.
func (t *team) allOperands(src []byte, allgather func([]byte, parts)) []byte {
	operands := t.lane.alloc(t.size * len(src))
	copy(block(operands, t.rank, len(src)), src)
	allgather(operands, parts{unit: len(src)})
	return operands
}

// operandRoom returns memory for every rank's src on root, and nil elsewhere.
func (t *team) operandRoom(src []byte, root int) []byte {
	if t.rank != root {
		return nil
	}
	return t.lane.alloc(t.size * len(src))
}

func (t *team) combineInOrder(dst, operands []byte) {
	copy(dst, operands)
	for i := 1; i < t.size; i++ {
		t.lane.combine(dst, dst, block(operands, i, len(dst)))
	}
}
