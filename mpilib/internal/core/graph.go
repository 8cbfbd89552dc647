package core

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A Graph is a communicator in which each rank knows whom it receives from and whom it sends to.
type Graph struct {
	c                                 *Comm
	sources, destinations             []int
	sourceWeights, destinationWeights []int // only of a graph that was made from edges
	opposed                           bool  // a grid: neighbours 2d and 2d+1 lie in opposite directions
	balanced                          bool  // every rank has found that both ends list each edge
	unpaired                          error
	plans                             atomic.Uint32 // how many persistent ones were made
}

// NewGraph returns the graph in which this rank has the given neighbours, which it
// keeps. Both ends must list each edge, or every rank gets ErrMismatch.
func (c *Comm) NewGraph(ctx context.Context, op string, sources, destinations []int, name string, mistake error) (*Graph, error) {
	return c.newGraph(ctx, op, name, mistake, func(g *Graph) error {
		g.sources, g.destinations = sources, destinations
		if err := g.findUnpairedEdge(ctx); err != nil || g.balanced {
			return err
		}
		return g.c.allOrNone(ctx, op, g.unpaired)
	})
}

// NewGraphAsListed is NewGraph that accepts an edge that only one end lists. [Graph.Unpaired] tells of it.
func (c *Comm) NewGraphAsListed(ctx context.Context, op string, sources, destinations []int) (*Graph, error) {
	return c.newGraph(ctx, op, "", nil, func(g *Graph) error {
		g.sources, g.destinations = sources, destinations
		return g.findUnpairedEdge(ctx)
	})
}

// Unpaired describes an edge into this rank that only one of its ends lists, or returns nil.
func (g *Graph) Unpaired() error { return g.unpaired }

// NewGraphFromEdges returns the graph of the edges, as {from, to}, that any rank contributes.
// weights has one for each of edges, or is nil.
func (c *Comm) NewGraphFromEdges(ctx context.Context, op string, edges [][2]int, weights []int, name string, mistake error) (*Graph, error) {
	return c.newGraph(ctx, op, name, mistake, func(g *Graph) error { return g.collectEdges(ctx, edges, weights) })
}

// NewWholeGraph arranges c's first len(neighbors) ranks in a graph that every rank gives in full, and returns nil to the others.
// A rank both receives from and sends to its neighbours, so an exchange needs each edge listed at both ends.
func (c *Comm) NewWholeGraph(ctx context.Context, op string, neighbors [][]int) (*Graph, error) {
	var hash uint64
	for _, list := range neighbors {
		hash = signature.Mix(hash, signature.HashInts(list))
	}
	if err := c.allOrNone(ctx, op, nil, uniform{"the graph", hash}); err != nil {
		return nil, err
	}
	first, err := c.firstRanks(ctx, op, len(neighbors), "")
	if first == nil {
		return nil, err
	}
	return &Graph{c: first, sources: neighbors[c.Rank()], destinations: neighbors[c.Rank()]}, nil
}

func (c *Comm) newGraph(ctx context.Context, op, name string, mistake error, build func(*Graph) error) (*Graph, error) {
	g := new(Graph)
	err := c.onDup(ctx, op, name, mistake, func(dup *Comm) error {
		g.c = dup
		if err := dup.allOrNone(ctx, op, mistake); err != nil {
			return err
		}
		return build(g)
	})
	if err != nil {
		return nil, err
	}
	g.c.profile = c.profile // from here on it carries the program's calls
	return g, nil
}

func (g *Graph) collectEdges(ctx context.Context, edges [][2]int, weights []int) error {
	type end struct {
		neighbor, weight int32
		outgoing         bool
	}
	ends := make([][]end, g.c.Size())
	for i, edge := range edges {
		from, to, weight := edge[0], edge[1], int32(0)
		if weights != nil {
			weight = int32(weights[i])
		}
		ends[from] = append(ends[from], end{int32(to), weight, true})
		ends[to] = append(ends[to], end{int32(from), weight, false})
	}
	lists, err := alltoallLists(ctx, g.c, ends)
	mine := slices.Concat(lists...)
	// A stable order is the same at both ends of a repeated edge.
	slices.SortStableFunc(mine, func(a, b end) int { return cmp.Compare(a.neighbor, b.neighbor) })
	for _, e := range mine {
		if e.outgoing {
			g.destinations = append(g.destinations, int(e.neighbor))
			g.destinationWeights = append(g.destinationWeights, int(e.weight))
		} else {
			g.sources = append(g.sources, int(e.neighbor))
			g.sourceWeights = append(g.sourceWeights, int(e.weight))
		}
	}
	return err
}

