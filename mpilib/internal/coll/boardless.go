package coll

// A node that cannot share memory uses the message algorithms. Short reductions
// are the exception: they collect all operands and combine them in rank order, as
// a star does, so that a call gives the same bits early and late.
//
// Applies: to more than two ranks, up to starUpTo bytes.
// Cost: that of a gather or an allgather, and (p-1)·nγ.

type boardless struct{ *group }

func (b boardless) keepsStarOrder(src []byte) bool { return b.size > 2 && b.run.shortOperand(src) }

func (b boardless) reduce(dst, src []byte, root int) {
	if !b.keepsStarOrder(src) {
		b.group.reduce(dst, src, root)
		return
	}
	operands := b.operandRoom(src, root)
	b.gather(operands, src, root)
	if b.rank == root {
		b.combineInOrder(dst, operands)
	}
}

func (b boardless) allreduce(dst, src []byte) {
	if !b.keepsStarOrder(src) {
		b.group.allreduce(dst, src)
		return
	}
	b.combineInOrder(dst, b.allOperands(src, b.allgather))
}
