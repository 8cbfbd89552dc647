package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Sizes, in bytes, at which a group changes algorithm. They decide the order in
// which floating-point numbers are added, so they must not depend on timing,
// on the machine or on settings.
const (
	halvingFrom     = 32 << 10  // of a reduction's buffer
	scatterFrom     = 256 << 10 // of a broadcast's buffer
	directFrom      = 8 << 10   // of one rank's block
	ringFrom        = 32 << 10  // of one rank's block
	bruckUpTo       = 256       // of one rank's block
	bruckRanks      = 8         // the fewest ranks for which Bruck's all-to-all saves time
	directBatchSize = 32        // peers that a direct exchange has in flight
)

// A group is a level whose ranks exchange messages.
type group struct {
	run        *Runner
	rank, size int
	members    []int      // the communicator's rank for each of the group's
	leadersOf  *placement // without members, the group is the first rank of each of its nodes; without either, all ranks

	// A rank that leads its node in place of the first. Rank 0 is always a first, so 0 means none.
	deputy, deputysNode int
}

// member returns the communicator's rank for one of the group's.
func (g *group) member(rank int) int {
	switch {
	case g.members != nil:
		return g.members[rank]
	case g.deputy != 0 && rank == g.deputysNode:
		return g.deputy
	case g.leadersOf != nil:
		return g.leadersOf.firstRank(rank)
	}
	return rank
}

// send and recv start a transfer, and wait completes all that were started.
func (g *group) send(buf []byte, to int)   { g.run.send(buf, g.member(to)) }
func (g *group) recv(buf []byte, from int) { g.run.recv(buf, g.member(from)) }
func (g *group) wait()                     { g.run.wait() }

// recvUpTo is recv for plain bytes that need not fill buf.
func (g *group) recvUpTo(buf []byte, from int) {
	g.run.postRecv(&datatype.Buffer{Bytes: buf}, g.member(from), anyLength)
}

func (g *group) sendAndWait(buf []byte, to int) {
	g.send(buf, to)
	g.wait()
}

func (g *group) recvAndWait(buf []byte, from int) {
	g.recv(buf, from)
	g.wait()
}

// forward passes buf from one rank to another, if they differ.
func (g *group) forward(buf []byte, from, to int) {
	switch {
	case from == to:
	case g.rank == from:
		g.sendAndWait(buf, to)
	case g.rank == to:
		g.recvAndWait(buf, from)
	}
}

func (g *group) exchange(out []byte, to int, in []byte, from int) {
	g.recv(in, from)
	if to == from && to < g.rank && !g.run.linked(g.member(to)) {
		g.wait() // the lower rank dials; if both did, one connection would be wasted
	}
	g.send(out, to)
	g.wait()
}

// ahead returns the rank that is distance places on round the ring, for a
// distance between -size and size.
func (g *group) ahead(distance int) int { return (g.rank + distance + g.size) % g.size }

// relative returns this rank's number in a tree whose root is numbered 0.
func (g *group) relative(root int) int { return g.ahead(-root) }

func (g *group) bcast(buf []byte, root int) {
	if len(buf) >= scatterFrom && g.size > 3 {
		g.bcastScatterRing(buf, root)
		return
	}
	g.bcastBinomial(buf, root)
}

func (g *group) reduce(dst, src []byte, root int) {
	switch {
	case g.size == 1:
		blocks.Move(dst, src)
	case len(src) >= halvingFrom && g.size > 3:
		g.reduceHalving(dst, src, root)
	default:
		g.reduceBinomial(dst, src, root)
	}
}

func (g *group) allreduce(dst, src []byte) {
	switch {
	case g.size == 1:
		blocks.Move(dst, src)
	case len(src) >= halvingFrom:
		g.allreduceHalving(dst, src)
	default:
		g.allreduceDoubling(dst, src)
	}
}

func (g *group) reduceScatter(dst, src []byte, p blocks.Partition) {
	if g.run.op.Commutative() && len(src)/g.size >= directFrom {
		g.reduceScatterPairwise(dst, src, p)
		return
	}
	all := g.run.Alloc(len(src))
	g.allreduce(all, src)
	copy(dst, p.Of(all, g.rank))
}

func (g *group) gather(dst, src []byte, root int) {
	g.gatherBlocks(dst, src, packing{unit: len(src)}, root)
}

func (g *group) scatter(dst, src []byte, root int) {
	g.scatterBlocks(dst, src, packing{unit: len(dst)}, root)
}

// gatherBlocks and scatterBlocks take a packing that every rank knows.
func (g *group) gatherBlocks(dst, src []byte, p packing, root int) {
	if g.relays(p) {
		g.gatherBinomial(dst, src, p, root)
		return
	}
	g.gatherDirect(dst, src, p.of, root)
}

func (g *group) scatterBlocks(dst, src []byte, p packing, root int) {
	if g.relays(p) {
		g.scatterBinomial(dst, src, p, root)
		return
	}
	g.scatterDirect(dst, src, p.of, root)
}

func (g *group) relays(p packing) bool {
	return g.size > 3 && p.offset(g.size)/g.size < directFrom
}

func (g *group) allgather(buf []byte, p blocks.Partition) {
	if len(buf)/g.size >= ringFrom || g.size <= 3 {
		g.allgatherRing(buf, p)
		return
	}
	g.allgatherBruck(buf, p)
}

func (g *group) alltoall(dst, src []byte) {
	p := blocks.Partition{Unit: len(src) / g.size}
	if p.Unit <= bruckUpTo && g.size >= bruckRanks {
		g.alltoallBruck(dst, src)
		return
	}
	g.alltoallDirect(dst, src, p, p)
}
