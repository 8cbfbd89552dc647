package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A HaloOption changes a halo exchange. Every rank must give the same ones.
type HaloOption struct{ apply func(*haloConfig) }

type haloConfig struct{ facesOnly bool }

// FacesOnly leaves out the ghost cells at edges and corners, which a stencil
// that reaches only along the axes never reads. In three dimensions a rank then
// has 6 neighbours instead of 26.
func FacesOnly() HaloOption { return HaloOption{func(c *haloConfig) { c.facesOnly = true }} }

// ExchangeHalo fills the ghost cells of this rank's part of a distributed array
// from its neighbours on the grid, edges and corners included.
//
// The part is cells, a row-major array of the given shape. Along each of the
// grid's dimensions, the first and the last width layers are ghosts, and the
// layers between are the rank's own. Any further dimensions of shape are not
// distributed and have no ghosts. Parts may differ in size, as long as
// neighbours agree along the sides that they share. Ghosts beyond an edge that
// does not wrap are left as they were.
//
// Every rank of the grid must call it. If it is cancelled, or fails on a rank before
// it starts, the grid's communicator is revoked. In a loop, [NewHaloPlanVar] is faster.
func ExchangeHalo[T any](ctx context.Context, t *Cart, cells []T, shape []int, width int, opts ...HaloOption) error {
	if t == nil {
		return noComm.callError("ExchangeHalo", invalid("t is nil; NewCart returns nil to a rank that does not fit on the grid"))
	}
	return haloPlan(t, "ExchangeHalo", false, cells, shape, width, opts).runOnce(ctx)
}

// NewHaloPlan returns a plan that does what [ExchangeHalo] does each time that
// it runs, without allocating. Between its Start and Wait, the program may read
// all of its own cells, and write those more than width layers from the ghosts.
//
// The plan keeps the memory that cells has now. A program that swaps two slices
// after each step needs [NewHaloPlanVar].
//
// Every rank of the grid must make its plans in the same order. Mistakes
// surface when the plan runs.
func NewHaloPlan[T any](t *Cart, cells []T, shape []int, width int, opts ...HaloOption) *Plan {
	return haloPlan(t, "HaloPlan", true, cells, shape, width, opts)
}

// NewHaloPlanVar is [NewHaloPlan] for a variable: each run exchanges the slice that
// *cells holds as the run starts, which must have as many elements as shape.
//
//	halo := mpi.NewHaloPlanVar(grid, &u, shape, 1)
//	for range steps {
//		if err := halo.Run(ctx); err != nil {
//			return err
//		}
//		stencil(v, u)
//		u, v = v, u
//	}
func NewHaloPlanVar[T any](t *Cart, cells *[]T, shape []int, width int, opts ...HaloOption) *Plan {
	if cells == nil {
		p := newHaloPlan(t, "HaloPlan", true)
		p.fail(invalid("cells is nil; pass the address of a slice"))
		return p
	}
	p := NewHaloPlan(t, *cells, shape, width, opts...)
	length := len(*cells)
	p.core().Follow(datatype.BytesOf(*cells), func() ([]byte, error) {
		if len(*cells) != length {
			return nil, invalid("cells now has %d elements, but the plan's shape has %d", len(*cells), length)
		}
		return datatype.BytesOf(*cells), nil
	})
	return p
}

func newHaloPlan(t *Cart, op string, persistent bool) *Plan {
	return (*Plan)(t.core().Graph().NewPlan(op, core.HaloExchange, persistent))
}

func haloPlan[T any](t *Cart, op string, persistent bool, cells []T, shape []int, width int, opts []HaloOption) *Plan {
	var config haloConfig
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&config)
		}
	}
	p := newHaloPlan(t, op, persistent)
	_, err := datatype.TypeOf[T]()
	if err := cmp.Or(t.checkHalo(len(cells), shape, width), err); err != nil {
		p.fail(err)
		return p
	}

	// side returns the neighbour that lies sign times direction away, and the
	// layers next to it that begin depth layers inside the array.
	side := func(direction []int, sign, depth int) (int, Buffer) {
		coords, start, size := t.Coords(), make([]int, len(shape)), slices.Clone(shape)
		for d, step := range direction {
			coords[d] += sign * step
			switch sign * step {
			case -1:
				start[d], size[d] = depth, width
			case 0:
				start[d], size[d] = width, shape[d]-2*width
			case 1:
				start[d], size[d] = shape[d]-depth-width, width
			}
		}
		return t.core().RankAt(coords), Subarray(cells, shape, start, size)
	}
	// Messages match in order, so one tag serves even if a rank is a neighbour
	// on several sides: the nth that travels in a direction is sent towards it
	// and received from the opposite one.
	directions := haloDirections(t.core().Dimensions(), config.facesOnly)
	for _, direction := range directions {
		if from, ghosts := side(direction, -1, 0); from != NoRank {
			p.core().CollectiveRecv(ghosts.data, from)
		}
	}
	for _, direction := range directions {
		if to, border := side(direction, 1, width); to != NoRank {
			p.core().CollectiveSend(border.data, to)
		}
	}
	p.core().AssumeApart() // ghosts and own cells
	return p
}

func (t *Cart) checkHalo(cells int, shape []int, width int) error {
	n, err := volume("shape", shape)
	switch {
	case err != nil:
		return err
	case len(shape) < t.core().Dimensions():
		return invalid("shape has %d dimensions, but the grid has %d", len(shape), t.core().Dimensions())
	case n != cells:
		return invalid("shape %v has %d elements, ghosts included, but cells has %d", shape, n, cells)
	case width < 0:
		return invalid("width is %d; it must not be negative", width)
	}
	for d := range t.core().Dimensions() {
		if shape[d]/3 < width {
			return invalid("shape[%d] is %d, too small for width %d: it must hold two layers of ghosts and at least as many own cells as one", d, shape[d], width)
		}
	}
	return nil
}

// haloDirections returns the steps, each of -1, 0 or 1 along every dimension,
// that lead to a neighbour.
func haloDirections(dims int, facesOnly bool) [][]int {
	directions := [][]int{make([]int, dims)}
	for d := range dims {
		extend := directions
		if facesOnly {
			extend = directions[:1]
		}
		for _, base := range extend {
			for _, step := range []int{-1, 1} {
				direction := slices.Clone(base)
				direction[d] = step
				directions = append(directions, direction)
			}
		}
	}
	return directions[1:]
}
