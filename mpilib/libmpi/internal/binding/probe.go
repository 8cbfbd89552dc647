//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A message has been matched by MPI_Mprobe, and not yet received.
type message struct {
	core.Message
	comm *Comm
}

// Probe is MPI_Probe.
func (c *Call) Probe(source, tag int, comm *Comm, status Status) {
	source, tag = comm.pattern(source, tag)
	var found core.Status
	var err error
	unlocked(func() { found, err = comm.core.Probe(forever, c.name, source, tag) })
	c.checkPeer(err, source, tag)
	status.set(found, false)
}

// Iprobe is MPI_Iprobe.
func (c *Call) Iprobe(source, tag int, comm *Comm, flag Ref, status Status) {
	source, tag = comm.pattern(source, tag)
	var found core.Status
	var ok bool
	var err error
	unlocked(func() { found, ok, err = comm.core.TryProbe(source, tag) })
	c.checkPoll(err, source, tag)
	flag.setBool(ok)
	if ok {
		status.set(found, false)
	}
}

// checkPoll is checkPeer for a call that does not wait, and so may well ask for a rank that has finalized.
func (c *Call) checkPoll(err error, source, tag int) {
	if err != nil && !core.PeerFinished(err) {
		c.checkPeer(err, source, tag)
	}
}

// Mprobe is MPI_Mprobe.
func (c *Call) Mprobe(source, tag int, comm *Comm, handle Ref, status Status) {
	source, tag = comm.pattern(source, tag)
	if source == core.NoRank {
		handOutNoMessage(handle, status)
		return
	}
	var m core.Message
	var err error
	unlocked(func() { m, err = comm.core.Claim(forever, c.name, source, tag) })
	c.checkPeer(err, source, tag)
	handle.setHandle(messages.add(&message{m, comm}))
	status.set(m.Status(), false)
}

// Improbe is MPI_Improbe.
func (c *Call) Improbe(source, tag int, comm *Comm, flag, handle Ref, status Status) {
	source, tag = comm.pattern(source, tag)
	if source == core.NoRank {
		flag.setBool(true)
		handOutNoMessage(handle, status)
		return
	}
	var m core.Message
	var ok bool
	var err error
	unlocked(func() { m, ok, err = comm.core.TryClaim(source, tag) })
	c.checkPoll(err, source, tag)
	flag.setBool(ok)
	handle.setHandle(messages.null)
	if ok {
		handle.setHandle(messages.add(&message{m, comm}))
		status.set(m.Status(), false)
	}
}

func handOutNoMessage(handle Ref, status Status) {
	handle.set(constant("MPI_MESSAGE_NO_PROC"))
	status.set(fromNoRank, false)
}

// Mrecv is MPI_Mrecv.
func (c *Call) Mrecv(buf Address, count int, datatype Handle, handle Ref, status Status) {
	r := c.receiveMatched(buf, count, datatype, handle)
	r.wait(c.name)
	status.set(r.status, false)
	checkRequest(r.err)
	r.recycle()
}

// Imrecv is MPI_Imrecv.
func (c *Call) Imrecv(buf Address, count int, datatype Handle, handle, ref Ref) {
	ref.setHandle(requests.add(c.receiveMatched(buf, count, datatype, handle)))
}

func (c *Call) receiveMatched(buf Address, count int, datatype Handle, handle Ref) *request {
	var operation core.Request
	if handle.get() == constant("MPI_MESSAGE_NO_PROC") {
		c.comm = self
		t := incoming(buf, count, datatype, abi.procNull, 0, self)
		operation = t.startRecv(c.name)
	} else {
		m := messages.get(handle.handle())
		c.comm = m.comm
		var err error
		operation, err = m.StartRecv(c.name, bufferOf(buf, count, datatype))
		c.check(err)
	}
	messages.free(handle)
	r := newRequest(c.comm, operation)
	r.receives = true
	return r
}
