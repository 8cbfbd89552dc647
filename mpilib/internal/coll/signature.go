package coll

import (
	"math/bits"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// Kind says which collective a call is.
type Kind uint8

// The kinds. The values travel between ranks, so new ones go at the end.
const (
	Close Kind = iota + 1
	Finalize
	Barrier
	Bcast
	Reduce
	Allreduce
	Scan
	Exscan
	ReduceScatter
	ReduceScatterv
	Gather
	Gatherv
	Scatter
	Scatterv
	Allgather
	Allgatherv
	AppendAllgather
	Alltoall
	Alltoallv
	Dup
	Split
	SplitNode
	BcastBuffer
	ReduceBuffer
	AllreduceBuffer
	GatherBuffers
	ScatterBuffers
	AllgatherBuffers
	AlltoallBuffers
	Intercomm
	Spawn
	Accept
	Connect
	BcastAcross
)

// kindNames holds each kind's name in its blocking form and, if it has one, its nonblocking form.
var kindNames = [...][2]string{
	Close: {"Comm.Close"}, Finalize: {"Session.Close"},
	Barrier: {"Barrier", "Ibarrier"}, Bcast: {"Bcast", "Ibcast"},
	Reduce: {"Reduce", "Ireduce"}, Allreduce: {"Allreduce", "Iallreduce"},
	Scan: {"Scan", "Iscan"}, Exscan: {"Exscan", "Iexscan"},
	ReduceScatter: {"ReduceScatter", "IreduceScatter"}, ReduceScatterv: {"ReduceScatterv", "IreduceScatterv"},
	Gather: {"Gather", "Igather"}, Gatherv: {"Gatherv", "Igatherv"},
	Scatter: {"Scatter", "Iscatter"}, Scatterv: {"Scatterv", "Iscatterv"},
	Allgather: {"Allgather", "Iallgather"}, Allgatherv: {"Allgatherv", "Iallgatherv"},
	AppendAllgather: {"AppendAllgather"},
	Alltoall:        {"Alltoall", "Ialltoall"}, Alltoallv: {"Alltoallv", "Ialltoallv"},
	Dup: {"Dup"}, Split: {"Split"}, SplitNode: {"SplitNode"},
	BcastBuffer: {"BcastBuffer"}, ReduceBuffer: {"ReduceBuffer"}, AllreduceBuffer: {"AllreduceBuffer"},
	GatherBuffers: {"GatherBuffers"}, ScatterBuffers: {"ScatterBuffers"},
	AllgatherBuffers: {"AllgatherBuffers"}, AlltoallBuffers: {"AlltoallBuffers"},
	Intercomm: {"NewIntercomm"}, Spawn: {"Spawn"}, Accept: {"Accept"}, Connect: {"Connect"}, BcastAcross: {"BcastAcross"},
}

func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindNames) {
		return "an unknown collective"
	}
	return kindNames[k][0]
}

// Nonblocking returns the name of the kind's nonblocking form.
func (k Kind) Nonblocking() string { return kindNames[k][1] }

// A Signature is what all ranks must agree on in one call. Fields that do not
// apply to the kind are zero.
type Signature struct {
	Kind   Kind
	Op     reduce.ID
	Root   int32
	Type   engine.Type
	Count  int64  // elements; those of one block, where there is a block for each rank
	Detail uint64 // a hash of anything else, such as a list of counts
}

// comparable returns s with the two ways to end a communicator made equal.
func (s Signature) comparable() Signature {
	if s.Kind == Finalize {
		s.Kind = Close
	}
	return s
}

func (s Signature) hash() uint64 {
	s = s.comparable()
	h := Mix(uint64(s.Kind)|uint64(s.Op)<<8|uint64(s.Root)<<32, uint64(s.Type.Code)|uint64(s.Type.Size)<<32)
	return Mix(Mix(h, uint64(s.Count)), s.Detail)
}

// Mix returns the hash h extended by v. Ranks derive tags and communicator
// identities with it, so it is part of the protocol.
func Mix(h, v uint64) uint64 {
	const golden, other = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93 // odd, so no step loses a bit
	h = (bits.RotateLeft64(h*golden, 31) + v + golden) * other
	return h ^ h>>32
}

// HashInts returns a hash of a list, for [Signature.Detail].
func HashInts[T int | int32](list []T) uint64 {
	h := uint64(len(list))
	for _, v := range list {
		h = Mix(h, uint64(v))
	}
	return h
}
