package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Direct all-to-all: every pair exchanges one message, in batches that start at
// different peers on each rank.
//
// Applies: wherever Bruck's all-to-all does not.
// Cost: (p-1)·α + nβ·(p-1)/p.

func (g *group) alltoallDirect(dst, src []byte, dstParts, srcParts blocks.Partition) {
	copy(dstParts.Of(dst, g.rank), srcParts.Of(src, g.rank))
	g.eachPeer(func(to, from int) {
		g.recv(dstParts.Of(dst, from), from)
		g.send(srcParts.Of(src, to), to)
	})
}
