//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

func (comm *Comm) cartesian() *core.Cart { return comm.topologyOf("MPI_CART", "Cartesian").grid }

// gridSize returns the number of ranks in a grid, which must fit in comm.
func (comm *Comm) gridSize(dims []int) int {
	comm.checkIntra()
	size := 1
	for _, length := range dims {
		size *= length
		if length < 1 || size > comm.core.Size() {
			raise(errDims, "dims %v do not make a grid of 1 to %d ranks", dims, comm.core.Size())
		}
	}
	return size
}

func readDims(n int, dims Array) []int {
	if n < 0 {
		raise(errDims, "ndims is %d; it must not be negative", n)
	}
	return dims.read(n)
}

func readFlags(n int, array Array) []bool {
	flags := make([]bool, n)
	for i := range flags {
		flags[i] = array.at(i).get() != 0
	}
	return flags
}

func checkRoomForDims(grid *core.Cart, maxDims int) {
	if maxDims < grid.Dimensions() {
		raise(errArg, "maxdims is %d, but the grid has %d dimensions", maxDims, grid.Dimensions())
	}
}

// DimsCreate is MPI_Dims_create.
func (c *Call) DimsCreate(size, n int, dims Array) {
	balanced, err := core.BalancedDims(size, readDims(n, dims))
	if err != nil {
		raise(errDims, "%v", err)
	}
	dims.write(balanced)
}

// CartCreate is MPI_Cart_create. It never reorders ranks.
func (c *Call) CartCreate(comm *Comm, n int, dimArray, periodArray Array, _ bool, handle Ref) {
	handle.setHandle(comms.null)
	dims, periods := readDims(n, dimArray), readFlags(n, periodArray)
	comm.gridSize(dims)
	c.deriveGrid(handle, func() (*core.Cart, error) { return comm.core.NewCart(forever, c.name, dims, periods, "", nil) })
}

// CartSub is MPI_Cart_sub.
func (c *Call) CartSub(comm *Comm, remain Array, handle Ref) {
	grid := comm.cartesian().On(comm.core)
	keep := readFlags(grid.Dimensions(), remain)
	c.deriveGrid(handle, func() (*core.Cart, error) { return grid.Sub(forever, c.name, keep, "", nil) })
}

func (c *Call) deriveGrid(handle Ref, build func() (*core.Cart, error)) {
	t := &topology{kind: "MPI_CART"}
	c.deriveTopology(handle, t, func() (graph *core.Graph, err error) {
		t.grid, err = build()
		if t.grid == nil {
			return nil, err
		}
		return t.grid.Graph(), nil
	})
}

// CartMap is MPI_Cart_map.
func (c *Call) CartMap(comm *Comm, n int, dims, _ Array, rank Ref) {
	rank.set(comm.rankAmongFirst(comm.gridSize(readDims(n, dims))))
}

// CartdimGet is MPI_Cartdim_get.
func (c *Call) CartdimGet(comm *Comm, n Ref) { n.set(comm.cartesian().Dimensions()) }

// CartGet is MPI_Cart_get.
func (c *Call) CartGet(comm *Comm, maxDims int, dims, periods, coords Array) {
	grid := comm.cartesian()
	checkRoomForDims(grid, maxDims)
	dims.write(grid.Dims())
	for d, periodic := range grid.Periodic() {
		periods.at(d).setBool(periodic)
	}
	coords.write(grid.Coords(comm.core.Rank()))
}

// CartCoords is MPI_Cart_coords.
func (c *Call) CartCoords(comm *Comm, rank, maxDims int, coords Array) {
	grid := comm.cartesian()
	checkRoomForDims(grid, maxDims)
	comm.checkRank(errRank, "rank", rank)
	coords.write(grid.Coords(rank))
}

// CartRank is MPI_Cart_rank.
func (c *Call) CartRank(comm *Comm, coords Array, rank Ref) {
	grid := comm.cartesian()
	place := coords.read(grid.Dimensions())
	found := grid.RankAt(place)
	if found == core.NoRank {
		raise(errArg, "coords %v lie outside a grid of %v with periods %v", place, grid.Dims(), grid.Periodic())
	}
	rank.set(found)
}

// CartShift is MPI_Cart_shift.
func (c *Call) CartShift(comm *Comm, direction, distance int, source, dest Ref) {
	grid := comm.cartesian()
	if direction < 0 || direction >= grid.Dimensions() {
		raise(errArg, "direction is %d, but the grid has %d dimensions", direction, grid.Dimensions())
	}
	from, to := grid.Shift(direction, distance)
	source.set(rankOrNull(from))
	dest.set(rankOrNull(to))
}
