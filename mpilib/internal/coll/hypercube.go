package coll

import "math/bits"

// A hypercube is the largest power-of-two set of ranks that a group holds. The first
// 2·extra ranks pair up, and the even one of each pair acts for both, which
// keeps the corners in rank order.
type hypercube struct {
	*group
	corners, extra int
	corner         int // this rank's, or that of the neighbour that acts for it
}

func (g *group) hypercube() hypercube {
	c := hypercube{group: g, corners: 1 << (bits.Len(uint(g.size)) - 1)}
	c.extra = g.size - c.corners
	c.corner = c.cornerOf(g.rank)
	return c
}

func (c hypercube) cornerOf(rank int) int { return max(rank/2, rank-c.extra) }

func (c hypercube) rankOf(corner int) int { return min(2*corner, corner+c.extra) }

// across returns the rank at the corner that differs from this one in bit.
func (c hypercube) across(bit int) int { return c.rankOf(c.corner ^ bit) }

// isExtra reports whether this rank is outside the hypercube, so that a neighbour acts for it.
func (c hypercube) isExtra() bool { return c.rank < 2*c.extra && c.rank%2 == 1 }

// hasExtra reports whether this rank acts for a neighbour too.
func (c hypercube) hasExtra() bool { return c.rank < 2*c.extra && c.rank%2 == 0 }

// enter returns this corner's operand. That is src, unless it acts for a neighbour:
// then it receives the neighbour's data into in, and combines both into acc.
func (c hypercube) enter(acc, src, in []byte) []byte {
	if !c.hasExtra() {
		return src
	}
	c.recvAndWait(in, c.rank+1)
	c.run.combine(acc, src, in)
	return acc
}

// merge combines this corner's data with what came from across bit, the lower
// ranks' on the left.
func (c hypercube) merge(dst, mine, theirs []byte, bit int) {
	if c.corner&bit == 0 {
		c.run.combine(dst, mine, theirs)
	} else {
		c.run.combine(dst, theirs, mine)
	}
}
