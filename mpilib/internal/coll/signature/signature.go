// Package signature describes a collective call in the terms that all ranks must agree on.
//
// A binding fills in a [Signature] for each call. Its hash goes into the communicator's
// digest, and its text into the message about a mismatch. The package keeps no state.
package signature

import (
	"fmt"
	"math/bits"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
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
	Skipped // a call that failed on this rank before it started
	Create
	NeighborAllgather
	NeighborAlltoall
	AppendGather
	AppendAlltoall
	AppendAlltoallSparse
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
	BcastBuffer: {"BcastBuffer", "IbcastBuffer"}, ReduceBuffer: {"ReduceBuffer", "IreduceBuffer"},
	AllreduceBuffer: {"AllreduceBuffer", "IallreduceBuffer"},
	GatherBuffers:   {"GatherBuffers", "IgatherBuffers"}, ScatterBuffers: {"ScatterBuffers", "IscatterBuffers"},
	AllgatherBuffers: {"AllgatherBuffers", "IallgatherBuffers"}, AlltoallBuffers: {"AlltoallBuffers", "IalltoallBuffers"},
	Intercomm: {"NewIntercomm"}, Spawn: {"Spawn"}, Accept: {"Accept"}, Connect: {"Connect"}, BcastAcross: {"BcastAcross"},
	Skipped:           {"nothing"},
	Create:            {"Create"},
	NeighborAllgather: {"NeighborAllgather", "IneighborAllgather"}, NeighborAlltoall: {"NeighborAlltoall", "IneighborAlltoall"},
	AppendGather: {"AppendGather"}, AppendAlltoall: {"AppendAlltoall"}, AppendAlltoallSparse: {"AppendAlltoallSparse"},
}

func (k Kind) String() string {
	if k == 0 || int(k) >= len(kindNames) {
		return "an unknown collective"
	}
	return kindNames[k][0]
}

// Nonblocking returns the name of the kind's nonblocking form.
func (k Kind) Nonblocking() string { return kindNames[k][1] }

// Moves reports whether the kind only moves data, so that some ranks may know its type while others see plain bytes.
func (k Kind) Moves() bool {
	switch k {
	case Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv:
		return true
	}
	return false
}

// hasLength reports whether all ranks know a length of the call, and so must agree on it.
func (k Kind) hasLength() bool {
	switch k {
	case Gatherv, Scatterv, Alltoallv, AppendGather, AppendAllgather, AppendAlltoall, AppendAlltoallSparse, BcastAcross:
		return false
	}
	return true
}

// A Signature is what all ranks must agree on in one call. Fields that do not
// apply to the kind are zero.
type Signature struct {
	Kind Kind
	Op   reduce.ID
	Root int32
	// Type is the element that all ranks must give. In a kind that only moves data, zero agrees with any.
	Type   datatype.Type
	Bytes  int64  // of one block, where there is a block for each rank; see [Length]
	Detail uint64 // a hash of anything else, such as a list of counts
}

// Length returns [Signature.Bytes] for count elements. An element of no size
// counts as one byte, so that ranks must still agree on how many there are.
func Length(t datatype.Type, count int) int64 { return int64(count) * int64(max(t.Size, 1)) }

// Between two groups, some ranks know only which of them has the root. They give that in [Signature.Root].
const (
	RootInFirstGroup = -2 - iota
	RootInSecondGroup
)

// Why a call was skipped, in [Signature.Detail].
const (
	SkippedForContext = iota
	SkippedAsInvalid
)

// Normal returns s with the two ways to end a communicator made equal, and all reasons to skip a call.
func (s Signature) Normal() Signature {
	switch s.Kind {
	case Finalize:
		s.Kind = Close
	case Skipped:
		s.Detail = 0
	}
	return s
}

// Agree reports whether two ranks may make these calls.
func Agree(a, b Signature) bool {
	if typesAgree(a, b) {
		a.Type = b.Type
	}
	return a.Normal() == b.Normal()
}

func typesAgree(a, b Signature) bool {
	return a.Type == b.Type || a.Kind.Moves() && a.Type.Matches(b.Type)
}

// Hash is equal for signatures that agree. It leaves out the type of a kind that only moves data, which goes with the data.
func (s Signature) Hash() uint64 {
	s = s.Normal()
	if s.Kind.Moves() {
		s.Type = datatype.Type{}
	}
	h := Mix(uint64(s.Kind)|uint64(s.Op)<<8|uint64(s.Root)<<32, uint64(s.Type.Code)|uint64(s.Type.Size)<<32)
	return Mix(Mix(h, uint64(s.Bytes)), s.Detail)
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

// HashLengths is HashInts of the [Length] of each count.
func HashLengths(t datatype.Type, counts []int) uint64 {
	h := uint64(len(counts))
	for _, count := range counts {
		h = Mix(h, uint64(Length(t, count)))
	}
	return h
}

// Difference names what two calls differ in, as in "the root of ". It is empty if their kinds differ.
func Difference(a, b Signature) string {
	switch {
	case a.Kind != b.Kind:
		return ""
	case a.Root != b.Root:
		return "the root of "
	case !typesAgree(a, b):
		return "the element type of "
	case a.Op != b.Op:
		return "the operator of "
	case a.Bytes != b.Bytes:
		return "the length of "
	}
	return "the counts of "
}

// Describe gives a call as in "Reduce of 4 float64 with Sum and root 0".
func (s Signature) Describe() string {
	text, joint := s.Kind.String(), " with"
	switch {
	case s.Type == datatype.Type{} && s.Bytes == 0:
	case !s.Kind.hasLength():
		text += fmt.Sprintf(" of %v", s.Type)
	default:
		text += fmt.Sprintf(" of %d %v", s.Bytes/Length(s.Type, 1), s.Type)
	}
	switch s.Kind {
	case Gather, Scatter, Allgather, Alltoall, ReduceScatter:
		text += " a rank"
	case Allgatherv, ReduceScatterv:
		text += fmt.Sprintf(" in all (counts hash to %04x)", uint16(s.Detail))
	}
	if s.Op != reduce.None {
		text, joint = fmt.Sprintf("%s with %v", text, s.Op), " and"
	}
	switch s.Kind {
	case Bcast, Reduce, Gather, Gatherv, AppendGather, Scatter, Scatterv, BcastBuffer, ReduceBuffer, GatherBuffers, ScatterBuffers:
		text += joint + s.describeRoot()
	}
	return text
}

func (s Signature) describeRoot() string {
	switch s.Root {
	case RootInFirstGroup:
		return " the root in the first group"
	case RootInSecondGroup:
		return " the root in the second group"
	}
	return fmt.Sprintf(" root %d", s.Root)
}
