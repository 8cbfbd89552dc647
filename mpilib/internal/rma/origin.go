package rma

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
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
	mapped  []Part         // nil unless every rank has mapped every part
	queues  map[int]*queue // by target
	pending []*Transfer    // unfinished, in no order
	short   shortAccess    // unfinished too
	flushes []*flush
	started uint64       // transfers so far
	err     error        // the first that no flush has reported
	locked  map[int]bool // targets whose lock is claimed; true once Lock has it
	lockAll bool         // each target's lock is claimed by the first transfer to it

	bulks     int // so far, for their tags
	longCalls int // in mid-course, which may have given up the engine's lock

	// Scratch.
	runs, packet, fetched []byte
	pieces                []piece
}

// A queue holds the transfers to one target that have bytes left to send.
type queue struct {
	unsent   []*Transfer
	inFlight int // batches
	early    int // of earlyBudget, since it was last idle

	grant *engine.Request // of the target's lock, while the transfers wait for it
	ping  *engine.Request // the answer of a spin lock's holder, while they wait for that
	late  bool            // some of unsent have waited for the grant

	remote remoteRegion
	pacing pacing
}

// A Transfer is one access to a target's memory.
type Transfer struct {
	Name    string // of the program's call
	Target  int
	Place   *datatype.Layout // in the target's memory
	Action  Action
	Op      *reduce.Op // for Combine: a built-in one, or one of Memory.Operators
	Atomic  bool       // takes its turn with the others that are, element by element
	Unit    int        // the size of an element, which an atomic transfer never splits; it lies in one run or two
	Operand datatype.Buffer
	Fetch   bool // store the previous contents in Result
	Result  datatype.Buffer

	w        *Window
	request  *engine.Request // of Do or StartRequest
	number   uint64
	slot     int  // in pending
	sent     int  // bytes of Place
	awaited  int  // receipts
	bulk     bool // some of it travels straight from or to its buffer
	err      error
	finished bool
}

// OverwritesTarget reports whether t would store its result to memory that it has yet to read.
func (w *Window) OverwritesTarget(t *Transfer) bool {
	return !t.isOneCopy() && t.Result.Overwrites(&datatype.Buffer{Bytes: w.memoryOf(t.Target), Layout: t.Place})
}

// isOneCopy reports whether t is a plain read or write from one run to another, which may overlap.
func (t *Transfer) isOneCopy() bool {
	return !t.Atomic && t.local().Layout == nil && t.Place.OneRun()
}

// Start begins t, and waits only if too many transfers are unfinished. A flush
// waits for t, and reports its error. If t is long, the engine's lock may be given up meanwhile.
func (w *Window) Start(t *Transfer) {
	w.promoteShort()
	w.addPending(t)
	w.keepOperand(t)
	w.start(t)
	switch {
	case len(w.pending) >= maxPending:
		w.Refuse(w.Flush(context.Background(), t.Name, Everyone))
	case t.Atomic && t.finished:
		w.pollSometimes(t.Target)
	case w.started%progressEvery == 0:
		w.comm.Engine().Progress()
	}
}

// StartRequest is Start with a request, which completes with t. It has the error of t, and no flush does.
func (w *Window) StartRequest(t *Transfer) *engine.Request {
	t.newRequest(w.comm)
	w.Start(t)
	return t.request
}

func (t *Transfer) newRequest(c *engine.Comm) {
	t.request = c.NewServiceRequest(t.Name, t)
	t.request.Describe(t.Target, engine.AnyTag)
}

// keepOperand copies an operand that t would store to.
func (w *Window) keepOperand(t *Transfer) {
	target := datatype.Buffer{Bytes: w.memoryOf(t.Target), Layout: t.Place}
	switch {
	case !target.Overwrites(&t.Operand) && !t.Result.Overwrites(&t.Operand):
	case t.isLong():
		w.keepLongOperand(t)
	default:
		operand := make([]byte, t.Operand.Size())
		t.Operand.Pack(operand, 0)
		t.Operand = datatype.Buffer{Bytes: operand, Type: t.Operand.Type}
	}
}

