//go:build cgo

package binding

import (
	"math"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// unevenBlocks returns n blocks, each at a displacement in extents.
func unevenBlocks(n int, base Address, counts, displs Array, h Handle) []datatype.Buffer {
	extent := 0
	if h != datatypes.null {
		extent = datatypes.get(h).extent()
	}
	return blocksAt(n, base, counts, displs, extent, func(int) Handle { return h })
}

// typedBlocks returns n blocks, each of its own datatype and at a displacement in bytes.
func typedBlocks(n int, base Address, counts, displs, types Array) []datatype.Buffer {
	return blocksAt(n, base, counts, displs, 1, func(rank int) Handle { return types.at(rank).handle() })
}

func blocksAt(n int, base Address, counts, displs Array, unit int, typeOf func(rank int) Handle) []datatype.Buffer {
	checkNotInPlace(base)
	blocks := make([]datatype.Buffer, n)
	for rank := range blocks {
		count := counts.at(rank).get()
		checkCount(count)
		if count > 0 {
			start := base.plus(product(displs.at(rank).get(), unit))
			blocks[rank] = committedType(typeOf(rank)).givenBuffer(start, count)
		}
	}
	return blocks
}

// hullOf returns the memory from the first byte of any block to the last.
func hullOf(blocks []datatype.Buffer) []byte {
	start, end := Address(math.MaxUint), Address(0)
	for _, b := range blocks {
		if len(b.Bytes) > 0 {
			start, end = min(start, addressOf(b.Bytes)), max(end, addressOf(b.Bytes).plus(len(b.Bytes)))
		}
	}
	start = min(start, end)
	return start.bytes(int(end - start))
}

// peerBlocks are the blocks of consecutive ranks, as a message would name them.
type peerBlocks struct {
	first  int
	blocks []datatype.Buffer
}

func oneBlock(rank int, b datatype.Buffer) peerBlocks { return peerBlocks{rank, []datatype.Buffer{b}} }

func (p peerBlocks) byRank(comm *Comm) coll.ByRank {
	first := p.first
	if comm.core.Rank() < comm.core.Boundary() {
		first += comm.core.Boundary()
	}
	return func(rank int) *datatype.Buffer {
		if rank < first || rank >= first+len(p.blocks) {
			return nil
		}
		return &p.blocks[rank-first]
	}
}

// performDirect performs k by sending each block straight to its rank. It copies only those that the call may overwrite.
func (c *Call) performDirect(k *collective, in, out peerBlocks) {
	written := hullOf(in.blocks)
	for i, b := range out.blocks {
		if datatype.Overlap(b.Bytes, written) {
			input := k.newCopy(b)
			out.blocks[i] = datatype.Buffer{Bytes: input.packed, Type: b.Type}
			k.inputs = append(k.inputs, input)
		}
	}
	k.dstOf, k.srcOf = in.byRank(c.comm), out.byRank(c.comm)
	if own := k.srcOf(c.comm.core.Rank()); own != nil {
		k.checkOwnBlock(own.Size(), k.dstOf(c.comm.core.Rank()).Size())
	}
	c.perform(k)
}

// ownBlock returns this rank's side of a Gatherv or a Scatterv. A root's block that is in place is taken out of all.
func (r role) ownBlock(all peerBlocks, buf Address, count int, h Handle, root int) peerBlocks {
	switch {
	case !r.hasBlock:
		return peerBlocks{}
	case r.isRoot && buf == abi.inPlace:
		all.blocks[root] = datatype.Buffer{}
		return oneBlock(root, datatype.Buffer{})
	}
	return oneBlock(root, bufferOf(buf, count, h))
}

// Gatherv is MPI_Gatherv.
func (c *Call) Gatherv(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, counts, displs Array, recvType Handle, root int, comm *Comm) {
	k := newCollective(signature.Gatherv)
	role := k.setRoot(comm, root)
	var all peerBlocks
	if role.isRoot {
		all.blocks = unevenBlocks(comm.core.RemoteSize(), recvBuf, counts, displs, recvType)
	}
	c.performDirect(k, all, role.ownBlock(all, sendBuf, sendCount, sendType, root))
}

// Scatterv is MPI_Scatterv.
func (c *Call) Scatterv(sendBuf Address, counts, displs Array, sendType Handle, recvBuf Address, recvCount int, recvType Handle, root int, comm *Comm) {
	k := newCollective(signature.Scatterv)
	role := k.setRoot(comm, root)
	var all peerBlocks
	if role.isRoot {
		all.blocks = unevenBlocks(comm.core.RemoteSize(), sendBuf, counts, displs, sendType)
	}
	c.performDirect(k, role.ownBlock(all, recvBuf, recvCount, recvType, root), all)
}

// Alltoallv is MPI_Alltoallv.
func (c *Call) Alltoallv(sendBuf Address, sendCounts, sendDispls Array, sendType Handle,
	recvBuf Address, recvCounts, recvDispls Array, recvType Handle, comm *Comm,
) {
	var out []datatype.Buffer
	if !comm.isInPlace(sendBuf) {
		out = unevenBlocks(comm.core.RemoteSize(), sendBuf, sendCounts, sendDispls, sendType)
	}
	c.exchangeBlocks(unevenBlocks(comm.core.RemoteSize(), recvBuf, recvCounts, recvDispls, recvType), out)
}

// Alltoallw is MPI_Alltoallw.
func (c *Call) Alltoallw(sendBuf Address, sendCounts, sendDispls, sendTypes Array,
	recvBuf Address, recvCounts, recvDispls, recvTypes Array, comm *Comm,
) {
	var out []datatype.Buffer
	if !comm.isInPlace(sendBuf) {
		out = typedBlocks(comm.core.RemoteSize(), sendBuf, sendCounts, sendDispls, sendTypes)
	}
	c.exchangeBlocks(typedBlocks(comm.core.RemoteSize(), recvBuf, recvCounts, recvDispls, recvTypes), out)
}

// exchangeBlocks works in place if out is nil.
func (c *Call) exchangeBlocks(in, out []datatype.Buffer) {
	if out == nil {
		out = slices.Clone(in)
	}
	k := newCollective(signature.Alltoallv)
	c.performDirect(k, peerBlocks{blocks: in}, peerBlocks{blocks: out})
}

// Allgatherv is MPI_Allgatherv.
func (c *Call) Allgatherv(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, counts, displs Array, recvType Handle, comm *Comm) {
	k, rank := newCollective(signature.Allgatherv), comm.core.Rank()
	blocks := unevenBlocks(comm.core.RemoteSize(), recvBuf, counts, displs, recvType)
	k.writeBlocks(blocks)
	k.InPlace = comm.isInPlace(sendBuf)
	if k.InPlace {
		k.Src, k.SrcType = k.Dst[k.DstDispls[rank]:][:k.DstCounts[rank]], k.DstType
		if k.results != nil {
			k.inputs = append(k.inputs, k.results[rank])
		}
	} else {
		k.readFrom(bufferOf(sendBuf, sendCount, sendType))
	}
	if !comm.isInter() {
		k.checkOwnBlock(len(k.Src), k.DstCounts[rank])
	}
	k.Detail = signature.HashInts(k.DstCounts)
	c.perform(k)
}

// writeBlocks is writeTo for a block from each rank, and sets the total length. If one is not contiguous, all are copies.
func (k *collective) writeBlocks(blocks []datatype.Buffer) {
	k.DstCounts, k.DstDispls = make([]int, len(blocks)), make([]int, len(blocks))
	for rank, b := range blocks {
		k.DstCounts[rank], k.DstDispls[rank] = b.Size(), int(k.Bytes)
		k.Bytes += int64(b.Size())
		k.DstType = k.DstType.With(typeOfData(&b))
	}
	if slices.ContainsFunc(blocks, func(b datatype.Buffer) bool { return b.Layout != nil }) {
		k.Dst = newBytes(int(k.Bytes))
		for rank, b := range blocks {
			k.results = append(k.results, packedCopy{packed: k.Dst[k.DstDispls[rank]:][:b.Size()], buffer: b})
		}
		return
	}
	k.Dst = hullOf(blocks)
	for rank, b := range blocks {
		k.DstDispls[rank] = 0
		if len(b.Bytes) > 0 {
			k.DstDispls[rank] = int(addressOf(b.Bytes) - addressOf(k.Dst))
		}
	}
}
