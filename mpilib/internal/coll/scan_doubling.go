package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Doubling scan: after round k a rank holds the total of the 2^(k+1) ranks that
// end with it, and passes that on to the rank as many places ahead.
//
// Applies: to every scan by messages.
// Cost: ⌈lg p⌉·(α + nβ + nγ).

func (g *group) scan(dst, src []byte, exclusive bool) {
	total, in := dst, g.run.Alloc(len(src))
	if exclusive {
		total = g.run.Alloc(len(src))
	}
	blocks.Move(total, src)
	for distance := 1; distance < g.size; distance *= 2 {
		if g.rank+distance < g.size {
			g.send(total, g.rank+distance)
		}
		if g.rank < distance {
			g.wait()
			continue
		}
		g.recvAndWait(in, g.rank-distance)
		g.run.combine(total, in, total)
		if exclusive && distance == 1 {
			copy(dst, in)
		} else if exclusive {
			g.run.combine(dst, in, dst)
		}
	}
}
