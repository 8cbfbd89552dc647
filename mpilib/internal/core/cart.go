package core

import (
	"context"
	"slices"
)

// A Cart arranges the ranks of a communicator on a grid, in row-major order.
type Cart struct {
	dims     []int
	periodic []bool
	graph    *Graph
}

// NewCart arranges c's first ranks on a grid, and returns nil to those that do not fit on it.
// It keeps dims and periodic.
func (c *Comm) NewCart(ctx context.Context, op string, dims []int, periodic []bool, name string, mistake error) (*Cart, error) {
	if err := c.allOrNone(ctx, op, mistake, uniform{"dims", hashOf(dims)}, uniform{"periodic", hashOf(periodic)}); err != nil {
		return nil, err
	}
	size := 1
	for _, n := range dims {
		size *= n
	}
	grid, err := c.firstRanks(ctx, op, size, name)
	if grid == nil {
		return nil, err
	}
	return newCart(grid, dims, periodic), nil
}

// firstRanks is a step of the call op that returns a communicator of c's first n ranks, and nil to the others.
func (c *Comm) firstRanks(ctx context.Context, op string, n int, name string) (*Comm, error) {
	color := 0
	if c.Rank() >= n {
		color = NoColor
	}
	first, err := c.Split(ctx, color, c.Rank(), name)
	return first, c.revokeIfCancelled(ctx, op, err)
}

// On returns the same grid on a duplicate of t's communicator.
func (t *Cart) On(dup *Comm) *Cart { return newCart(dup, t.dims, t.periodic) }

func newCart(c *Comm, dims []int, periodic []bool) *Cart {
	t := &Cart{dims: dims, periodic: periodic, graph: &Graph{c: c, opposed: true}}
	var neighbors []int
	for d := range dims {
		below, above := t.Shift(d, 1)
		neighbors = append(neighbors, below, above)
	}
	t.graph.sources, t.graph.destinations = neighbors, neighbors
	return t
}

// Sub cuts the grid into smaller ones that span the dimensions for which keep
// is set, and returns the one that holds this rank.
func (t *Cart) Sub(ctx context.Context, op string, keep []bool, name string, mistake error) (*Cart, error) {
	c := t.graph.c
	if err := c.allOrNone(ctx, op, mistake, uniform{"keep", hashOf(keep)}); err != nil {
		return nil, err
	}
	var dims []int
	var periodic []bool
	corner := t.Coords(c.Rank())
	for d, kept := range keep {
		if kept {
			dims = append(dims, t.dims[d])
			periodic = append(periodic, t.periodic[d])
			corner[d] = 0
		}
	}
	part, err := c.Split(ctx, t.RankAt(corner), c.Rank(), name)
	if err != nil {
		return nil, c.revokeIfCancelled(ctx, op, err)
	}
	return newCart(part, dims, periodic), nil
}

// Graph returns the grid as a graph. A rank's neighbours are, for each
// dimension in turn, the rank one step down and the rank one step up.
func (t *Cart) Graph() *Graph { return t.graph }

// Dims returns a copy of the number of ranks along each dimension.
func (t *Cart) Dims() []int { return slices.Clone(t.dims) }

// Periodic returns a copy of which dimensions wrap around.
func (t *Cart) Periodic() []bool { return slices.Clone(t.periodic) }

// Dimensions returns how many dimensions the grid has.
func (t *Cart) Dimensions() int { return len(t.dims) }

// Coords returns a rank's place on the grid.
func (t *Cart) Coords(rank int) []int { return CoordsIn(t.dims, rank) }

// CoordsIn returns a rank's place on a grid of the given dimensions.
func CoordsIn(dims []int, rank int) []int {
	coords := make([]int, len(dims))
	for d, n := range slices.Backward(dims) {
		coords[d] = rank % n
		rank /= n
	}
	return coords
}

// RankAt returns the rank at a place, or NoRank beyond an edge that does not wrap.
func (t *Cart) RankAt(coords []int) int {
	rank := 0
	for d, x := range coords {
		n := t.dims[d]
		if t.periodic[d] {
			x = (x%n + n) % n
		}
		if x < 0 || x >= n {
			return NoRank
		}
		rank = rank*n + x
	}
	return rank
}

// Shift returns the ranks that lie the given number of steps behind and ahead along dimension dim.
func (t *Cart) Shift(dim, steps int) (from, to int) {
	if t.periodic[dim] {
		steps %= t.dims[dim]
	}
	coords := t.Coords(t.graph.c.Rank())
	here := coords[dim]
	coords[dim] = here - steps
	from = t.RankAt(coords)
	coords[dim] = here + steps
	return from, t.RankAt(coords)
}
