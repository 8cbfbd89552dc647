package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A level runs collectives among a set of ranks, which it numbers from 0.
// A [group] uses messages, a [boardLevel], [standIn] or [boardless] serves one node, and a
// [hierarchy] joins a level for the node with a group of leaders. In a communicator's
// first calls, a [star] takes the place of a board, and a [ring] that of a small group.
//
// Methods return no error. The [Runner] keeps the first failure, and every later
// transfer then does nothing, so the algorithm soon ends. Reductions take their
// operator and element size from the Runner too.
//
// A buffer that only the root uses may be nil elsewhere. Even with empty
// buffers, a rank waits for those that it would have taken data from.
type level interface {
	barrier()
	bcast(buf []byte, root int)

	// dst may be src.
	reduce(dst, src []byte, root int)
	allreduce(dst, src []byte)
	scan(dst, src []byte, exclusive bool)

	// The buffers must not overlap, and p is packed.
	reduceScatter(dst, src []byte, p blocks.Partition)
	alltoall(dst, src []byte)

	// There is a block for each rank. This rank's own is empty.
	alltoallv(dst, src []datatype.Buffer)

	// The smaller buffer may be this rank's own block of the larger.
	gather(dst, src []byte, root int)
	scatter(dst, src []byte, root int)

	// This rank's block is already in buf, and p is packed.
	allgather(buf []byte, p blocks.Partition)
}
