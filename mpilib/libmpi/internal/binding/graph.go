//go:build cgo

package binding

import (
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

func (comm *Comm) adjacency() [][]int { return comm.topologyOf("MPI_GRAPH", "graph").adjacency }

// readAdjacency returns each node's neighbours, in a graph that fits in comm.
func (comm *Comm) readAdjacency(nodes int, index, edgeArray Array) [][]int {
	comm.checkIntra()
	if nodes < 0 || nodes > comm.core.Size() {
		raise(errArg, "nnodes is %d; it must be from 0 to the communicator's %d ranks", nodes, comm.core.Size())
	}
	adjacency, start := make([][]int, nodes), 0
	for node, end := range index.read(nodes) {
		if end < start {
			raise(errArg, "index[%d] is %d; as a running total, it must be at least %d", node, end, start)
		}
		for ; start < end; start++ {
			neighbor := edgeArray.at(start).get()
			if neighbor < 0 || neighbor >= nodes {
				raise(errArg, "edges[%d] is %d, but the graph has nodes 0 to %d", start, neighbor, nodes-1)
			}
			adjacency[node] = append(adjacency[node], neighbor)
		}
	}
	return adjacency
}

// oneWayEdge describes an edge of a node's that its two ends list unequally often, or returns nil.
func oneWayEdge(adjacency [][]int, node int) error {
	surplus := make([]int, len(adjacency))
	for from, list := range adjacency {
		for _, to := range list {
			if from == node {
				surplus[to]++
			}
			if to == node {
				surplus[from]--
			}
		}
	}
	other := slices.IndexFunc(surplus, func(n int) bool { return n != 0 })
	if other < 0 {
		return nil
	}
	return fmt.Errorf("ranks %d and %d do not list each other equally often", node, other)
}

// GraphCreate is MPI_Graph_create. It never reorders ranks.
func (c *Call) GraphCreate(comm *Comm, nodes int, index, edges Array, _ bool, handle Ref) {
	handle.setHandle(comms.null)
	t := &topology{kind: "MPI_GRAPH", adjacency: comm.readAdjacency(nodes, index, edges)}
	t.oneWay = oneWayEdge(t.adjacency, comm.core.Rank())
	c.deriveTopology(handle, t, func() (*core.Graph, error) { return comm.core.NewWholeGraph(forever, c.name, t.adjacency) })
}

// GraphMap is MPI_Graph_map.
func (c *Call) GraphMap(comm *Comm, nodes int, index, edges Array, rank Ref) {
	rank.set(comm.rankAmongFirst(len(comm.readAdjacency(nodes, index, edges))))
}

// GraphdimsGet is MPI_Graphdims_get.
func (c *Call) GraphdimsGet(comm *Comm, nodes, edges Ref) {
	nodes.set(len(comm.adjacency()))
	edges.set(len(slices.Concat(comm.adjacency()...)))
}

// GraphGet is MPI_Graph_get.
func (c *Call) GraphGet(comm *Comm, maxIndex, maxEdges int, indexArray, edgeArray Array) {
	var index, edges []int
	for _, list := range comm.adjacency() {
		edges = append(edges, list...)
		index = append(index, len(edges))
	}
	indexArray.writeUpTo(maxIndex, index)
	edgeArray.writeUpTo(maxEdges, edges)
}

func (comm *Comm) neighborsOf(rank int) []int {
	adjacency := comm.adjacency()
	comm.checkRank(errRank, "rank", rank)
	return adjacency[rank]
}

// GraphNeighborsCount is MPI_Graph_neighbors_count.
func (c *Call) GraphNeighborsCount(comm *Comm, rank int, count Ref) {
	count.set(len(comm.neighborsOf(rank)))
}

// GraphNeighbors is MPI_Graph_neighbors.
func (c *Call) GraphNeighbors(comm *Comm, rank, room int, neighbors Array) {
	neighbors.writeUpTo(room, comm.neighborsOf(rank))
}

// writeUpTo is write for an array that the program says has room entries.
func (a Array) writeUpTo(room int, values []int) {
	a.checkLength(room)
	a.write(values[:min(room, len(values))])
}

// checkLength refuses a negative length that is not one of MPI's counts.
func (a Array) checkLength(n int) {
	if n < 0 {
		raise(errArg, "%s is given %d entries; that must not be negative", a.name, n)
	}
}
