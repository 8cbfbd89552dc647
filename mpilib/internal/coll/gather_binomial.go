package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"

// Binomial-tree gather and scatter: a rank relays the blocks of its whole subtree.
//
// Applies: below directFrom bytes a rank, to more than three ranks.
// Cost: ⌈lg p⌉·α + nβ·(p-1)/p.

// A packing lays the blocks of a group's ranks end to end. Unlike a [blocks.Partition], it needs no list of them.
type packing struct {
	unit      int        // bytes for each of the communicator's ranks
	bundlesOf *placement // if not nil, a block is the bundle of one of its nodes
}

// offset returns the length of the first n blocks.
func (p packing) offset(n int) int {
	if p.bundlesOf == nil {
		return n * p.unit
	}
	return p.bundlesOf.ranksBefore(n) * p.unit
}

// of returns block i of buf.
func (p packing) of(buf []byte, i int) []byte { return buf[p.offset(i):p.offset(i+1)] }

func (g *group) gatherBinomial(dst, src []byte, p packing, root int) {
	me := g.relative(root)
	span := g.span(me)
	subtree := g.run.Alloc(g.seriesLength(p.offset, min(span, g.size-me)))
	copy(subtree, src)
	for distance := 1; distance < span && me+distance < g.size; distance *= 2 {
		g.recv(g.childsPart(subtree, p, distance), g.ahead(distance))
	}
	g.wait()
	if me != 0 {
		g.sendAndWait(subtree, g.ahead(-span))
		return
	}
	rotateRight(dst, subtree, p.offset(root))
}

func (g *group) scatterBinomial(dst, src []byte, p packing, root int) {
	me := g.relative(root)
	span := g.span(me)
	subtree := g.run.Alloc(g.seriesLength(p.offset, min(span, g.size-me)))
	own := subtree
	if me == 0 {
		rotateRight(subtree, src, len(src)-p.offset(root))
		own = p.of(src, root) // which in place is dst, and may be read-only
	} else {
		g.recvAndWait(subtree, g.ahead(-span))
	}
	for distance := span / 2; distance > 0; distance /= 2 {
		if me+distance < g.size {
			g.send(g.childsPart(subtree, p, distance), g.ahead(distance))
		}
	}
	g.wait()
	blocks.Move(dst, own)
}

// childsPart returns the part of this rank's subtree that is under the child at a distance.
func (g *group) childsPart(subtree []byte, p packing, distance int) []byte {
	start, end := g.seriesLength(p.offset, distance), g.seriesLength(p.offset, min(2*distance, g.size))
	return blocks.Clip(subtree, start, end-start)
}

// seriesLength returns the length of the n blocks that start with this rank's, round the ring.
func (g *group) seriesLength(offset func(n int) int, n int) int {
	if g.rank+n > g.size {
		return offset(g.size) - offset(g.rank) + offset(g.rank+n-g.size)
	}
	return offset(g.rank+n) - offset(g.rank)
}

// rotateRight copies src to dst so that its first byte lands at offset.
func rotateRight(dst, src []byte, offset int) {
	copy(dst, src[copy(dst[offset:], src):])
}