// findUnpairedEdge adds a hash for each end that sends and subtracts one for
// each that receives. Only if they do not cancel out does it pay for the
// all-to-all exchange that finds the edge.
func (g *Graph) findUnpairedEdge(ctx context.Context) error {
	c, balance := g.c, []uint64{0}
	for _, to := range g.destinations {
		if to != NoRank {
			balance[0] += hashOf([]int{c.Rank(), to})
		}
	}
	for _, from := range g.sources {
		if from != NoRank {
			balance[0] -= hashOf([]int{from, c.Rank()})
		}
	}
	if err := allreduce(ctx, c, balance, reduce.Sum); err != nil {
		return err
	}
	g.balanced = balance[0] == 0
	if g.balanced {
		return nil
	}

	incoming, err := alltoall(ctx, c, g.tally(g.destinations))
	if err != nil {
		return err
	}
	for from, expected := range g.tally(g.sources) {
		if incoming[from] != expected {
			g.unpaired = mpierr.Errorf(mpierr.ErrMismatch,
				"the destinations of rank %d list rank %d %d times, but the sources of rank %[2]d list rank %[1]d %[4]d times",
				from, c.Rank(), incoming[from], expected)
			break
		}
	}
	return nil
}

// tally returns how often each rank is listed.
func (g *Graph) tally(ranks []int) []int {
	counts := make([]int, g.c.Size())
	for _, rank := range ranks {
		if rank != NoRank {
			counts[rank]++
		}
	}
	return counts
}

// Comm returns the graph's communicator.
func (g *Graph) Comm() *Comm { return g.c }

// Sources returns the ranks that this rank receives from. The caller must not change the list.
func (g *Graph) Sources() []int { return g.sources }

// Destinations returns the ranks that this rank sends to. The caller must not change the list.
func (g *Graph) Destinations() []int { return g.destinations }

// Weights returns those of the sources and of the destinations, in a graph that was made from edges.
func (g *Graph) Weights() (sources, destinations []int) { return g.sourceWeights, g.destinationWeights }

// A Pattern is a family of neighbour collectives, whose members match each other.
type Pattern uint8

// The patterns. The values travel between ranks.
const (
	NeighborAllgather Pattern = iota + 1
	NeighborAlltoall
	HaloExchange
)

func (p Pattern) String() string {
	switch p {
	case NeighborAllgather:
		return "an allgather"
	case NeighborAlltoall:
		return "an all-to-all"
	case HaloExchange:
		return "a halo exchange"
	}
	return "another exchange"
}

// NewPlan returns an empty plan for a neighbour collective. A persistent one has a tag
// of its own, the same on every rank. The others share one, so they must run in one order.
func (g *Graph) NewPlan(op string, pattern Pattern, persistent bool) *Plan {
	p := g.c.newCollectivePlan(op)
	p.pattern = pattern
	if persistent {
		p.tag = int(g.plans.Add(1)%math.MaxInt32) + 1
	}
	return p
}

// AddExchange adds to p, a plan of g's, a receive from each source and a send to each destination.
func (g *Graph) AddExchange(p *Plan, dst, src func(index int) datatype.Buffer) {
	for n := range g.sources {
		i := g.nthReceived(n)
		p.CollectiveRecv(dst(i), g.sources[i])
	}
	for i, to := range g.destinations {
		p.CollectiveSend(src(i), to)
	}
}

// Transfers returns the exchange of [Graph.AddExchange] for a collective, on g's communicator or a duplicate.
func (g *Graph) Transfers(dst, src []datatype.Buffer) *coll.Transfers {
	t := new(coll.Transfers)
	for n := range g.sources {
		i := g.nthReceived(n)
		t.Receive(dst[i], g.sources[i])
	}
	for i, to := range g.destinations {
		t.Send(src[i], to)
	}
	return t
}

// nthReceived returns the index of the source whose receive is posted in place n.
func (g *Graph) nthReceived(n int) int {
	if g.opposed {
		return n ^ 1 // messages match in order, and what goes down first arrives from above
	}
	return n
}
