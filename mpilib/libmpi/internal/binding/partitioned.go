//go:build cgo

package binding

import "github.com/gompi-hpc/gompi/mpilib/internal/core"

// A partitioned request is a persistent one whose message moves in parts.
type partitioned struct {
	parts *core.Parts
	count int // of this side's partitions
}

// A partitionedRoute is what two partitioned requests must share to pair up. Those that do, pair in the order of their making.
type partitionedRoute struct {
	peer, tag int
	sending   bool
}

// PsendInit is MPI_Psend_init.
func (c *Call) PsendInit(buf Address, partitions, count int, datatype Handle, dest, tag int, comm *Comm, hints Handle, ref Ref) {
	checkHints(hints)
	c.handOutPartitioned(outgoing(buf, elementsIn(partitions, count), datatype, dest, tag, comm), partitions, true, ref)
}

// PrecvInit is MPI_Precv_init. It takes no wildcards.
func (c *Call) PrecvInit(buf Address, partitions, count int, datatype Handle, source, tag int, comm *Comm, hints Handle, ref Ref) {
	checkHints(hints)
	t := &transfer{comm, bufferOf(buf, elementsIn(partitions, count), datatype), comm.peer("source", source), checkTag(tag)}
	r := c.handOutPartitioned(t, partitions, false, ref)
	r.receives = true
	r.finish = func(succeeded bool) {
		r.status = fromNoRank
		if succeeded && t.peer != core.NoRank {
			r.status = core.Status{Source: source, Tag: tag, Bytes: t.buffer.Size()}
		}
	}
}

func elementsIn(partitions, count int) int {
	if partitions < 0 || partitions > core.MaxParts {
		raise(errArg, "partitions is %d; it must be from 0 to %d", partitions, core.MaxParts)
	}
	checkCount(count)
	return product(partitions, count)
}

// handOutPartitioned makes the request. A message of no partitions moves as one that is empty, and always ready.
func (c *Call) handOutPartitioned(t *transfer, partitions int, sending bool, ref Ref) *request {
	plan := t.comm.core.NewPlan(c.name)
	parts := plan.AddParts(c.name, t.buffer, max(partitions, 1), t.peer, t.tag, sending, nil)
	parts.SetTurn(t.comm.nextTurn(partitionedRoute{t.peer, t.tag, sending}))
	r := handOutPersistent(ref, t.comm, func(c *Call) core.Request {
		operation := plan.Start(c.name)
		if sending && partitions == 0 {
			_ = parts.MarkReady(0) // the wait has the same error
		}
		return operation
	})
	r.partitioned = &partitioned{parts, partitions}
	return r
}

// nextTurn returns how many requests have been made for a route before this one.
func (comm *Comm) nextTurn(route partitionedRoute) int {
	if comm.turns == nil {
		comm.turns = map[partitionedRoute]int{}
	}
	comm.turns[route]++
	return comm.turns[route] - 1
}

// partitionedRequest returns a request of MPI_Precv_init if receives is set, and otherwise one of MPI_Psend_init.
func (c *Call) partitionedRequest(handle Handle, receives bool) *request {
	r := requests.get(handle)
	c.blame(r)
	maker := "MPI_Psend_init"
	if receives {
		maker = "MPI_Precv_init"
	}
	if r.partitioned == nil || r.receives != receives {
		raise(errRequest, "the request was not made by %s", maker)
	}
	return r
}

func (p *partitioned) check(partition int) {
	if partition < 0 || partition >= p.count {
		raise(errArg, "the partition is %d, but the request has %d, numbered from 0", partition, p.count)
	}
}

// startedSend returns a partitioned send that is under way.
func (c *Call) startedSend(handle Handle) *partitioned {
	r := c.partitionedRequest(handle, false)
	if r.state == inactive {
		raise(errRequest, "the request has not been started")
	}
	return r.partitioned
}

// Pready is MPI_Pready.
func (c *Call) Pready(partition int, handle Handle) { c.PreadyRange(partition, partition, handle) }

// PreadyRange is MPI_Pready_range.
func (c *Call) PreadyRange(low, high int, handle Handle) {
	p := c.startedSend(handle)
	p.check(low)
	p.check(high)
	if low > high {
		raise(errArg, "partition_low is %d, which is above partition_high, %d", low, high)
	}
	for partition := low; partition <= high; partition++ {
		c.check(p.parts.MarkReady(partition))
	}
}

// PreadyList is MPI_Pready_list.
func (c *Call) PreadyList(length int, array Array, handle Handle) {
	p := c.startedSend(handle)
	list := array.read(length)
	for _, partition := range list {
		p.check(partition)
	}
	for _, partition := range list {
		c.check(p.parts.MarkReady(partition))
	}
}

// Parrived is MPI_Parrived.
func (c *Call) Parrived(handle Handle, partition int, flag Ref) {
	if handle == requests.null {
		flag.setBool(true)
		return
	}
	r := c.partitionedRequest(handle, true)
	p := r.partitioned
	p.check(partition)
	arrived := true
	var err error
	if r.state != inactive {
		unlocked(func() { arrived, err = p.parts.Arrived(partition) })
	}
	c.check(err)
	flag.setBool(arrived)
}
