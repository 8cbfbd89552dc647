package coll

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
)

// The collectives of an intercommunicator, in which each group gets the other's data.
// Broadcasts, reductions and allgathers pass through each group's first rank. The rest are direct.
//
// Applies: to a call whose Across is set. Gatherv, Scatterv and Alltoallv need only [Runner.Exchange].
// Cost: that of the algorithm within a group, and one message between the groups.

// Across is what a call between two groups has besides. Its blocks are one for each rank
// of the other group, except that a reduce-scatter cuts its result among this rank's own.
type Across struct {
	// Boundary is the first rank of the second group. It is 0 in a call within one group.
	Boundary int
	// RemoteRoot is the root's rank in the other group, ThisRank or AnotherRank.
	RemoteRoot int
}

// The roots that ranks of the root's own group give.
const (
	ThisRank = -1 - iota
	AnotherRank
)

// twoGroups is an intercommunicator as one rank sees it.
type twoGroups struct {
	local, remote group // this rank has no rank in remote
}

func (r *Runner) groupsAt(boundary int) *twoGroups {
	if r.groups != nil {
		return r.groups
	}
	ranks := make([]int, r.all.size)
	for rank := range ranks {
		ranks[rank] = rank
	}
	own, other := ranks[:boundary], ranks[boundary:]
	if r.all.rank >= boundary {
		own, other = other, own
	}
	r.groups = &twoGroups{
		local:  group{run: r, rank: r.all.rank - own[0], size: len(own), members: own},
		remote: group{run: r, size: len(other), members: other},
	}
	return r.groups
}

func (r *Runner) stepAcross(c *Call) {
	g := r.groupsAt(c.Across.Boundary)
	dstParts := partition(c.Dst, c.Elem, c.DstCounts, c.DstDispls, g.remote.size)
	switch c.Kind {
	case signature.Allreduce:
		g.swap(c.Dst, g.reduceToLeader(c.Src))
		g.local.bcast(c.Dst, 0)
	case signature.ReduceScatter, signature.ReduceScatterv:
		all := g.leaderAlloc(len(c.Src))
		g.swap(all, g.reduceToLeader(c.Src))
		g.local.scatterDirect(c.Dst, all, partition(c.Src, c.Elem, c.SrcCounts, nil, g.local.size).Of, 0)
	case signature.Allgather:
		own := g.leaderAlloc(len(c.Src) * g.local.size)
		g.local.gather(own, c.Src, 0)
		g.swap(c.Dst, own)
		g.local.bcast(c.Dst, 0)
	case signature.Allgatherv:
		g.allgatherv(c, dstParts)
	case signature.Alltoall:
		g.alltoall(c.Dst, c.Src, dstParts, blocks.Partition{Unit: len(c.Src) / g.remote.size})
	default:
		if c.Across.RemoteRoot == ThisRank {
			g.asRoot(c, dstParts)
		} else if c.Across.RemoteRoot != AnotherRank {
			g.withRoot(c, c.Across.RemoteRoot)
		}
	}
}

// partition divides buf among size ranks by counts, or evenly if there are none.
func partition(buf []byte, elem int, counts, displs []int, size int) blocks.Partition {
	if counts == nil {
		return blocks.Partition{Unit: len(buf) / size}
	}
	return blocks.Partition{Unit: elem, Ranges: blocks.Ranges(nil, counts, displs)}
}

func (g *twoGroups) asRoot(c *Call, dstParts blocks.Partition) {
	switch c.Kind {
	case signature.Bcast:
		g.remote.sendAndWait(c.Dst, 0)
	case signature.Reduce:
		g.remote.recvAndWait(c.Dst, 0)
	case signature.Gather:
		g.remote.inBatches(g.remote.size, func(rank int) { g.remote.recv(dstParts.Of(c.Dst, rank), rank) })
	default:
		srcParts := blocks.Partition{Unit: len(c.Src) / g.remote.size}
		g.remote.inBatches(g.remote.size, func(rank int) { g.remote.send(srcParts.Of(c.Src, rank), rank) })
	}
}

func (g *twoGroups) withRoot(c *Call, root int) {
	switch c.Kind {
	case signature.Bcast:
		if g.local.rank == 0 {
			g.remote.recvAndWait(c.Dst, root)
		}
		g.local.bcast(c.Dst, 0)
	case signature.Reduce:
		total := g.reduceToLeader(c.Src)
		if g.local.rank == 0 {
			g.remote.sendAndWait(total, root)
		}
	case signature.Gather:
		g.remote.sendAndWait(c.Src, root)
	default:
		g.remote.recvAndWait(c.Dst, root)
	}
}

// leaderAlloc returns n bytes on the group's first rank, and nil on the others.
func (g *twoGroups) leaderAlloc(n int) []byte {
	if g.local.rank != 0 {
		return nil
	}
	return g.local.run.Alloc(n)
}

func (g *twoGroups) reduceToLeader(src []byte) []byte {
	total := g.leaderAlloc(len(src))
	g.local.reduce(total, src, 0)
	return total
}

// swap has the first ranks of the groups exchange a message.
func (g *twoGroups) swap(in, out []byte) {
	if g.local.rank == 0 {
		g.remote.recv(in, 0)
		g.remote.sendAndWait(out, 0)
	}
}

// allgatherv sends each block to the other group's first rank, since only that group knows all the lengths.
func (g *twoGroups) allgatherv(c *Call, dstParts blocks.Partition) {
	packed := partition(nil, c.Elem, c.DstCounts, nil, g.remote.size)
	all := g.local.run.Alloc(packed.Offset(g.remote.size))
	g.remote.send(c.Src, 0) // the first batch has the other leader's block, so neither waits for ever
	if g.local.rank == 0 {
		g.remote.inBatches(g.remote.size, func(rank int) { g.remote.recv(packed.Of(all, rank), rank) })
	}
	g.remote.wait()
	g.local.bcast(all, 0)
	for rank := 0; rank < g.remote.size && g.local.run.Err() == nil; rank++ {
		copy(dstParts.Of(c.Dst, rank), packed.Of(all, rank))
	}
}

// alltoall pairs the ranks as if both groups had the size of the larger.
func (g *twoGroups) alltoall(dst, src []byte, dstParts, srcParts blocks.Partition) {
	size := max(g.local.size, g.remote.size)
	g.remote.inBatches(size, func(distance int) {
		if from := (g.local.rank - distance + size) % size; from < g.remote.size {
			g.remote.recv(dstParts.Of(dst, from), from)
		}
		if to := (g.local.rank + distance) % size; to < g.remote.size {
			g.remote.send(srcParts.Of(src, to), to)
		}
	})
}

// inBatches calls start with 0 to n-1, and completes the transfers that it starts, a batch at a time.
func (g *group) inBatches(n int, start func(i int)) {
	for i := range n {
		start(i)
		if (i+1)%directBatchSize == 0 {
			g.wait()
		}
	}
	g.wait()
}
