//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// reducing gives k its operator and a signature for count elements, and returns it.
func (k *collective) reducing(count int, h, opHandle Handle) *collective {
	checkCount(count)
	t, op := committedType(h), ops.get(opHandle)
	k.Bytes = int64(product(count, t.size))
	if op.function != 0 {
		k.Kernel, k.Elem = op.userKernel(t), max(t.size, 1)
		k.Op = k.Kernel.ID()
		k.Detail = uint64(t.size) // ranks must cut the data at the same places
		k.OpOnCaller = true
		k.userType = t
		return k
	}
	k.Kernel, k.Elem = op.kernelFor(t), t.operand.size
	k.Op, k.Type = op.id, t.operand.goType()
	if t.operand.family == pairs {
		k.useGoPairs(t.operand)
	}
	if op.logical && t.operand.kind != datatype.Bool {
		k.Detail = 1 // the bitwise operator has the same id
	}
	return k
}

// reduceHere sets the buffers of a rank that gets as many elements as it gives.
func (k *collective) reduceHere(comm *Comm, sendBuf, recvBuf Address, count int, h Handle) {
	k.writeTo(bufferOf(recvBuf, count, h), comm.isInPlace(sendBuf))
	if k.InPlace {
		k.Src, k.LongSrc = k.Dst, k.LongDst
		return
	}
	k.readFrom(bufferOf(sendBuf, count, h))
}

// inputOf returns the buffer that holds a rank's operands.
func (comm *Comm) inputOf(sendBuf, recvBuf Address) Address {
	if comm.isInPlace(sendBuf) {
		return recvBuf
	}
	return sendBuf
}

// Reduce is MPI_Reduce.
func (c *Call) Reduce(sendBuf, recvBuf Address, count int, h, op Handle, root int, comm *Comm) {
	k := newCollective(signature.Reduce)
	if root != abi.procNull {
		k.reducing(count, h, op)
	}
	k.mayLeaveUnpacked = !comm.isInter()
	switch role := k.setRoot(comm, root); {
	case role.isRoot && role.hasBlock:
		k.reduceHere(comm, sendBuf, recvBuf, count, h)
	case role.isRoot:
		k.writeTo(bufferOf(recvBuf, count, h), false)
	case role.hasBlock:
		k.readFrom(bufferOf(sendBuf, count, h))
	}
	c.perform(k)
}

// Allreduce is MPI_Allreduce.
func (c *Call) Allreduce(sendBuf, recvBuf Address, count int, h, op Handle, comm *Comm) {
	if c.allreducePlain(sendBuf, recvBuf, count, h, op, comm) {
		return
	}
	k := newCollective(signature.Allreduce).reducing(count, h, op)
	k.mayLeaveUnpacked = !comm.isInter()
	k.reduceHere(comm, sendBuf, recvBuf, count, h)
	c.perform(k)
}

// Scan is MPI_Scan.
func (c *Call) Scan(sendBuf, recvBuf Address, count int, h, op Handle, comm *Comm) {
	comm.checkIntra()
	k := newCollective(signature.Scan).reducing(count, h, op)
	k.reduceHere(comm, sendBuf, recvBuf, count, h)
	c.perform(k)
}

// Exscan is MPI_Exscan. Rank 0 gets no result, and needs no buffer for one.
func (c *Call) Exscan(sendBuf, recvBuf Address, count int, h, op Handle, comm *Comm) {
	comm.checkIntra()
	k := newCollective(signature.Exscan).reducing(count, h, op)
	if comm.core.Rank() == 0 {
		k.readFrom(bufferOf(comm.inputOf(sendBuf, recvBuf), count, h))
		k.Dst = newBytes(len(k.Src))
	} else {
		k.reduceHere(comm, sendBuf, recvBuf, count, h)
	}
	c.perform(k)
}

// ReduceScatterBlock is MPI_Reduce_scatter_block.
func (c *Call) ReduceScatterBlock(sendBuf, recvBuf Address, count int, h, op Handle, comm *Comm) {
	k := newCollective(signature.ReduceScatter).reducing(count, h, op)
	all := bufferOf(comm.inputOf(sendBuf, recvBuf), product(count, comm.core.LocalSize()), h)
	k.writeTo(bufferOf(recvBuf, count, h), false)
	k.readFrom(all)
	c.perform(k)
}

// ReduceScatter is MPI_Reduce_scatter.
func (c *Call) ReduceScatter(sendBuf, recvBuf Address, countArray Array, h, op Handle, comm *Comm) {
	counts, total := countArray.read(comm.core.LocalSize()), 0
	for _, count := range counts {
		checkCount(count)
		total += count
	}
	k := newCollective(signature.ReduceScatterv).reducing(total, h, op)
	k.writeTo(bufferOf(recvBuf, counts[comm.core.LocalRank()], h), false)
	k.readFrom(bufferOf(comm.inputOf(sendBuf, recvBuf), total, h))
	operandsInEach := k.travelling(datatypes.get(h).size) / k.Elem
	for rank := range counts {
		counts[rank] *= operandsInEach
	}
	k.SrcCounts = counts
	k.Detail += signature.HashInts(counts)
	c.perform(k)
}

// ReduceLocal is MPI_Reduce_local.
func (c *Call) ReduceLocal(in, inout Address, count int, h, op Handle) {
	if in == inout && in != 0 && count > 0 {
		raise(errBuffer, "inbuf and inoutbuf are the same buffer")
	}
	k := newCollective(signature.Reduce).reducing(count, h, op)
	k.writeTo(bufferOf(inout, count, h), true)
	k.readFrom(bufferOf(in, count, h))
	packAll(k.inputs)
	operands := copyOf(datatype.Buffer{Bytes: k.Dst})
	k.Kernel.Combine(k.Dst, k.Src, operands.Bytes)
	unpackAll(k.results)
}
