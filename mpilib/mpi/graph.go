package mpi

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A Graph is a communicator in which each rank knows whom it receives from and
// whom it sends to, for the neighbour collectives. No rank holds the whole
// graph. An edge may join a rank to itself, and may be repeated: the first
// copy in one rank's destinations is the first copy in the other's sources.
type Graph core.Graph

func (g *Graph) core() *core.Graph { return (*core.Graph)(g) }

// NewGraph returns the graph in which this rank receives from sources and
// sends to destinations, in those orders. Both ends must list each edge, or
// every rank gets [ErrMismatch]. Entries may be [NoRank].
//
// It is collective over c.
func NewGraph(ctx context.Context, c *Comm, sources, destinations []int, opts ...CommOption) (*Graph, error) {
	const op = "NewGraph"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	mistake := cmp.Or(c.checkNeighbors("sources", sources), c.checkNeighbors("destinations", destinations))
	g, err := c.core().NewGraph(ctx, op, slices.Clone(sources), slices.Clone(destinations), nameOf(opts), mistake)
	return (*Graph)(g), c.callError(op, err)
}

// NewGraphFromEdges is like [NewGraph], but any rank may contribute any edge,
// as {from, to}, and only one need do so. Each rank's sources and destinations
// come out in increasing order.
func NewGraphFromEdges(ctx context.Context, c *Comm, edges [][2]int, opts ...CommOption) (*Graph, error) {
	const op = "NewGraphFromEdges"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	g, err := c.core().NewGraphFromEdges(ctx, op, edges, nil, nameOf(opts), c.checkEdges(edges))
	return (*Graph)(g), c.callError(op, err)
}

func (c *Comm) checkEdges(edges [][2]int) error {
	for i, edge := range edges {
		if min(edge[0], edge[1]) < 0 || max(edge[0], edge[1]) >= c.Size() {
			return invalid("edges[%d] is %v, but the communicator has ranks 0 to %d", i, edge, c.Size()-1)
		}
	}
	return nil
}

// Comm returns the graph's communicator.
func (g *Graph) Comm() *Comm { return (*Comm)(g.core().Comm()) }

// Sources returns the ranks that this rank receives from.
func (g *Graph) Sources() []int { return slices.Clone(g.core().Sources()) }

// Destinations returns the ranks that this rank sends to.
func (g *Graph) Destinations() []int { return slices.Clone(g.core().Destinations()) }

// Close closes the graph's communicator.
func (g *Graph) Close(ctx context.Context) error { return g.Comm().Close(ctx) }

func (c *Comm) checkNeighbors(name string, ranks []int) error {
	for i, rank := range ranks {
		if rank != NoRank && (rank < 0 || rank >= c.Size()) {
			return invalid("%s[%d] is %d, but the communicator has ranks 0 to %d", name, i, rank, c.Size()-1)
		}
	}
	return nil
}
