//go:build cgo

package binding

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// degrees returns how many blocks this rank receives and sends in a neighbour collective.
func (comm *Comm) degrees() (in, out int) {
	t := comm.topology
	if t == nil {
		raise(errTopology, "the communicator has no topology")
	}
	if t.oneWay != nil {
		raise(errTopology, "a neighbour collective needs a symmetric graph, but %v", t.oneWay)
	}
	return len(t.neighbors.Sources()), len(t.neighbors.Destinations())
}

// adjacentBlocks returns n blocks of count elements, one after another.
func adjacentBlocks(n int, base Address, count int, h Handle) []datatype.Buffer {
	blocks := make([]datatype.Buffer, n)
	for i := range blocks {
		blocks[i] = bufferOf(base, count, h)
		if count > 0 {
			base = base.plus(product(count, datatypes.get(h).extent()))
		}
	}
	return blocks
}

// repeatedBlock returns the same block n times.
func repeatedBlock(n int, base Address, count int, h Handle) []datatype.Buffer {
	return slices.Repeat(adjacentBlocks(min(n, 1), base, count, h), n)
}

func (c *Call) exchangeWithNeighbors(kind signature.Kind, in, out []datatype.Buffer) {
	k := newCollective(kind)
	k.Transfers = c.comm.topology.neighbors.Transfers(in, out)
	c.perform(k)
}

// NeighborAllgather is MPI_Neighbor_allgather.
func (c *Call) NeighborAllgather(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle, comm *Comm) {
	in, out := comm.degrees()
	c.exchangeWithNeighbors(signature.NeighborAllgather,
		adjacentBlocks(in, recvBuf, recvCount, recvType), repeatedBlock(out, sendBuf, sendCount, sendType))
}

// NeighborAllgatherv is MPI_Neighbor_allgatherv.
func (c *Call) NeighborAllgatherv(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, counts, displs Array, recvType Handle, comm *Comm) {
	in, out := comm.degrees()
	c.exchangeWithNeighbors(signature.NeighborAllgather,
		unevenBlocks(in, recvBuf, counts, displs, recvType), repeatedBlock(out, sendBuf, sendCount, sendType))
}

// NeighborAlltoall is MPI_Neighbor_alltoall.
func (c *Call) NeighborAlltoall(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle, comm *Comm) {
	in, out := comm.degrees()
	c.exchangeWithNeighbors(signature.NeighborAlltoall,
		adjacentBlocks(in, recvBuf, recvCount, recvType), adjacentBlocks(out, sendBuf, sendCount, sendType))
}

// NeighborAlltoallv is MPI_Neighbor_alltoallv.
func (c *Call) NeighborAlltoallv(sendBuf Address, sendCounts, sendDispls Array, sendType Handle,
	recvBuf Address, recvCounts, recvDispls Array, recvType Handle, comm *Comm,
) {
	in, out := comm.degrees()
	c.exchangeWithNeighbors(signature.NeighborAlltoall,
		unevenBlocks(in, recvBuf, recvCounts, recvDispls, recvType), unevenBlocks(out, sendBuf, sendCounts, sendDispls, sendType))
}

// NeighborAlltoallw is MPI_Neighbor_alltoallw.
func (c *Call) NeighborAlltoallw(sendBuf Address, sendCounts, sendDispls, sendTypes Array,
	recvBuf Address, recvCounts, recvDispls, recvTypes Array, comm *Comm,
) {
	in, out := comm.degrees()
	c.exchangeWithNeighbors(signature.NeighborAlltoall,
		typedBlocks(in, recvBuf, recvCounts, recvDispls, recvTypes), typedBlocks(out, sendBuf, sendCounts, sendDispls, sendTypes))
}
