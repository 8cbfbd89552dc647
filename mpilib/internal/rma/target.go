// Package rma moves data into and out of another rank's memory.
//
// Every rank of a communicator attaches a Window to its Table. An origin packs
// its transfers into active messages, a bounded number of which are in flight
// to one target. The target's engine applies each as it arrives, under its
// lock, which is what makes updates atomic and lets them advance while the
// target's program computes. Long reads and writes go as ordinary messages, or
// through the device of a link with RDMA. If every rank has mapped every part, an
// origin needs no message: it copies, or updates under the part's spin lock. After
// a barrier, the ranks detach.
//
// Every exported method needs the engine's lock, except those of LockFree. The package does not check
// the program's arguments, and does not synchronise ranks other than by its locks and signals.
package rma

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Table routes one rank's incoming requests to its windows.
type Table struct {
	// Await is how a window waits for a lock. It does what [engine.Comm.Await] does, and may do other work meanwhile.
	Await func(ctx context.Context, c *engine.Comm, op string, rank int, cond engine.Condition) error

	windows map[uint64]*Window
	last    *Window // that find returned

	sent, received history
}

// A Window is one rank's side of a window: as a target, and as an origin.
type Window struct {
	table  *Table
	comm   *engine.Comm
	memory Memory

	holders  []lockRequest // of this rank's lock
	waiting  []lockRequest // for it, in order of arrival
	claims   uint64        // on it, so far
	previous []byte        // scratch for answers
	serving  int           // bulk messages that go straight to or from the memory
	detached bool

	registration registration
	lockFree     LockFree

	origin
}

// Attach exposes memory to the ranks of c, whose service lane the window takes
// for itself. Mapped holds every rank's part on all ranks, or is nil on all.
func (t *Table) Attach(c *engine.Comm, memory Memory, mapped []Part) *Window {
	if t.windows == nil {
		t.windows = map[uint64]*Window{}
		c.Engine().HandleActive(engine.TopicWindow, t.receive)
		c.Engine().OnFailure(t.barLockFree)
		c.Engine().OnGoodbye(t.barLockFree)
	}
	w := &Window{table: t, comm: c, memory: memory}
	w.mapped, w.queues, w.locked = mapped, map[int]*queue{}, map[int]bool{}
	w.lockFree = LockFree{parts: mapped, rank: c.Rank(), equal: memory.Equal}
	t.windows[c.ID()] = w
	return w
}

// Detach ends all access to the memory, and fails unfinished transfers. Nothing can take
// memory from a device, so it waits, whatever has gone wrong, until none uses any.
func (w *Window) Detach(op string, cause error) {
	w.EndLockFree()
	w.awaitLongCalls(op)
	w.promoteShort()
	w.detached = true
	w.mapped, w.memory = nil, Memory{}
	w.waiting = nil
	for _, t := range slices.Clone(w.pending) {
		t.Cancel(cause)
	}
	w.endKeys()
	_ = w.comm.Engine().Await(context.Background(), op, unused{w}) // fails only once the transports are closing
	w.deregister()
	delete(w.table.windows, w.comm.ID())
	w.table.last = nil
}

// unused is the condition that neither a window's memory nor a buffer of its transfers is in use.
type unused struct{ w *Window }

func (u unused) Ready(bool) bool {
	return len(u.w.pending) == 0 && u.w.serving == 0 && !u.w.hasKeyHolder()
}

func (t *Table) find(id uint64) *Window {
	if t.last == nil || t.last.comm.ID() != id {
		t.last = t.windows[id]
	}
	return t.last
}

func (t *Table) receive(peer int, payload []byte) {
	payload = t.received.restore(peer, payload)
	var m message
	if m.decode(payload) != nil {
		return
	}
	w := t.find(m.window)
	if w == nil {
		return // the last unlock may arrive after the window has gone
	}
	var err error
	switch {
	case m.origin >= w.comm.Size() || w.comm.Peer(m.origin) != peer:
		err = errMalformed
	case m.action == recallKey:
		w.returnKey(m.origin)
	case m.action == returnKey:
		delete(w.registration.keyHolders, m.origin)
	case w.detached || w.comm.Err() != nil:
	case m.action == askKey:
		w.answerKey(m.origin)
	case m.action == unlock:
		w.release(m.origin)
	case m.action == lockExclusive || m.action == lockShared || m.action == lockOneOfAll:
		w.enqueue(m.origin, m.action)
	case m.tag != 0:
		err = w.serveBulk(&m)
	default:
		err = w.serve(&m)
	}
	if err != nil {
		w.comm.Revoke(err)
	}
}

func (w *Window) serve(m *message) (err error) {
	w.previous, err = w.memory.apply(m, w.previous[:0])
	if err == nil && m.answer != answerNone {
		w.reply(m.origin, answerTag, w.previous)
	}
	return err
}

func (w *Window) serveBulk(m *message) error {
	if err := w.memory.check(m); err != nil {
		return err
	}
	data := datatype.Buffer{Bytes: w.memory.firstRun(m.runs)}
	w.serving++
	if m.action == Read {
		w.comm.PostSend(engine.Service, &data, m.origin, m.tag, 0, 0).OnDone(served{w})
	} else {
		w.comm.PostRecv(engine.Service, &data, m.origin, m.tag).OnDone(acknowledge{w})
	}
	return nil
}

func (w *Window) reply(rank, tag int, payload []byte) {
	var data datatype.Buffer
	data.Bytes = payload
	if !w.comm.TrySend(engine.Service, &data, rank, tag, 0) {
		data.Bytes = slices.Clone(payload)
		w.comm.PostSend(engine.Service, &data, rank, tag, 0, engine.More).OnDone(discard{})
	}
}

// acknowledge answers a bulk write once it is in memory. If it fails, the origin
// is dead or knows.
type acknowledge struct{ w *Window }

func (a acknowledge) Completed(r *engine.Request) {
	if r.Err == nil {
		a.w.reply(r.Status.Source, r.Status.Tag, nil)
	}
	served(a).Completed(r)
}

// served notes that a bulk message has let go of the memory.
type served struct{ w *Window }

func (s served) Completed(r *engine.Request) {
	s.w.serving--
	r.Release()
}

// discard releases a request whose outcome nobody needs.
type discard struct{}

func (discard) Completed(r *engine.Request) { r.Release() }
