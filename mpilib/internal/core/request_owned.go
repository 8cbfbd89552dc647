package core

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// These requests stand for something other than one transfer or collective. Waits, tests and stall reports treat them as any other.

// StartManual returns a request that is pending until [Request.Complete].
func (c *Comm) StartManual(op string) Request {
	c.e.Lock()
	defer c.e.Unlock()
	return c.newRequest(c.p2p.NewRequest(op, nil))
}

// Complete ends a request of [Comm.StartManual] with err, unless it has ended.
func (r Request) Complete(err error) {
	r.c.e.Lock()
	defer r.c.e.Unlock()
	if r.live() {
		r.r.Complete(err)
	}
}

// StartFunc runs work on a goroutine of its own, and returns a request that completes with its error.
// A wait in work needs the context [coll.Background].
func (c *Comm) StartFunc(op string, work func() error) Request {
	r := c.StartManual(op)
	go func() { r.Complete(work()) }()
	return r
}

// StartAll takes over parts, and returns a request that completes once all of them have.
// It has the status of parts[0], and the first error among them.
func (c *Comm) StartAll(op string, parts ...Request) Request {
	c.e.Lock()
	defer c.e.Unlock()
	all := &allOf{parts: append([]Request(nil), parts...)}
	all.request = c.p2p.NewRequest(op, all)
	whole := c.newRequest(all.request)
	all.Completed(nil)
	return whole
}

// AwaitAll waits until every request has completed, and consumes none. Another goroutine may consume them meanwhile.
func AwaitAll(op string, rs []Request) { awaitEach(context.Background(), op, rs) }

// StartAwaitAll returns a request that completes once [AwaitAll] would return. It cannot fail.
func (c *Comm) StartAwaitAll(op string, rs []Request) Request {
	return c.StartFunc(op, func() error {
		awaitEach(coll.Background, op, rs)
		return nil
	})
}

func awaitEach(endless context.Context, op string, rs []Request) {
	for _, r := range rs {
		if r.r == nil {
			continue
		}
		r.c.e.Lock()
		r.await(endless, op, nil) // only the end of a context makes it fail
		r.c.e.Unlock()
	}
}

// allOf owns a request that stands for several. It watches one part at a time.
type allOf struct {
	request *engine.Request
	parts   []Request
	next    int // the first part that has not been consumed
	err     error
}

// Completed implements engine.Completer.
func (a *allOf) Completed(*engine.Request) {
	for ; a.next < len(a.parts); a.next++ {
		part := a.parts[a.next]
		if part.pending() {
			part.r.OnDone(a)
			return
		}
		if part.r != nil {
			a.consume(part)
		}
	}
	a.request.Complete(a.err)
}

func (a *allOf) consume(part Request) {
	var f failure
	status := part.consume(a.request.Op, &f)
	if a.next == 0 {
		a.request.Status = engine.Status{Source: part.c.p2p.Member(engine.User, status.Source), Tag: status.Tag, Bytes: status.Bytes, Type: status.Type}
	}
	if a.err == nil && f.err != nil {
		a.err = f.err
		a.request.Describe(f.peer, f.tag)
	}
}

// Blocking implements engine.Blocker.
func (a *allOf) Blocking() *engine.Request {
	if a.next < len(a.parts) {
		return a.parts[a.next].r
	}
	return nil
}

// Cancel implements engine.Canceler.
func (a *allOf) Cancel(cause error) {
	a.err = cmp.Or(a.err, cause)
	for _, part := range a.parts[a.next:] {
		if part.pending() {
			part.r.Cancel(cause)
		}
	}
}
