package mpi

import (
	"context"
	"slices"
)

// A Cart arranges the ranks of a communicator on a grid, in row-major order:
// the last coordinate varies fastest.
type Cart struct {
	dims     []int
	periodic []bool
	graph    *Graph
}

// NewCart arranges the ranks of c on a grid with dims[d] ranks along dimension
// d, which wraps around if periodic[d] is set. Zeros in dims are filled in as
// by [BalancedDims], and a nil periodic means that nothing wraps. Ranks keep
// their numbers; those that do not fit on the grid get a nil Cart.
//
// It is collective over c.
func NewCart(ctx context.Context, c *Comm, dims []int, periodic []bool, opts ...CommOption) (*Cart, error) {
	const op = "NewCart"
	if c == nil {
		return nil, looseError(op, errNilComm)
	}
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	dims, size, err := gridDims(c.Size(), dims, periodic)
	if err := c.concur(ctx, op, err, fact{"dims", digest(dims)}, fact{"periodic", digest(periodic)}); err != nil {
		return nil, err
	}
	color := 0
	if c.Rank() >= size {
		color = NoColor
	}
	grid, err := c.Split(ctx, color, c.Rank(), opts...)
	if err != nil || color == NoColor {
		return nil, c.midway(ctx, op, err)
	}
	return newCart(grid, dims, slices.Clone(periodic)), nil
}

func gridDims(ranks int, dims []int, periodic []bool) (filled []int, size int, err error) {
	if len(periodic) != len(dims) {
		return nil, 0, invalid("dims has %d dimensions, but periodic has %d", len(dims), len(periodic))
	}
	if slices.Contains(dims, 0) {
		filled, err = BalancedDims(ranks, dims...)
		return filled, ranks, err
	}
	if size, err = volume("dims", dims); err == nil && size > ranks {
		err = invalid("dims %v need %d ranks, but the communicator has %d", dims, size, ranks)
	}
	return slices.Clone(dims), size, err
}

func newCart(c *Comm, dims []int, periodic []bool) *Cart {
	t := &Cart{dims: dims, periodic: periodic, graph: &Graph{c: c, opposed: true}}
	var neighbors []int
	for d := range dims {
		below, above := t.shift(d, 1)
		neighbors = append(neighbors, below, above)
	}
	t.graph.sources, t.graph.destinations = neighbors, neighbors
	return t
}

// Comm returns the communicator of the ranks on the grid.
func (t *Cart) Comm() *Comm { return t.graph.c }

// Graph returns the grid as a graph, for the neighbour collectives. A rank's
// sources and its destinations are both, for each dimension in turn, the rank
// one step down and the rank one step up, or [NoRank] beyond an edge. What a
// rank sends up arrives from below, even where both neighbours are one rank.
func (t *Cart) Graph() *Graph { return t.graph }

// Dims returns the number of ranks along each dimension.
func (t *Cart) Dims() []int { return slices.Clone(t.dims) }

// Periodic reports which dimensions wrap around.
func (t *Cart) Periodic() []bool { return slices.Clone(t.periodic) }

// Coords returns this rank's place on the grid.
func (t *Cart) Coords() []int { return t.coords(t.Comm().Rank()) }

// CoordsOf returns the place of any rank on the grid.
func (t *Cart) CoordsOf(rank int) ([]int, error) {
	if rank < 0 || rank >= t.Comm().Size() {
		return nil, t.Comm().misuse("Cart.CoordsOf", "rank is %d, but the grid has ranks 0 to %d", rank, t.Comm().Size()-1)
	}
	return t.coords(rank), nil
}

// RankAt returns the rank at the given place. Coordinates wrap around in
// periodic dimensions; beyond the edge of any other, the rank is [NoRank].
func (t *Cart) RankAt(coords ...int) (int, error) {
	if len(coords) != len(t.dims) {
		return NoRank, t.Comm().misuse("Cart.RankAt", "coords has %d dimensions, but the grid has %d", len(coords), len(t.dims))
	}
	return t.rankAt(coords), nil
}

// Shift returns the ranks to receive from and to send to so that data moves by
// the given number of steps along dimension dim. Beyond an edge they are
// [NoRank], which every point-to-point call accepts.
func (t *Cart) Shift(dim, steps int) (from, to int, err error) {
	if dim < 0 || dim >= len(t.dims) {
		return NoRank, NoRank, t.Comm().misuse("Cart.Shift", "dim is %d, but the grid has %d dimensions", dim, len(t.dims))
	}
	from, to = t.shift(dim, steps)
	return from, to, nil
}

// Sub cuts the grid into smaller ones that span the dimensions for which keep
// is set, and returns the one that holds this rank. On a grid of rows and
// columns, a keep of {false, true} gives this rank's row.
//
// It is collective over the grid.
func (t *Cart) Sub(ctx context.Context, keep []bool, opts ...CommOption) (*Cart, error) {
	const op = "Cart.Sub"
	c := t.Comm()
	var err error
	if len(keep) != len(t.dims) {
		err = invalid("keep has %d dimensions, but the grid has %d", len(keep), len(t.dims))
	}
	if err := c.concur(ctx, op, err, fact{"keep", digest(keep)}); err != nil {
		return nil, err
	}
	var dims []int
	var periodic []bool
	corner := t.Coords()
	for d, kept := range keep {
		if kept {
			dims, periodic = append(dims, t.dims[d]), append(periodic, t.periodic[d])
			corner[d] = 0
		}
	}
	part, err := c.Split(ctx, t.rankAt(corner), c.Rank(), opts...)
	if err != nil {
		return nil, c.midway(ctx, op, err)
	}
	return newCart(part, dims, periodic), nil
}

// Close closes the grid's communicator. It does nothing to a nil Cart.
func (t *Cart) Close(ctx context.Context) error {
	if t == nil {
		return nil
	}
	return t.Comm().Close(ctx)
}

func (t *Cart) coords(rank int) []int {
	coords := make([]int, len(t.dims))
	for d := len(t.dims) - 1; d >= 0; d-- {
		coords[d], rank = rank%t.dims[d], rank/t.dims[d]
	}
	return coords
}

func (t *Cart) rankAt(coords []int) int {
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

func (t *Cart) shift(dim, steps int) (from, to int) {
	if t.periodic[dim] {
		steps %= t.dims[dim]
	}
	coords := t.Coords()
	here := coords[dim]
	coords[dim] = here - steps
	from = t.rankAt(coords)
	coords[dim] = here + steps
	return from, t.rankAt(coords)
}
