package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Direct gather and scatter: the root exchanges one message with each rank.
//
// Applies: from directFrom bytes a rank, where relaying costs more than it
// saves, and to Gatherv and Scatterv, whose counts only the root knows.
// Cost: (p-1)·α + nβ·(p-1)/p.

// blockOf returns a rank's block of the root's buffer. Only the root calls it.
type blockOf func(buf []byte, rank int) []byte

func (g *group) gatherDirect(dst, src []byte, of blockOf, root int) {
	if g.rank != root {
		g.sendAndWait(src, root)
		return
	}
	blocks.Move(of(dst, root), src)
	g.eachPeer(func(_, from int) { g.recv(of(dst, from), from) })
}

func (g *group) scatterDirect(dst, src []byte, of blockOf, root int) {
	if g.rank != root {
		g.recvAndWait(dst, root)
		return
	}
	blocks.Move(dst, of(src, root))
	g.eachPeer(func(to, _ int) { g.send(of(src, to), to) })
}

// eachPeer calls start with the ranks at each distance ahead and behind, and
// completes the transfers that it starts, a batch at a time.
func (g *group) eachPeer(start func(to, from int)) {
	for distance := 1; distance < g.size; distance++ {
		start(g.ahead(distance), g.ahead(-distance))
		if distance%directBatchSize == 0 {
			g.wait()
		}
	}
	g.wait()
}

// bcastDirect sends buf from the first rank straight to each of the others.
func (g *group) bcastDirect(buf []byte) {
	if g.rank != 0 {
		g.recvAndWait(buf, 0)
		return
	}
	g.eachPeer(func(to, _ int) { g.send(buf, to) })
}
