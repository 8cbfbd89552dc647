//go:build cgo

package binding

// #include "gompi.h"
import "C"

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

func (comm *Comm) distributedGraph() *topology {
	return comm.topologyOf("MPI_DIST_GRAPH", "distributed graph")
}

func isWeighted(weights Array) bool { return weights.first.at != C.GOMPI_UNWEIGHTED }

// readNonNegative returns the first n entries of an array of weights or degrees.
func readNonNegative(n int, array Array) []int {
	array.checkLength(n)
	values := array.read(n)
	for i, value := range values {
		if value < 0 {
			raise(errArg, "%s[%d] is %d; it must not be negative", array.name, i, value)
		}
	}
	return values
}

// readWeights returns nil for MPI_UNWEIGHTED.
func readWeights(n int, weights Array) []int {
	if !isWeighted(weights) {
		return nil
	}
	return readNonNegative(n, weights)
}

// readPeers returns n ranks, or MPI_PROC_NULL, as core knows them.
func (comm *Comm) readPeers(n int, array Array) []int {
	array.checkLength(n)
	ranks := array.read(n)
	for i, rank := range ranks {
		ranks[i] = comm.peer("one of "+array.name, rank)
	}
	return ranks
}

// DistGraphCreateAdjacent is MPI_Dist_graph_create_adjacent. It never reorders ranks.
func (c *Call) DistGraphCreateAdjacent(comm *Comm, in int, sourceArray, sourceWeights Array,
	out int, destinationArray, destinationWeights Array, hints Handle, _ bool, handle Ref,
) {
	handle.setHandle(comms.null)
	comm.checkIntra()
	checkHints(hints)
	sources, destinations := comm.readPeers(in, sourceArray), comm.readPeers(out, destinationArray)
	t := &topology{
		kind: "MPI_DIST_GRAPH", weighted: isWeighted(sourceWeights) || isWeighted(destinationWeights),
		sourceWeights: readWeights(in, sourceWeights), destinationWeights: readWeights(out, destinationWeights),
	}
	c.deriveTopology(handle, t, func() (*core.Graph, error) {
		return comm.core.NewGraphAsListed(forever, c.name, sources, destinations)
	})
	t.oneWay = t.neighbors.Unpaired()
}

// DistGraphCreate is MPI_Dist_graph_create. It never reorders ranks.
func (c *Call) DistGraphCreate(comm *Comm, n int, sources, degrees, destinations, weightArray Array, hints Handle, _ bool, handle Ref) {
	handle.setHandle(comms.null)
	comm.checkIntra()
	checkHints(hints)
	var edges [][2]int
	for i, degree := range readNonNegative(n, degrees) {
		from := sources.at(i).get()
		comm.checkRank(errRank, "one of sources", from)
		for range degree {
			to := destinations.at(len(edges)).get()
			comm.checkRank(errRank, "one of destinations", to)
			edges = append(edges, [2]int{from, to})
		}
	}
	weights := readWeights(len(edges), weightArray)
	t := &topology{kind: "MPI_DIST_GRAPH", weighted: isWeighted(weightArray)}
	c.deriveTopology(handle, t, func() (*core.Graph, error) {
		return comm.core.NewGraphFromEdges(forever, c.name, edges, weights, "", nil)
	})
	if t.weighted {
		t.sourceWeights, t.destinationWeights = t.neighbors.Weights()
	}
}

// DistGraphNeighborsCount is MPI_Dist_graph_neighbors_count.
func (c *Call) DistGraphNeighborsCount(comm *Comm, in, out, weighted Ref) {
	t := comm.distributedGraph()
	in.set(len(t.neighbors.Sources()))
	out.set(len(t.neighbors.Destinations()))
	weighted.setBool(t.weighted)
}

// DistGraphNeighbors is MPI_Dist_graph_neighbors.
func (c *Call) DistGraphNeighbors(comm *Comm, maxIn int, sources, sourceWeights Array, maxOut int, destinations, destinationWeights Array) {
	t := comm.distributedGraph()
	writeEnds(maxIn, sources, sourceWeights, t.neighbors.Sources(), t.sourceWeights)
	writeEnds(maxOut, destinations, destinationWeights, t.neighbors.Destinations(), t.destinationWeights)
}

func writeEnds(room int, rankArray, weightArray Array, peers, weights []int) {
	ranks := make([]int, len(peers))
	for i, peer := range peers {
		ranks[i] = rankOrNull(peer)
	}
	rankArray.writeUpTo(room, ranks)
	if isWeighted(weightArray) {
		weightArray.writeUpTo(room, weights)
	}
}