func (w *Window) addPending(t *Transfer) {
	w.lockFree.close()
	t.w, t.number, t.slot = w, w.started, len(w.pending)
	w.started++
	w.pending = append(w.pending, t)
}

// start takes a transfer that is pending.
func (w *Window) start(t *Transfer) {
	if w.lockAll && t.Place.Size() > 0 {
		w.claimOnce(t.Target)
	}
	switch memory := w.memoryOf(t.Target); {
	case w.comm.Err() != nil:
		t.finish(w.comm.Err())
	case t.Place.Size() == 0:
		t.finish(nil)
	case memory == nil || t.Atomic || w.lockAll && w.queues[t.Target].holdsBack():
		q := w.queueTo(t.Target)
		q.push(t)
		if q.pacing.paused || t.isLong() && w.isLocal(t.Target) {
			w.pumpInPieces(q, t)
		} else {
			w.pump(q)
		}
		if !t.finished {
			w.comm.Engine().HastenBackground()
		}
	case t.isLong():
		w.copyInPieces(t, memory)
	default:
		t.copyPiece(memory)
	}
}

func (q *queue) push(t *Transfer) {
	if len(q.unsent) == 0 {
		q.pacing.moved = 0
		q.late = false
	}
	q.late = q.late || q.grant != nil
	q.unsent = append(q.unsent, t)
}

// holdsBack reports whether a plain read or write must queue too, or else overtake what has waited for the grant.
func (q *queue) holdsBack() bool { return q.grant != nil || q.late && len(q.unsent) > 0 }

func (w *Window) queueTo(target int) *queue {
	q := w.queues[target]
	if q == nil {
		q = new(queue)
		w.queues[target] = q
	}
	return q
}

// Do carries out t. Its error is the caller's alone: no flush repeats it.
func (w *Window) Do(ctx context.Context, t *Transfer) error {
	t.newRequest(w.comm)
	w.promoteShort()
	w.addPending(t)
	w.start(t)
	if t.finished {
		w.pollSometimes(t.Target)
	}
	return w.wait(ctx, t)
}

// wait ends t, which has a request, and returns its error.
func (w *Window) wait(ctx context.Context, t *Transfer) error {
	defer t.request.Release()
	if err := w.comm.Engine().Wait(ctx, t.Name, t.request); err != nil {
		t.Cancel(err)
		_ = w.comm.Engine().Wait(context.WithoutCancel(ctx), t.Name, t.request) // cannot fail
	}
	return t.request.Err
}

// Refuse makes the next flush report err, which stopped a transfer from starting.
func (w *Window) Refuse(err error) {
	if w.err == nil && err != nil {
		w.lockFree.close()
		w.err = err
	}
}

func (w *Window) memoryOf(rank int) []byte {
	switch {
	case rank == w.comm.Rank():
		return w.memory.Bytes
	case w.mapped != nil:
		return w.mapped[rank].Bytes
	}
	return nil
}

// copyPiece does the next piece of a plain read or write, and returns its length. The last one finishes t.
func (t *Transfer) copyPiece(memory []byte) int {
	size := t.Place.Size()
	done, n := t.sent, min(size-t.sent, maxPiece)
	if n < size && t.goesBackwards(memory) {
		done = size - t.sent - n
	}
	t.Place.Runs(done, n, func(offset, length int) bool {
		if run := memory[offset:][:length]; t.Fetch {
			t.Result.Unpack(run, done)
		} else {
			t.Operand.Pack(run, done)
		}
		done += length
		return true
	})
	t.sent += n
	if t.sent == size {
		t.finish(nil)
	}
	return n
}

// Blocking returns what stall reports show in place of t's target, if anything.
func (t *Transfer) Blocking() *engine.Request {
	if q := t.w.queues[t.Target]; q != nil {
		return q.ping
	}
	return nil
}

// Cancel ends t, as soon as no device uses its buffers. If the target may have seen
// part of it, nobody can know what the window holds, so it is revoked.
func (t *Transfer) Cancel(cause error) {
	if t.finished {
		return
	}
	if t.sent > 0 {
		t.w.comm.Revoke(cause)
	}
	if t.awaited == 0 {
		t.finish(cause)
	} else if t.err == nil {
		t.err = cause // for its last receipt
	}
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
