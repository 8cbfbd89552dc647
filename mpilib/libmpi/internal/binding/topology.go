//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A topology is a grid or a graph. It never changes, and duplicates of a communicator share it.
type topology struct {
	kind      string      // the constant that MPI_Topo_test gives
	neighbors *core.Graph // of this rank

	grid *core.Cart // of MPI_CART

	adjacency [][]int // of MPI_GRAPH: every rank's neighbours
	oneWay    error   // why a graph has no neighbour collectives, or nil

	weighted                          bool // of MPI_DIST_GRAPH
	sourceWeights, destinationWeights []int
}

// topologyOf returns comm's topology, which must be of a kind that messages call noun.
func (comm *Comm) topologyOf(kind, noun string) *topology {
	if comm.topology == nil || comm.topology.kind != kind {
		raise(errTopology, "the communicator has no %s topology", noun)
	}
	return comm.topology
}

// deriveTopology gives the program the communicator of the graph that build returns, or MPI_COMM_NULL if that is nil.
func (c *Call) deriveTopology(handle Ref, t *topology, build func() (*core.Graph, error)) {
	var err error
	c.beginCollective()
	unlocked(func() { t.neighbors, err = build() })
	if t.neighbors == nil {
		c.derive(handle, nil, err)
		return
	}
	c.derive(handle, t.neighbors.Comm(), nil).topology = t
}

// rankAmongFirst returns this rank's place in a topology of n ranks, or MPI_UNDEFINED.
func (comm *Comm) rankAmongFirst(n int) int {
	if comm.core.Rank() >= n {
		return abi.undefined
	}
	return comm.core.Rank()
}

// rankOrNull returns a rank of core's as the program knows it.
func rankOrNull(rank int) int {
	if rank == core.NoRank {
		return abi.procNull
	}
	return rank
}

// TopoTest is MPI_Topo_test.
func (c *Call) TopoTest(comm *Comm, kind Ref) {
	if comm.topology == nil {
		kind.set(abi.undefined)
		return
	}
	kind.set(constant(comm.topology.kind))
}
