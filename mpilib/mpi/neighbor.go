package mpi

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// NeighborAllgather sends src to each of g's destinations, and fills dst with
// one block for each of its sources, in order. The block of a source that is
// [NoRank] is left as it was.
//
// Every rank of the graph must call the neighbour collectives in the same
// order, but each waits only for its neighbours.
func NeighborAllgather[T any](ctx context.Context, g *Graph, dst, src []T) error {
	in, err := cutEvenly("dst", dst, len(g.sources))
	return neighborExchange(ctx, g, "NeighborAllgather", dst, src, in, slices.Repeat([]Buffer{Slice(src)}, len(g.destinations)), err)
}

// NeighborAllgatherv is [NeighborAllgather] with counts[i] elements from source i.
func NeighborAllgatherv[T any](ctx context.Context, g *Graph, dst, src []T, counts []int) error {
	in, err := cutByCounts("dst", "counts", dst, counts, len(g.sources))
	return neighborExchange(ctx, g, "NeighborAllgatherv", dst, src, in, slices.Repeat([]Buffer{Slice(src)}, len(g.destinations)), err)
}

// NeighborAlltoall cuts src into one equal block for each of g's destinations
// and dst into one for each of its sources, and exchanges them.
func NeighborAlltoall[T any](ctx context.Context, g *Graph, dst, src []T) error {
	in, inErr := cutEvenly("dst", dst, len(g.sources))
	out, outErr := cutEvenly("src", src, len(g.destinations))
	return neighborExchange(ctx, g, "NeighborAlltoall", dst, src, in, out, cmp.Or(inErr, outErr))
}

// NeighborAlltoallv is [NeighborAlltoall] with dstCounts[i] elements from source
// i and srcCounts[i] elements for destination i.
func NeighborAlltoallv[T any](ctx context.Context, g *Graph, dst, src []T, dstCounts, srcCounts []int) error {
	in, inErr := cutByCounts("dst", "dstCounts", dst, dstCounts, len(g.sources))
	out, outErr := cutByCounts("src", "srcCounts", src, srcCounts, len(g.destinations))
	return neighborExchange(ctx, g, "NeighborAlltoallv", dst, src, in, out, cmp.Or(inErr, outErr))
}

// NewNeighborPlan returns a plan that receives dst[i] from g's source i and
// sends src[i] to its destination i. It is the nonblocking and persistent form
// of every neighbour collective, and the one that takes layouts.
//
// Every rank of the graph must make its plans in the same order. They may then
// run in any order, or at once. Mistakes surface when the plan runs.
func NewNeighborPlan(g *Graph, dst, src []Buffer, opts ...PlanOption) *Plan {
	return g.exchangePlan("NeighborPlan", g.nextTag(), dst, src, opts)
}

// blockingTag is shared by the blocking calls, which every rank makes in one order.
const blockingTag = 0

// nextTag gives a plan a tag of its own, the same on every rank.
func (g *Graph) nextTag() int { return int(g.plans.Add(1)%math.MaxInt32) + 1 }

func (g *Graph) exchangePlan(op string, tag int, dst, src []Buffer, opts []PlanOption) *Plan {
	p := g.c.NewPlan(opts...)
	p.op = op
	switch {
	case len(dst) != len(g.sources):
		p.fail(invalid("dst has %d buffers, but this rank has %d sources", len(dst), len(g.sources)))
	case len(src) != len(g.destinations):
		p.fail(invalid("src has %d buffers, but this rank has %d destinations", len(src), len(g.destinations)))
	default:
		for i := range dst {
			if g.opposed {
				i ^= 1 // messages match in order, and what goes down first arrives from above
			}
			p.recv(engine.Service, dst[i], g.sources[i], tag)
		}
		for i, to := range g.destinations {
			p.send(engine.Service, src[i], to, tag)
		}
	}
	return p
}

func neighborExchange[T any](ctx context.Context, g *Graph, op string, dst, src []T, in, out []Buffer, err error) error {
	if err == nil && overlap(engine.BytesOf(dst), engine.BytesOf(src)) {
		err = invalid("dst and src overlap")
	}
	if err != nil {
		return g.c.opError(op, NoRank, AnyTag, err)
	}
	return runOnce(ctx, g.exchangePlan(op, blockingTag, in, out, nil))
}

func runOnce(ctx context.Context, p *Plan) error {
	err := p.Run(ctx)
	return cmp.Or(err, p.Close())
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
