//go:build cgo

package binding

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// maxTag is the attribute MPI_TAG_UB. It leaves room for programs that add to it.
const maxTag = 1<<30 - 1

// A transfer is one side of a message, with its arguments checked.
type transfer struct {
	comm      *Comm
	buffer    datatype.Buffer
	peer, tag int
}

// outgoing and incoming are short enough to be inlined, so the transfer is made in place on the caller's stack.

func outgoing(buf Address, count int, datatype Handle, dest, tag int, comm *Comm) *transfer {
	return new(transfer).setOutgoing(buf, count, datatype, dest, tag, comm)
}

func incoming(buf Address, count int, datatype Handle, source, tag int, comm *Comm) *transfer {
	return new(transfer).setIncoming(buf, count, datatype, source, tag, comm)
}

func (t *transfer) setOutgoing(buf Address, count int, datatype Handle, dest, tag int, comm *Comm) *transfer {
	setBuffer(&t.buffer, buf, count, datatype)
	t.comm = comm
	t.peer, t.tag = comm.peer("dest", dest), checkTag(tag)
	return t
}

func (t *transfer) setIncoming(buf Address, count int, datatype Handle, source, tag int, comm *Comm) *transfer {
	t.comm = comm
	t.peer, t.tag = comm.pattern(source, tag)
	setBuffer(&t.buffer, buf, count, datatype)
	return t
}

// peer returns a rank or MPI_PROC_NULL as core knows it.
func (comm *Comm) peer(name string, rank int) int {
	if rank == abi.procNull {
		return core.NoRank
	}
	comm.checkRank(errRank, name, rank)
	return rank
}

// pattern returns the source and the tag of a receive or a probe as core knows them.
func (comm *Comm) pattern(source, tag int) (int, int) {
	if source == abi.anySource {
		source = core.AnySource
	} else {
		source = comm.peer("source", source)
	}
	if tag == abi.anyTag {
		return source, core.AnyTag
	}
	return source, checkTag(tag)
}

func checkTag(tag int) int {
	if uint(tag) > maxTag {
		raiseTag(tag)
	}
	return tag
}

//go:noinline
func raiseTag(tag int) { raise(errTag, "the tag is %d; it must be from 0 to %d", tag, maxTag) }

func (c *Call) send(t *transfer, mode core.SendMode) {
	var err error
	unlocked(func() { err = t.comm.core.Send(forever, c.name, &t.buffer, t.peer, t.tag, mode) })
	c.checkPeer(err, t.peer, t.tag)
}

func (t *transfer) startSend(op string, mode core.SendMode) core.Request {
	return t.comm.core.StartSend(op, &t.buffer, t.peer, t.tag, mode)
}

func (t *transfer) startRecv(op string) core.Request {
	return t.comm.core.StartRecv(op, &t.buffer, t.peer, t.tag)
}

// handOut gives the program a request for an operation.
func handOut(ref Ref, comm *Comm, operation core.Request) *request {
	r := newRequest(comm, operation)
	ref.setHandle(requests.add(r))
	return r
}

// handOutPersistent gives the program a request that runs start each time.
func handOutPersistent(ref Ref, comm *Comm, start func(*Call) core.Request) *request {
	r := handOut(ref, comm, core.Request{})
	r.state = inactive
	r.restart = start
	comm.persistent++
	return r
}

// Send is MPI_Send.
func (c *Call) Send(buf Address, count int, datatype Handle, dest, tag int, comm *Comm) {
	t := outgoing(buf, count, datatype, dest, tag, comm)
	if !t.trySend(datatype) {
		c.send(t, core.Standard)
	}
}

// Isend is MPI_Isend.
func (c *Call) Isend(buf Address, count int, datatype Handle, dest, tag int, comm *Comm, ref Ref) {
	t := outgoing(buf, count, datatype, dest, tag, comm)
	if t.trySend(datatype) {
		ref.setHandle(alreadySent)
		return
	}
	handOut(ref, comm, t.startSend(c.name, core.Standard))
}

// SendInit is MPI_Send_init.
func (c *Call) SendInit(buf Address, count int, datatype Handle, dest, tag int, comm *Comm, ref Ref) {
	t := outgoing(buf, count, datatype, dest, tag, comm)
	handOutPersistent(ref, comm, func(c *Call) core.Request { return t.startSend(c.name, core.Standard) })
}

