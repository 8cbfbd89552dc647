//go:build cgo

package binding

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A sendBuffer is what the program has attached to the process, a session or a communicator. Messages are
// copied to the library's own memory, so only its size matters: it limits how much may be waiting.
type sendBuffer struct {
	attached         bool
	address          Address
	size, room, used int
}

var processBuffer sendBuffer

// bufferInUse returns the buffer that a buffered send on comm takes its room from.
func (comm *Comm) bufferInUse() *sendBuffer {
	if comm.sendBuffer.attached {
		return &comm.sendBuffer
	}
	if s := comm.session; s != nil && s.sendBuffer.attached {
		return &s.sendBuffer
	}
	return &processBuffer
}

func (b *sendBuffer) attach(buffer Address, size int) {
	room := size
	if int(buffer) == constant("MPI_BUFFER_AUTOMATIC") {
		size, room = 0, math.MaxInt
	}
	if b.attached {
		raise(errBuffer, "a buffer is attached already")
	}
	if size < 0 {
		raise(errArg, "size is %d; it must not be negative", size)
	}
	b.attached = true
	b.address = buffer
	b.size, b.room = size, room
}

func (b *sendBuffer) holds(r *request) bool { return r.buffer == b }

func (c *Call) detachBuffer(b *sendBuffer, address, size Ref) {
	c.awaitDetached(b.holds)
	if !c.fortran { // where the argument is unused, and may be of any size
		address.set(int(b.address))
	}
	size.setCount(b.size)
	*b = sendBuffer{used: b.used}
}

// handOutFlush gives the program a request that completes once the messages now in b have left. It cannot fail.
func (c *Call) handOutFlush(b *sendBuffer, ref Ref) {
	handOut(ref, self, self.core.StartAwaitAll(c.name, detachedWhere(b.holds)))
}

// BufferAttach is MPI_Buffer_attach.
func (c *Call) BufferAttach(buffer Address, size int) { processBuffer.attach(buffer, size) }

// BufferDetach is MPI_Buffer_detach.
func (c *Call) BufferDetach(address, size Ref) { c.detachBuffer(&processBuffer, address, size) }

// BufferFlush is MPI_Buffer_flush.
func (c *Call) BufferFlush() { c.awaitDetached(processBuffer.holds) }

// BufferIflush is MPI_Buffer_iflush.
func (c *Call) BufferIflush(ref Ref) { c.handOutFlush(&processBuffer, ref) }

// CommAttachBuffer is MPI_Comm_attach_buffer.
func (c *Call) CommAttachBuffer(comm *Comm, buffer Address, size int) {
	comm.sendBuffer.attach(buffer, size)
}

// CommDetachBuffer is MPI_Comm_detach_buffer.
func (c *Call) CommDetachBuffer(comm *Comm, address, size Ref) {
	c.detachBuffer(&comm.sendBuffer, address, size)
}

// CommFlushBuffer is MPI_Comm_flush_buffer.
func (c *Call) CommFlushBuffer(comm *Comm) { c.awaitDetached(comm.sendBuffer.holds) }

// CommIflushBuffer is MPI_Comm_iflush_buffer.
func (c *Call) CommIflushBuffer(comm *Comm, ref Ref) { c.handOutFlush(&comm.sendBuffer, ref) }

// SessionAttachBuffer is MPI_Session_attach_buffer.
func (c *Call) SessionAttachBuffer(h Handle, buffer Address, size int) {
	c.sessionArg(h).sendBuffer.attach(buffer, size)
}

// SessionDetachBuffer is MPI_Session_detach_buffer.
func (c *Call) SessionDetachBuffer(h Handle, address, size Ref) {
	c.detachBuffer(&c.sessionArg(h).sendBuffer, address, size)
}

// SessionFlushBuffer is MPI_Session_flush_buffer.
func (c *Call) SessionFlushBuffer(h Handle) { c.awaitDetached(c.sessionArg(h).sendBuffer.holds) }

// SessionIflushBuffer is MPI_Session_iflush_buffer.
func (c *Call) SessionIflushBuffer(h Handle, ref Ref) {
	c.handOutFlush(&c.sessionArg(h).sendBuffer, ref)
}

// sendBuffered starts a send from a copy, and returns a request that is complete.
func (c *Call) sendBuffered(t *transfer) core.Request {
	if t.peer == core.NoRank {
		return core.Request{}
	}
	// Programs leave MPI_BSEND_OVERHEAD for each message, and that of MPICH has changed between releases.
	b, needed := t.comm.bufferInUse(), max(t.buffer.Size(), 1)
	if needed > b.room-b.used {
		c.makeRoom(b)
	}
	if !b.attached {
		raise(errBuffer, "no buffer is attached; call MPI_Buffer_attach first")
	}
	if free := b.room - b.used; needed > free {
		raise(errBuffer, "the message has %d bytes, but %d are free in the attached buffer; attach a larger one", needed, free)
	}
	fromCopy := transfer{t.comm, copyOf(t.buffer), t.peer, t.tag}
	r := newRequest(t.comm, fromCopy.startSend(c.name, core.Standard))
	r.buffer, r.buffered = b, needed
	b.used += needed
	c.detach(r)
	return core.Request{}
}

// makeRoom frees the room of the messages that can leave without a wait.
func (c *Call) makeRoom(b *sendBuffer) {
	sends := detachedWhere(b.holds)
	unlocked(func() {
		for _, send := range sends {
			send.Ready()
		}
	})
	c.collectDetached()
}

// Bsend is MPI_Bsend.
func (c *Call) Bsend(buf Address, count int, datatype Handle, dest, tag int, comm *Comm) {
	c.sendBuffered(outgoing(buf, count, datatype, dest, tag, comm))
}

// Ibsend is MPI_Ibsend.
func (c *Call) Ibsend(buf Address, count int, datatype Handle, dest, tag int, comm *Comm, ref Ref) {
	handOut(ref, comm, c.sendBuffered(outgoing(buf, count, datatype, dest, tag, comm)))
}

// BsendInit is MPI_Bsend_init.
func (c *Call) BsendInit(buf Address, count int, datatype Handle, dest, tag int, comm *Comm, ref Ref) {
	t := outgoing(buf, count, datatype, dest, tag, comm)
	handOutPersistent(ref, comm, func(c *Call) core.Request { return c.sendBuffered(t) })
}
