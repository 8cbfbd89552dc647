package coll

import "math/bits"

// A cube is the largest power-of-two set of ranks that a team holds. The first
// 2·extra ranks pair up, and the even one of each pair stands for both, which
// keeps the corners in rank order.
type cube struct {
	*team
	corners, extra int
	corner         int // this rank's, or that of the neighbour that stands for it
}

func (t *team) cube() cube {
	c := cube{team: t, corners: 1 << (bits.Len(uint(t.size)) - 1)}
	c.extra = t.size - c.corners
	c.corner = c.cornerOf(t.rank)
	return c
}

func (c cube) cornerOf(rank int) int { return max(rank/2, rank-c.extra) }

func (c cube) rankOf(corner int) int { return min(2*corner, corner+c.extra) }

// across returns the rank at the corner that differs from this one in bit.
func (c cube) across(bit int) int { return c.rankOf(c.corner ^ bit) }

// sitsOut reports whether a neighbour stands for this rank.
func (c cube) sitsOut() bool { return c.rank < 2*c.extra && c.rank%2 == 1 }

// standsIn reports whether this rank stands for a neighbour too.
func (c cube) standsIn() bool { return c.rank < 2*c.extra && c.rank%2 == 0 }

// enter returns what a corner contributes: src, or acc if it has taken in a
// neighbour's data by way of in.
func (c cube) enter(acc, src, in []byte) []byte {
	if !c.standsIn() {
		return src
	}
	c.get(in, c.rank+1)
	c.lane.combine(acc, src, in)
	return acc
}

// merge combines this corner's data with what came from across bit, the lower
// ranks' on the left.
func (c cube) merge(dst, mine, theirs []byte, bit int) {
	if c.corner&bit == 0 {
		c.lane.combine(dst, mine, theirs)
	} else {
		c.lane.combine(dst, theirs, mine)
	}
}
