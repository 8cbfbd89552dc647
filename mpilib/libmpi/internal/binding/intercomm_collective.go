//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A role is what a rank has to give to a collective with a root.
type role struct {
	isRoot   bool // it has the root's arguments
	hasBlock bool // it has a block of its own: any rank of an intracommunicator, or of the group without the root
}

// setRoot checks the root, and returns this rank's role.
func (k *collective) setRoot(comm *Comm, root int) role {
	if !comm.isInter() {
		comm.checkRank(errRoot, "root", root)
		k.Root = int32(root)
		return role{isRoot: root == comm.core.Rank(), hasBlock: true}
	}
	switch root {
	case constant("MPI_ROOT"):
		k.Across.RemoteRoot = coll.ThisRank
	case abi.procNull:
		k.Across.RemoteRoot = coll.AnotherRank
	default:
		comm.checkRank(errRoot, "root", root)
		k.Across.RemoteRoot = root
	}
	r := role{isRoot: k.Across.RemoteRoot == coll.ThisRank, hasBlock: k.Across.RemoteRoot >= 0}
	k.Root = signature.RootInFirstGroup
	if inFirstGroup := comm.core.Rank() < comm.core.Boundary(); inFirstGroup == r.hasBlock {
		k.Root = signature.RootInSecondGroup
	}
	return r
}

// goAcross makes k a call between the groups of an intercommunicator, whose signature has only what all ranks know.
func (k *collective) goAcross(comm *Comm) {
	switch k.Kind {
	case signature.Barrier:
		return
	case signature.Allreduce:
	case signature.ReduceScatter, signature.ReduceScatterv:
		k.Bytes, k.Detail = int64(len(k.Src)), 0 // each group cuts the same length in its own way
	default:
		k.Signature = signature.Signature{Kind: k.Kind, Root: k.Root}
	}
	if k.Kind == signature.Allgather || k.Kind == signature.Allgatherv || k.Kind == signature.Alltoall {
		k.DstType = datatype.Type{} // each direction has its own type, and a rank passes on both
	}
	k.Across.Boundary = comm.core.Boundary()
}

// isInPlace reports whether buf is MPI_IN_PLACE, which it refuses between groups.
func (comm *Comm) isInPlace(buf Address) bool {
	if buf == abi.inPlace && comm.isInter() {
		raise(errBuffer, "MPI_IN_PLACE cannot be used on an intercommunicator")
	}
	return buf == abi.inPlace
}
