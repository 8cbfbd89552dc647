package mpi

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
)

// A Graph is a communicator in which each rank knows whom it receives from and
// whom it sends to, for the neighbour collectives. No rank holds the whole
// graph. An edge may join a rank to itself, and may be repeated: the first
// copy in one rank's destinations is the first copy in the other's sources.
type Graph struct {
	c                     *Comm
	sources, destinations []int
	opposed               bool          // a grid: neighbours 2d and 2d+1 lie in opposite directions
	plans                 atomic.Uint32 // how many were made
}

// NewGraph returns the graph in which this rank receives from sources and
// sends to destinations, in those orders. Both ends must list each edge, or
// every rank gets [ErrMismatch]. Entries may be [NoRank].
//
// It is collective over c.
func NewGraph(ctx context.Context, c *Comm, sources, destinations []int, opts ...CommOption) (*Graph, error) {
	const op = "NewGraph"
	return newGraph(ctx, c, op, opts, func(g *Graph) error {
		g.sources, g.destinations = slices.Clone(sources), slices.Clone(destinations)
		err := cmp.Or(c.checkNeighbors("sources", sources), c.checkNeighbors("destinations", destinations))
		if err := g.c.concur(ctx, op, err); err != nil {
			return err
		}
		return g.c.checkEdgesPairUp(ctx, op, sources, destinations)
	})
}

func newGraph(ctx context.Context, c *Comm, op string, opts []CommOption, build func(*Graph) error) (*Graph, error) {
	g := new(Graph)
	if err := c.onDup(ctx, op, opts, func(dup *Comm) error { g.c = dup; return build(g) }); err != nil {
		return nil, err
	}
	g.c.prof = c.prof // from here on it carries the program's calls
	return g, nil
}

// NewGraphFromEdges is like [NewGraph], but any rank may contribute any edge,
// as {from, to}, and only one need do so. Each rank's sources and destinations
// come out in increasing order.
func NewGraphFromEdges(ctx context.Context, c *Comm, edges [][2]int, opts ...CommOption) (*Graph, error) {
	const op = "NewGraphFromEdges"
	return newGraph(ctx, c, op, opts, func(g *Graph) error { return g.collectEdges(ctx, op, edges) })
}

func (g *Graph) collectEdges(ctx context.Context, op string, edges [][2]int) error {
	c := g.c
	type end struct {
		neighbor int32
		outgoing bool
	}
	var err error
	ends := make([][]end, c.Size())
	for i, edge := range edges {
		from, to := edge[0], edge[1]
		if min(from, to) < 0 || max(from, to) >= c.Size() {
			err = invalid("edges[%d] is %v, but the communicator has ranks 0 to %d", i, edge, c.Size()-1)
			break
		}
		ends[from] = append(ends[from], end{int32(to), true})
		ends[to] = append(ends[to], end{int32(from), false})
	}
	if err := c.concur(ctx, op, err); err != nil {
		return err
	}
	mine, err := deliver(ctx, c, ends)
	for _, e := range slices.Concat(mine...) {
		if e.outgoing {
			g.destinations = append(g.destinations, int(e.neighbor))
		} else {
			g.sources = append(g.sources, int(e.neighbor))
		}
	}
	slices.Sort(g.sources)
	slices.Sort(g.destinations)
	return err
}

// Comm returns the graph's communicator.
func (g *Graph) Comm() *Comm { return g.c }

// Sources returns the ranks that this rank receives from.
func (g *Graph) Sources() []int { return slices.Clone(g.sources) }

// Destinations returns the ranks that this rank sends to.
func (g *Graph) Destinations() []int { return slices.Clone(g.destinations) }

// Close closes the graph's communicator.
func (g *Graph) Close(ctx context.Context) error { return g.c.Close(ctx) }

func (c *Comm) checkNeighbors(name string, ranks []int) error {
	for i, rank := range ranks {
		if rank != NoRank && (rank < 0 || rank >= c.Size()) {
			return invalid("%s[%d] is %d, but the communicator has ranks 0 to %d", name, i, rank, c.Size()-1)
		}
	}
	return nil
}

// checkEdgesPairUp adds a digest for each end that sends and subtracts one for
// each that receives. Only if they do not cancel out does it pay for the
// all-to-all exchange that finds the culprit.
func (c *Comm) checkEdgesPairUp(ctx context.Context, op string, sources, destinations []int) error {
	var balance uint64
	for _, to := range destinations {
		if to != NoRank {
			balance += digest([]int{c.Rank(), to})
		}
	}
	for _, from := range sources {
		if from != NoRank {
			balance -= digest([]int{from, c.Rank()})
		}
	}
	balance, err := AllreduceValue(ctx, c, balance, Sum)
	if err != nil || balance == 0 {
		return err
	}

	tally := func(ranks []int) []int {
		counts := make([]int, c.Size())
		for _, rank := range ranks {
			if rank != NoRank {
				counts[rank]++
			}
		}
		return counts
	}
	incoming := make([]int, c.Size())
	if err := Alltoall(ctx, c, incoming, tally(destinations)); err != nil {
		return err
	}
	for from, expected := range tally(sources) {
		if incoming[from] != expected {
			err = mismatchf("the destinations of rank %d list rank %d %d times, but the sources of rank %[2]d list rank %[1]d %[4]d times",
				from, c.Rank(), incoming[from], expected)
			break
		}
	}
	return c.concur(ctx, op, err)
}

// deliver sends out[r] to each rank r, and returns what each rank sent here.
func deliver[T any](ctx context.Context, c *Comm, out [][]T) ([][]T, error) {
	outCounts, inCounts := make([]int, c.Size()), make([]int, c.Size())
	for rank, list := range out {
		outCounts[rank] = len(list)
	}
	if err := Alltoall(ctx, c, inCounts, outCounts); err != nil {
		return nil, err
	}
	total := 0
	for _, n := range inCounts {
		total += n
	}
	all := make([]T, total)
	if err := Alltoallv(ctx, c, all, slices.Concat(out...), inCounts, outCounts); err != nil {
		return nil, err
	}
	in := make([][]T, c.Size())
	for rank, n := range inCounts {
		in[rank], all = all[:n], all[n:]
	}
	return in, nil
}