// Ssend is MPI_Ssend.
func (c *Call) Ssend(buf Address, count int, datatype Handle, dest, tag int, comm *Comm) {
	c.send(outgoing(buf, count, datatype, dest, tag, comm), core.Synchronous)
}

// Issend is MPI_Issend.
func (c *Call) Issend(buf Address, count int, datatype Handle, dest, tag int, comm *Comm, ref Ref) {
	t := outgoing(buf, count, datatype, dest, tag, comm)
	handOut(ref, comm, t.startSend(c.name, core.Synchronous))
}

// SsendInit is MPI_Ssend_init.
func (c *Call) SsendInit(buf Address, count int, datatype Handle, dest, tag int, comm *Comm, ref Ref) {
	t := outgoing(buf, count, datatype, dest, tag, comm)
	handOutPersistent(ref, comm, func(c *Call) core.Request { return t.startSend(c.name, core.Synchronous) })
}

// Recv is MPI_Recv.
func (c *Call) Recv(buf Address, count int, datatype Handle, source, tag int, comm *Comm, status Status) {
	t := incoming(buf, count, datatype, source, tag, comm)
	var received core.Status
	var err error
	unlocked(func() { received, err = comm.core.Recv(forever, c.name, &t.buffer, t.peer, t.tag) })
	status.set(received, false)
	c.checkPeer(err, t.peer, t.tag)
}

// Irecv is MPI_Irecv.
func (c *Call) Irecv(buf Address, count int, datatype Handle, source, tag int, comm *Comm, ref Ref) {
	t := incoming(buf, count, datatype, source, tag, comm)
	handOut(ref, comm, t.startRecv(c.name)).receives = true
	c.allowDeferring(comm)
}

// RecvInit is MPI_Recv_init.
func (c *Call) RecvInit(buf Address, count int, datatype Handle, source, tag int, comm *Comm, ref Ref) {
	t := incoming(buf, count, datatype, source, tag, comm)
	handOutPersistent(ref, comm, func(c *Call) core.Request { return t.startRecv(c.name) }).receives = true
}

// Sendrecv is MPI_Sendrecv.
func (c *Call) Sendrecv(sendBuf Address, sendCount int, sendType Handle, dest, sendTag int,
	recvBuf Address, recvCount int, recvType Handle, source, recvTag int, comm *Comm, status Status,
) {
	out := outgoing(sendBuf, sendCount, sendType, dest, sendTag, comm)
	c.exchange(out, incoming(recvBuf, recvCount, recvType, source, recvTag, comm), status)
}

// SendrecvReplace is MPI_Sendrecv_replace.
func (c *Call) SendrecvReplace(buf Address, count int, datatype Handle, dest, sendTag, source, recvTag int, comm *Comm, status Status) {
	out := outgoing(buf, count, datatype, dest, sendTag, comm)
	out.buffer = copyOf(out.buffer)
	c.exchange(out, incoming(buf, count, datatype, source, recvTag, comm), status)
}

func (c *Call) exchange(out, in *transfer, status Status) {
	var received core.Status
	var err error
	unlocked(func() {
		received, err = in.comm.core.SendRecv(forever, c.name, &out.buffer, out.peer, out.tag, &in.buffer, in.peer, in.tag)
	})
	status.set(received, false)
	c.checkPeer(err, in.peer, in.tag)
}

// Isendrecv is MPI_Isendrecv.
func (c *Call) Isendrecv(sendBuf Address, sendCount int, sendType Handle, dest, sendTag int,
	recvBuf Address, recvCount int, recvType Handle, source, recvTag int, comm *Comm, ref Ref,
) {
	out := outgoing(sendBuf, sendCount, sendType, dest, sendTag, comm)
	c.startExchange(out, incoming(recvBuf, recvCount, recvType, source, recvTag, comm), ref)
}

// IsendrecvReplace is MPI_Isendrecv_replace.
func (c *Call) IsendrecvReplace(buf Address, count int, datatype Handle, dest, sendTag, source, recvTag int, comm *Comm, ref Ref) {
	out := outgoing(buf, count, datatype, dest, sendTag, comm)
	out.buffer = copyOf(out.buffer)
	c.startExchange(out, incoming(buf, count, datatype, source, recvTag, comm), ref)
}

func (c *Call) startExchange(out, in *transfer, ref Ref) {
	both := in.comm.core.StartAll(c.name, in.startRecv(c.name), out.startSend(c.name, core.Standard))
	handOut(ref, in.comm, both).receives = true
}
