package mpi

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A Cart arranges the ranks of a communicator on a grid, in row-major order:
// the last coordinate varies fastest.
type Cart core.Cart

func (t *Cart) core() *core.Cart { return (*core.Cart)(t) }

// NewCart arranges the ranks of c on a grid with dims[d] ranks along dimension
// d, which wraps around if periodic[d] is set. Zeros in dims are filled in as
// by [BalancedDims], and a nil periodic means that nothing wraps. Ranks keep
// their numbers; those that do not fit on the grid get a nil Cart.
//
// It is collective over c.
func NewCart(ctx context.Context, c *Comm, dims []int, periodic []bool, opts ...CommOption) (*Cart, error) {
	const op = "NewCart"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	dims, mistake := gridDims(c.Size(), dims, periodic)
	t, err := c.core().NewCart(ctx, op, dims, slices.Clone(periodic), nameOf(opts), mistake)
	return (*Cart)(t), c.callError(op, err)
}

// gridDims returns a copy of dims with its zeros filled in.
func gridDims(ranks int, dims []int, periodic []bool) ([]int, error) {
	if len(periodic) != len(dims) {
		return nil, invalid("dims has %d dimensions, but periodic has %d", len(dims), len(periodic))
	}
	if slices.Contains(dims, 0) {
		return BalancedDims(ranks, dims...)
	}
	size, err := volume("dims", dims)
	if err == nil && size > ranks {
		err = invalid("dims %v need %d ranks, but the communicator has %d", dims, size, ranks)
	}
	return slices.Clone(dims), err
}

// Comm returns the communicator of the ranks on the grid.
func (t *Cart) Comm() *Comm { return t.Graph().Comm() }

// Graph returns the grid as a graph, for the neighbour collectives. A rank's
// sources and its destinations are both, for each dimension in turn, the rank
// one step down and the rank one step up, or [NoRank] beyond an edge. What a
// rank sends up arrives from below, even where both neighbours are one rank.
func (t *Cart) Graph() *Graph { return (*Graph)(t.core().Graph()) }

// Dims returns the number of ranks along each dimension.
func (t *Cart) Dims() []int { return t.core().Dims() }

// Periodic reports which dimensions wrap around.
func (t *Cart) Periodic() []bool { return t.core().Periodic() }

// Coords returns this rank's place on the grid.
func (t *Cart) Coords() []int { return t.core().Coords(t.Comm().Rank()) }

// CoordsOf returns the place of any rank on the grid.
func (t *Cart) CoordsOf(rank int) ([]int, error) {
	if rank < 0 || rank >= t.Comm().Size() {
		return nil, t.misuse("Cart.CoordsOf", "rank is %d, but the grid has ranks 0 to %d", rank, t.Comm().Size()-1)
	}
	return t.core().Coords(rank), nil
}

// RankAt returns the rank at the given place. Coordinates wrap around in
// periodic dimensions; beyond the edge of any other, the rank is [NoRank].
func (t *Cart) RankAt(coords ...int) (int, error) {
	if len(coords) != t.core().Dimensions() {
		return NoRank, t.misuse("Cart.RankAt", "coords has %d dimensions, but the grid has %d", len(coords), t.core().Dimensions())
	}
	return t.core().RankAt(coords), nil
}

// Shift returns the ranks to receive from and to send to so that data moves by
// the given number of steps along dimension dim. Beyond an edge they are
// [NoRank], which every point-to-point call accepts.
func (t *Cart) Shift(dim, steps int) (from, to int, err error) {
	if dim < 0 || dim >= t.core().Dimensions() {
		return NoRank, NoRank, t.misuse("Cart.Shift", "dim is %d, but the grid has %d dimensions", dim, t.core().Dimensions())
	}
	from, to = t.core().Shift(dim, steps)
	return from, to, nil
}

// Sub cuts the grid into smaller ones that span the dimensions for which keep
// is set, and returns the one that holds this rank. On a grid of rows and
// columns, a keep of {false, true} gives this rank's row.
//
// It is collective over the grid.
func (t *Cart) Sub(ctx context.Context, keep []bool, opts ...CommOption) (*Cart, error) {
	const op = "Cart.Sub"
	var mistake error
	if len(keep) != t.core().Dimensions() {
		mistake = invalid("keep has %d dimensions, but the grid has %d", len(keep), t.core().Dimensions())
	}
	part, err := t.core().Sub(ctx, op, keep, nameOf(opts), mistake)
	return (*Cart)(part), t.Comm().callError(op, err)
}

// Close closes the grid's communicator. It does nothing to a nil Cart.
func (t *Cart) Close(ctx context.Context) error {
	if t == nil {
		return nil
	}
	return t.Comm().Close(ctx)
}

// misuse returns the ErrInvalid of a query.
func (t *Cart) misuse(op, format string, args ...any) error {
	return t.Comm().localError(op, invalid(format, args...))
}
