package rma

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/layout"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

const (
	// maxPending bounds the memory of a program that starts transfers faster
	// than its targets take them.
	maxPending = 1 << 14
	// progressEvery keeps such a program serving others, and hearing answers.
	progressEvery = 128
)

type origin struct {
	mapped  [][]byte
	queues  map[int]*queue // by target
	pending []*Transfer    // unfinished, in no order
	flushes []*flush
	started uint64       // transfers so far
	err     error        // the first that no flush has reported
	locked  map[int]bool // targets whose lock is claimed; true once granted

	bulks        int    // so far, for their tags
	runs, packet []byte // scratch
}

// A queue holds the transfers to one target that have bytes left to send.
type queue struct {
	unsent   []*Transfer
	inFlight int // batches
}

// A Transfer is one access to a target's memory.
type Transfer struct {
	Name    string // of the program's call
	Target  int
	Place   *layout.Layout // in the target's memory
	Action  Action
	Op      reduce.ID
	Atomic  bool // must take its turn in the target's engine
	Operand engine.Data
	Fetch   bool // store the previous contents in Result
	Result  engine.Data

	w        *Window
	request  *engine.Request // of Do
	number   uint64
	slot     int // in pending
	sent     int // bytes of Place
	awaited  int // receipts
	err      error
	finished bool
}

// Start begins t, and waits only if too many transfers are unfinished. A flush
// waits for t, and reports its error.
func (w *Window) Start(t *Transfer) {
	w.start(t)
	if len(w.pending) >= maxPending {
		w.Refuse(w.Flush(context.Background(), t.Name, Everyone))
	} else if w.started%progressEvery == 0 {
		w.comm.Engine().Progress()
	}
}

func (w *Window) start(t *Transfer) {
	t.w, t.number, t.slot = w, w.started, len(w.pending)
	w.started++
	w.pending = append(w.pending, t)

	switch memory := w.memoryOf(t.Target); {
	case w.comm.Err() != nil:
		t.finish(w.comm.Err())
	case t.Place.Size() == 0:
		t.finish(nil)
	case memory != nil && !t.Atomic:
		t.copyDirectly(memory)
		t.finish(nil)
	default:
		q := w.queues[t.Target]
		if q == nil {
			q = new(queue)
			w.queues[t.Target] = q
		}
		q.unsent = append(q.unsent, t)
		w.pump(q)
	}
}

// Do carries out t. Its error is the caller's alone: no flush repeats it.
func (w *Window) Do(ctx context.Context, t *Transfer) error {
	t.request = w.comm.NewRequest(t.Name, t)
	defer t.request.Release()
	t.request.Describe(t.Target, engine.AnyTag)
	w.start(t)
	if err := w.comm.Engine().Wait(ctx, t.Name, t.request); err != nil {
		t.Cancel(err)
	}
	return t.request.Err
}

// Refuse makes the next flush report err, which stopped a transfer from starting.
func (w *Window) Refuse(err error) {
	if w.err == nil {
		w.err = err
	}
}

func (w *Window) memoryOf(rank int) []byte {
	switch {
	case rank == w.comm.Rank():
		return w.memory.Bytes
	case w.mapped != nil:
		return w.mapped[rank]
	}
	return nil
}

func (t *Transfer) copyDirectly(memory []byte) {
	done := 0
	t.Place.Runs(0, t.Place.Size(), func(offset, length int) bool {
		if run := memory[offset:][:length]; t.Fetch {
			t.Result.Unpack(run, done)
		} else {
			t.Operand.Pack(run, done)
		}
		done += length
		return true
	})
}

// Cancel ends t at once. If the target may have seen part of it, nobody can
// know what the window holds, so it is revoked.
func (t *Transfer) Cancel(cause error) {
	if !t.finished && t.sent > 0 {
		t.w.comm.Revoke(cause)
	}
	t.finish(cause)
}

func (t *Transfer) finish(err error) {
	if t.finished {
		return
	}
	t.finished = true
	w := t.w
	last := len(w.pending) - 1
	w.pending[t.slot] = w.pending[last]
	w.pending[t.slot].slot = t.slot
	w.pending[last], w.pending = nil, w.pending[:last]

	if t.request != nil {
		t.request.Complete(err)
	} else if err != nil {
		w.Refuse(err)
	}
	w.flushes = slices.DeleteFunc(w.flushes, func(f *flush) bool { return f.count(t) })
}
