package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Scatter and ring broadcast: the root sends one piece to each rank, and
// the pieces then travel round a ring, so that no link carries the buffer more
// than twice.
//
// Applies: from scatterFrom bytes, to more than three ranks.
// Cost: (⌈lg p⌉ + p - 1)·α + 2nβ·(p-1)/p.

func (g *group) bcastScatterRing(buf []byte, root int) {
	me := g.relative(root)
	piece := (len(buf) + g.size - 1) / g.size
	pieces := func(first, n int) []byte { return blocks.Clip(buf, first*piece, n*piece) }

	span := g.span(me)
	if me != 0 {
		g.recvAndWait(pieces(me, span), g.ahead(-span))
	}
	for distance := span / 2; distance > 0; distance /= 2 {
		if me+distance < g.size {
			g.send(pieces(me+distance, distance), g.ahead(distance))
		}
	}
	g.wait()

	// A rank is not sent the pieces that passed through it on the way down.
	lacks := func(rank, i int) bool { return i < rank || i >= rank+g.span(rank) }
	for step := range g.size - 1 {
		out := (me - step + g.size) % g.size
		in := (out - 1 + g.size) % g.size
		if lacks(me, in) {
			g.recv(pieces(in, 1), g.ahead(-1))
		}
		if lacks((me+1)%g.size, out) {
			g.send(pieces(out, 1), g.ahead(1))
		}
		g.wait()
	}
}
