package modelcheck

import (
	"cmp"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// grid returns a grid of 1 to 3 dimensions that may leave some ranks out.
func (t *trial) grid() (c *mpi.Cart, dims []int, periodic []bool) {
	room := t.size
	for range 1 + t.IntN(3) {
		n := max(1+t.IntN(room), min(room, 1+t.IntN(2)))
		dims, periodic, room = append(dims, n), append(periodic, t.flip()), room/n
	}
	t.Shuffle(len(dims), func(i, j int) { dims[i], dims[j] = dims[j], dims[i] })
	c = must(mpi.NewCart(t.ctx, t.c, dims, periodic))
	expect("being on the grid", c != nil, t.rank < product(dims))
	return c, dims, periodic
}

// walk moves along one dimension a step at a time.
func walk(rank, dim, steps int, dims []int, periodic []bool) int {
	coords := unravel(rank, dims)
	for step := cmp.Compare(steps, 0); steps != 0; steps -= step {
		coords[dim] += step
		if coords[dim] < 0 || coords[dim] == dims[dim] {
			if !periodic[dim] {
				return mpi.NoRank
			}
			coords[dim] -= step * dims[dim]
		}
	}
	return ravel(coords, dims)
}

func cart(t *trial) {
	c, dims, periodic := t.grid()
	if c == nil {
		return
	}
	expectAll("Periodic", c.Periodic(), periodic)
	expectAll("Coords", c.Coords(), unravel(t.rank, dims))
	for rank := range product(dims) {
		expectAll("CoordsOf", must(c.CoordsOf(rank)), unravel(rank, dims))
		expect("RankAt", must(c.RankAt(unravel(rank, dims)...)), rank)
	}

	// Each rank sends its neighbour i the value 100*rank + i.
	var neighbors []int
	var out, want []int
	for d := range dims {
		steps := t.IntN(15) - 7
		from, to, err := c.Shift(d, steps)
		check(err)
		expectAll("Shift", []int{from, to}, []int{walk(t.rank, d, -steps, dims, periodic), walk(t.rank, d, steps, dims, periodic)})
		for _, step := range []int{-1, 1} {
			i, neighbor := len(neighbors), walk(t.rank, d, step, dims, periodic)
			neighbors, out, want = append(neighbors, neighbor), append(out, 100*t.rank+i), append(want, -1)
			if neighbor != mpi.NoRank {
				want[i] = 100*neighbor + (i ^ 1)
			}
		}
	}
	expectAll("Sources", c.Graph().Sources(), neighbors)
	in := slices.Repeat([]int{-1}, len(out))
	check(mpi.NeighborAlltoall(t.ctx, c.Graph(), in, out))
	expectAll("NeighborAlltoall", in, want)

	keep := make([]bool, len(dims))
	var keptDims, members []int
	for d := range keep {
		keep[d] = t.flip()
		if keep[d] {
			keptDims = append(keptDims, dims[d])
		}
	}
	for rank := range product(dims) {
		same := true
		for d, x := range unravel(rank, dims) {
			same = same && (keep[d] || x == c.Coords()[d])
		}
		if same {
			members = append(members, rank)
		}
	}
	sub := must(c.Sub(t.ctx, keep))
	expectAll("the dims of Sub", sub.Dims(), keptDims)
	expectAll("the ranks of Sub", must(mpi.AppendAllgather(t.ctx, sub.Comm(), nil, []int{t.rank})), members)
	check(sub.Close(t.ctx))
	check(c.Close(t.ctx))
}

// halo cuts an array unevenly, and looks each ghost cell up in the whole.
func halo(t *trial) {
	c, dims, periodic := t.grid()
	if c == nil {
		return
	}
	const untouched = -1
	width, facesOnly := t.IntN(3), t.flip()
	var whole, origin, shape []int
	for d, n := range dims {
		whole, origin, shape = append(whole, 0), append(origin, 0), append(shape, 0)
		for x := range n {
			own := max(width, 1) + t.IntN(4)
			if x == c.Coords()[d] {
				origin[d], shape[d] = whole[d]-width, own+2*width
			}
			whole[d] += own
		}
	}
	if t.flip() {
		components := 1 + t.IntN(t.scale()/100+3)
		whole, origin, shape = append(whole, components), append(origin, 0), append(shape, components)
	}

	cells, want := make([]int, product(shape)), make([]int, product(shape))
	fill := func(step int) {
		for i := range cells {
			coords, ghostly, outside := unravel(i, shape), 0, false
			for d := range dims {
				if coords[d] < width || coords[d] >= shape[d]-width {
					ghostly++
				}
				x := origin[d] + coords[d]
				outside = outside || !periodic[d] && (x < 0 || x >= whole[d])
				coords[d] = (x + whole[d]) % whole[d]
			}
			cells[i], want[i] = untouched, untouched
			if !outside && (ghostly < 2 || !facesOnly) {
				want[i] = ravel(coords, whole) + step*product(whole)
			}
			if ghostly == 0 {
				cells[i] = want[i]
			}
		}
	}
	var opts []mpi.HaloOption
	if facesOnly {
		opts = append(opts, mpi.FacesOnly())
	}
	fill(0)
	check(mpi.ExchangeHalo(t.ctx, c, cells, shape, width, opts...))
	expectAll("cells", cells, want)
	plan := mpi.NewHaloPlan(c, cells, shape, width, opts...)
	for step := 1; step <= 2; step++ {
		fill(step)
		check(plan.Run(t.ctx))
		expectAll("cells after the plan", cells, want)
	}
	check(plan.Close())
	check(c.Close(t.ctx))
}

// graph uses edges that may be loops and may repeat.
func graph(t *trial) {
	edges := make([][2]int, t.IntN(4*t.size))
	for i := range edges {
		edges[i] = [2]int{t.IntN(t.size), t.IntN(t.size)}
	}
	fromEdges := t.flip()
	var contributed [][2]int
	for _, edge := range edges {
		if t.IntN(t.size) == t.rank {
			contributed = append(contributed, edge)
		}
	}
	if fromEdges {
		slices.SortFunc(edges, func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	}

	// Edge i carries series(i, ...) in an all-to-all; a gather carries the sender's.
	n := t.IntN(t.scale())
	var sources, destinations, inCounts, outCounts, gatherCounts []int
	var out, outV, want, wantV, wantGather, wantGatherV []int64
	for i, edge := range edges {
		count := t.IntN(n + 1)
		if edge[0] == t.rank {
			destinations, outCounts = append(destinations, edge[1]), append(outCounts, count)
			out, outV = append(out, series(i, n)...), append(outV, series(i, count)...)
		}
		if from := edge[0]; edge[1] == t.rank {
			sources, inCounts, gatherCounts = append(sources, from), append(inCounts, count), append(gatherCounts, from)
			want, wantV = append(want, series(i, n)...), append(wantV, series(i, count)...)
			wantGather, wantGatherV = append(wantGather, series(from, n)...), append(wantGatherV, series(from, from)...)
		}
	}
	var g *mpi.Graph
	if fromEdges {
		g = must(mpi.NewGraphFromEdges(t.ctx, t.c, contributed))
	} else {
		g = must(mpi.NewGraph(t.ctx, t.c, sources, destinations))
	}
	expect("the graph's rank", g.Comm().Rank(), t.rank)
	expectAll("Sources", g.Sources(), sources)
	expectAll("Destinations", g.Destinations(), destinations)

	into := func(what string, want []int64, call func(dst []int64) error) {
		dst := make([]int64, len(want))
		check(call(dst))
		expectAll(what, dst, want)
	}
	into("NeighborAllgather", wantGather, func(dst []int64) error { return mpi.NeighborAllgather(t.ctx, g, dst, series(t.rank, n)) })
	into("NeighborAllgatherv", wantGatherV, func(dst []int64) error {
		return mpi.NeighborAllgatherv(t.ctx, g, dst, series(t.rank, t.rank), gatherCounts)
	})
	into("NeighborAlltoall", want, func(dst []int64) error { return mpi.NeighborAlltoall(t.ctx, g, dst, out) })
	into("NeighborAlltoallv", wantV, func(dst []int64) error { return mpi.NeighborAlltoallv(t.ctx, g, dst, outV, inCounts, outCounts) })

	// Two plans, which odd ranks start in the opposite order, must not mix.
	cut := func(s []int64, counts []int) (buffers []mpi.Buffer) {
		for _, count := range counts {
			buffers, s = append(buffers, mpi.Slice(s[:count])), s[count:]
		}
		return buffers
	}
	first, second := make([]int64, len(wantV)), series(-2, len(wantV))
	plans := []*mpi.Plan{
		mpi.NewNeighborPlan(g, cut(first, inCounts), cut(outV, outCounts)),
		mpi.NewNeighborPlan(g, cut(second, inCounts), cut(make([]int64, len(outV)), outCounts)),
	}
	check(mpi.WaitAll(t.ctx, plans[t.rank%2].Start(), plans[1-t.rank%2].Start()))
	expectAll("the first plan", first, wantV)
	expectAll("the second plan", second, make([]int64, len(wantV)))
	check(plans[0].Close())
	check(plans[1].Close())
	check(g.Close(t.ctx))
}
