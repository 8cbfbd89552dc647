package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// NeighborAllgather sends src to each of g's destinations, and fills dst with
// one block for each of its sources, in order. The block of a source that is
// [NoRank] is left as it was.
//
// Every rank of the graph must call the neighbour collectives in the same
// order, but each waits only for its neighbours. One that fails on a rank before
// it starts revokes the graph's communicator, as does cancelling one.
func NeighborAllgather[T any](ctx context.Context, g *Graph, dst, src []T) error {
	in, err := cutEvenly("dst", dst, len(g.core().Sources()))
	return neighborExchange(ctx, g, "NeighborAllgather", core.NeighborAllgather, dst, src, in, slices.Repeat([]Buffer{Slice(src)}, len(g.core().Destinations())), err)
}

// NeighborAllgatherv is [NeighborAllgather] with counts[i] elements from source i.
func NeighborAllgatherv[T any](ctx context.Context, g *Graph, dst, src []T, counts []int) error {
	in, err := cutByCounts("dst", "counts", dst, counts, len(g.core().Sources()))
	return neighborExchange(ctx, g, "NeighborAllgatherv", core.NeighborAllgather, dst, src, in, slices.Repeat([]Buffer{Slice(src)}, len(g.core().Destinations())), err)
}

// NeighborAlltoall cuts src into one equal block for each of g's destinations
// and dst into one for each of its sources, and exchanges them.
func NeighborAlltoall[T any](ctx context.Context, g *Graph, dst, src []T) error {
	in, inErr := cutEvenly("dst", dst, len(g.core().Sources()))
	out, outErr := cutEvenly("src", src, len(g.core().Destinations()))
	return neighborExchange(ctx, g, "NeighborAlltoall", core.NeighborAlltoall, dst, src, in, out, cmp.Or(inErr, outErr))
}

// NeighborAlltoallv is [NeighborAlltoall] with dstCounts[i] elements from source
// i and srcCounts[i] elements for destination i.
func NeighborAlltoallv[T any](ctx context.Context, g *Graph, dst, src []T, dstCounts, srcCounts []int) error {
	in, inErr := cutByCounts("dst", "dstCounts", dst, dstCounts, len(g.core().Sources()))
	out, outErr := cutByCounts("src", "srcCounts", src, srcCounts, len(g.core().Destinations()))
	return neighborExchange(ctx, g, "NeighborAlltoallv", core.NeighborAlltoall, dst, src, in, out, cmp.Or(inErr, outErr))
}

// NewNeighborPlan returns a plan that receives dst[i] from g's source i and
// sends src[i] to its destination i. It is the nonblocking and persistent form
// of every neighbour collective, and the one that takes layouts.
//
// Every rank of the graph must make its plans in the same order. They may then
// run in any order, or at once. Mistakes surface when the plan runs. A run that
// fails before it starts revokes the graph's communicator.
func NewNeighborPlan(g *Graph, dst, src []Buffer, opts ...PlanOption) *Plan {
	return g.exchangePlan("NeighborPlan", core.NeighborAlltoall, true, dst, src, nil)
}

func (g *Graph) exchangePlan(op string, pattern core.Pattern, persistent bool, dst, src []Buffer, mistake error) *Plan {
	p := (*Plan)(g.core().NewPlan(op, pattern, persistent))
	if err := cmp.Or(mistake, g.checkBuffers(dst, src)); err != nil {
		p.fail(err)
		return p
	}
	g.core().AddExchange(p.core(),
		func(i int) datatype.Buffer { return dst[i].data },
		func(i int) datatype.Buffer { return src[i].data })
	return p
}

func (g *Graph) checkBuffers(dst, src []Buffer) (err error) {
	if sources := len(g.core().Sources()); len(dst) != sources {
		return invalid("dst has %d buffers, but this rank has %d sources", len(dst), sources)
	}
	if destinations := len(g.core().Destinations()); len(src) != destinations {
		return invalid("src has %d buffers, but this rank has %d destinations", len(src), destinations)
	}
	for _, b := range dst {
		err = cmp.Or(err, b.asDestination().err)
	}
	for _, b := range src {
		err = cmp.Or(err, b.err)
	}
	return err
}

// neighborExchange runs a blocking neighbour collective, for which dst has been cut into in and src into out.
func neighborExchange[T any](ctx context.Context, g *Graph, op string, pattern core.Pattern, dst, src []T, in, out []Buffer, mistake error) error {
	if mistake == nil && datatype.Overlap(datatype.BytesOf(dst), datatype.BytesOf(src)) {
		mistake = invalid("dst and src overlap")
	}
	p := g.exchangePlan(op, pattern, false, in, out, mistake)
	p.core().AssumeApart()
	return p.runOnce(ctx)
}

func cutEvenly[T any](name string, s []T, neighbors int) ([]Buffer, error) {
	if neighbors == 0 {
		return nil, nil
	}
	if len(s)%neighbors != 0 {
		return nil, invalid("%s has %d elements, which do not divide among %d neighbours", name, len(s), neighbors)
	}
	return cutByCounts(name, "", s, slices.Repeat([]int{len(s) / neighbors}, neighbors), neighbors)
}

func cutByCounts[T any](name, countsName string, s []T, counts []int, neighbors int) ([]Buffer, error) {
	if len(counts) != neighbors {
		return nil, invalid("%s has %d entries, but this rank has %d such neighbours", countsName, len(counts), neighbors)
	}
	blocks, rest := make([]Buffer, neighbors), s
	for i, n := range counts {
		if n < 0 || n > len(rest) {
			return nil, invalid("%s[%d] is %d, but %s has %d elements left", countsName, i, n, name, len(rest))
		}
		blocks[i], rest = Slice(rest[:n]), rest[n:]
	}
	if len(rest) > 0 {
		return nil, invalid("%s add up to %d, but %s has %d elements", countsName, len(s)-len(rest), name, len(s))
	}
	return blocks, nil
}
