//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// evenBlocks returns a buffer of count elements for each rank that a message can name, and the bytes in each block.
func (comm *Comm) evenBlocks(base Address, count int, h Handle) (datatype.Buffer, int) {
	checkCount(count)
	b := bufferOf(base, product(count, comm.core.RemoteSize()), h)
	return b, b.Size() / comm.core.RemoteSize()
}

// checkOwnBlock compares the two sides of what a rank sends to itself.
func (k *collective) checkOwnBlock(sent, received int) {
	if sent > 0 && !k.SrcType.Matches(k.DstType) {
		raise(errType, "this rank sends itself %v, but receives it as %v", k.SrcType, k.DstType)
	}
	class := errCount
	if sent > received {
		class = errTruncate
	}
	if sent != received {
		raise(class, "this rank sends itself %d bytes, but receives %d; the counts are those of one rank's block", sent, received)
	}
}

// Barrier is MPI_Barrier.
func (c *Call) Barrier(*Comm) {
	k := newCollective(signature.Barrier)
	c.perform(k)
}

// Bcast is MPI_Bcast.
func (c *Call) Bcast(buf Address, count int, h Handle, root int, comm *Comm) {
	k := newCollective(signature.Bcast)
	role := k.setRoot(comm, root)
	var b datatype.Buffer
	if role.isRoot || role.hasBlock {
		b = bufferOf(buf, count, h)
	}
	k.Bytes, k.mayLeaveUnpacked = int64(b.Size()), !comm.isInter()
	if role.isRoot {
		k.readFrom(b)
		k.Dst, k.Src = k.Src, nil
	} else {
		k.writeTo(b, false)
	}
	c.perform(k)
}

// Gather is MPI_Gather.
func (c *Call) Gather(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle, root int, comm *Comm) {
	k := newCollective(signature.Gather)
	switch role := k.setRoot(comm, root); {
	case role.isRoot && role.hasBlock:
		k.gatherHere(comm, sendBuf, sendCount, sendType, recvBuf, recvCount, recvType)
	case role.isRoot:
		all, _ := comm.evenBlocks(recvBuf, recvCount, recvType)
		k.writeTo(all, false)
	case role.hasBlock:
		k.readFrom(bufferOf(sendBuf, sendCount, sendType))
	}
	k.Bytes = int64(len(k.Src))
	c.perform(k)
}

// Allgather is MPI_Allgather.
func (c *Call) Allgather(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle, comm *Comm) {
	k := newCollective(signature.Allgather)
	k.gatherHere(comm, sendBuf, sendCount, sendType, recvBuf, recvCount, recvType)
	k.Bytes = int64(len(k.Src))
	c.perform(k)
}

func (k *collective) gatherHere(comm *Comm, sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle) {
	all, each := comm.evenBlocks(recvBuf, recvCount, recvType)
	k.writeTo(all, comm.isInPlace(sendBuf))
	if k.InPlace {
		k.Src, k.SrcType = k.Dst[comm.core.Rank()*each:][:each], k.DstType
		return
	}
	k.readFrom(bufferOf(sendBuf, sendCount, sendType))
	if !comm.isInter() {
		k.checkOwnBlock(len(k.Src), each)
	}
}

// Scatter is MPI_Scatter.
func (c *Call) Scatter(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle, root int, comm *Comm) {
	k := newCollective(signature.Scatter)
	role := k.setRoot(comm, root)
	k.scatterTo(role, recvBuf, recvCount, recvType)
	if role.isRoot {
		all, each := comm.evenBlocks(sendBuf, sendCount, sendType)
		k.readFrom(all)
		if role.hasBlock {
			k.keepOwnBlock(k.Src[root*each:][:each])
		}
	}
	k.Bytes = int64(len(k.Dst))
	c.perform(k)
}

func (k *collective) scatterTo(role role, recvBuf Address, recvCount int, recvType Handle) {
	switch {
	case !role.hasBlock:
	case role.isRoot && recvBuf == abi.inPlace:
		k.InPlace = true
	default:
		k.writeTo(bufferOf(recvBuf, recvCount, recvType), false)
	}
}

func (k *collective) keepOwnBlock(own []byte) {
	if k.InPlace {
		k.Dst = own
	}
	k.checkOwnBlock(len(own), len(k.Dst))
}

// Alltoall is MPI_Alltoall.
func (c *Call) Alltoall(sendBuf Address, sendCount int, sendType Handle, recvBuf Address, recvCount int, recvType Handle, comm *Comm) {
	k := newCollective(signature.Alltoall)
	in, received := comm.evenBlocks(recvBuf, recvCount, recvType)
	out, sent := in, received
	if !comm.isInPlace(sendBuf) {
		out, sent = comm.evenBlocks(sendBuf, sendCount, sendType)
	}
	k.writeTo(in, false)
	k.readFrom(out)
	if !comm.isInter() {
		k.checkOwnBlock(sent, received)
	}
	k.Bytes = int64(sent)
	c.perform(k)
}
