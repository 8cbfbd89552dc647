// Package rma moves data into and out of another rank's memory.
//
// Every rank of a communicator attaches a Window to its Host. An origin packs
// its transfers into active messages, a bounded number of which are in flight
// to one target. The target's engine applies each as it arrives, under its
// lock, which is what makes updates atomic and lets them advance while the
// target's program computes. Long reads and writes go as ordinary messages, and
// those of memory that the origin has mapped need none. After a barrier, the
// ranks detach.
//
// Every method needs the engine's lock. The package does not check the
// program's arguments, and does not synchronise ranks other than by its locks.
package rma

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

const topic = 200

// A Host routes one rank's incoming requests to its windows. The zero value is
// ready for use.
type Host struct {
	windows map[uint64]*Window
}

// A Window is one rank's side of a window: as a target, and as an origin.
type Window struct {
	host   *Host
	comm   *engine.Comm
	memory Memory

	holders  []claim // of this rank's lock
	waiting  []claim // for it, in order of arrival
	previous []byte  // scratch for answers

	origin
}

type claim struct {
	rank      int
	exclusive bool
}

// Attach exposes memory to the ranks of c, whose service lane the window takes
// for itself. Mapped holds, for each rank, its memory if it is mapped here; it
// may be nil.
func (h *Host) Attach(c *engine.Comm, memory Memory, mapped [][]byte) *Window {
	if h.windows == nil {
		h.windows = map[uint64]*Window{}
		c.Engine().HandleActive(topic, h.receive)
	}
	w := &Window{host: h, comm: c, memory: memory}
	w.mapped, w.queues, w.locked = mapped, map[int]*queue{}, map[int]bool{}
	h.windows[c.ID()] = w
	return w
}

// Detach ends all access to the memory, and fails unfinished transfers.
func (w *Window) Detach(cause error) {
	delete(w.host.windows, w.comm.ID())
	w.mapped, w.memory.Bytes = nil, nil
	for len(w.pending) > 0 {
		w.pending[0].Cancel(cause)
	}
}

func (h *Host) receive(peer int, payload []byte) {
	m, err := decode(payload)
	w := h.windows[m.window]
	if err != nil || w == nil || w.comm.Err() != nil {
		return // the last unlock may arrive after the window has gone
	}
	switch {
	case m.origin >= w.comm.Size() || w.comm.Peer(m.origin) != peer:
		w.comm.Revoke(errMalformed)
	case m.action == unlock:
		w.release(m.origin)
	case m.action == lockExclusive || m.action == lockShared:
		w.waiting = append(w.waiting, claim{m.origin, m.action == lockExclusive})
		w.grant()
	case m.tag != 0 && w.memory.accepts(&m):
		data := engine.Data{Bytes: w.memory.firstRun(m.runs)}
		if m.action == Read {
			w.comm.PostSend(engine.Service, &data, m.origin, m.tag, 0, 0).OnDone(discard{})
		} else {
			w.comm.PostRecv(engine.Service, &data, m.origin, m.tag).OnDone(acknowledge{w})
		}
	default:
		if w.previous, err = w.memory.apply(&m, w.previous[:0]); err != nil {
			w.comm.Revoke(err)
		} else if m.answer != answerNone {
			w.reply(m.origin, answerTag, w.previous)
		}
	}
}

// grant admits waiters from the front only, so readers cannot starve a writer.
func (w *Window) grant() {
	for len(w.waiting) > 0 {
		next := w.waiting[0]
		if len(w.holders) > 0 && (next.exclusive || w.holders[0].exclusive) {
			return
		}
		w.holders, w.waiting = append(w.holders, next), w.waiting[1:]
		w.reply(next.rank, grantTag, nil)
	}
}

// release drops a rank's claim, whether it holds the lock or has given up
// waiting. Every claim gets one grant, which in the second case is ignored.
func (w *Window) release(rank int) {
	theirs := func(c claim) bool { return c.rank == rank }
	if slices.ContainsFunc(w.waiting, theirs) {
		w.reply(rank, grantTag, nil)
	}
	w.waiting, w.holders = slices.DeleteFunc(w.waiting, theirs), slices.DeleteFunc(w.holders, theirs)
	w.grant()
}

func (w *Window) reply(rank, tag int, payload []byte) {
	data := engine.Data{Bytes: payload}
	if !w.comm.TrySend(engine.Service, &data, rank, tag, 0) {
		data.Bytes = slices.Clone(payload)
		w.comm.PostSend(engine.Service, &data, rank, tag, 0, 0).OnDone(discard{})
	}
}

// acknowledge answers a bulk write once it is in memory. If it fails, the origin
// is dead or knows.
type acknowledge struct{ w *Window }

func (a acknowledge) Completed(r *engine.Request) {
	if r.Err == nil {
		a.w.reply(r.Status.Source, r.Status.Tag, nil)
	}
	r.Release()
}

// discard releases a request whose outcome nobody needs.
type discard struct{}

func (discard) Completed(r *engine.Request) { r.Release() }
