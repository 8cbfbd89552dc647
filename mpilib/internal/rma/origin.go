package rma

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/layout"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

const (
	// maxInFlight bounds the unanswered messages to one target, and with it
	// the memory that they hold on either side.
	maxInFlight = 64
	// batch is how many messages of a long write share one answer.
	batch = 16
	// maxRead bounds one answer, and readCost is what it counts as in flight.
	maxRead  = 128 << 10
	readCost = 8
)

type origin struct {
	mapped  [][]byte
	queues  map[int]*queue // by target
	pending []*Transfer    // unfinished, in no order
	flushes []*flush
	started uint64       // transfers so far
	err     error        // the first that no flush has reported
	locked  map[int]bool // targets whose lock is claimed; true once granted

	runs, packet []byte // scratch
}

// A queue holds the transfers to one target that have bytes left to send.
type queue struct {
	unsent   []*Transfer
	inFlight int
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
	awaited  int // answers
	err      error
	finished bool
}

// Start begins t. A flush waits for it, and reports its error.
func (w *Window) Start(t *Transfer) {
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
	w.Start(t)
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

func (w *Window) pump(q *queue) {
	for len(q.unsent) > 0 && q.inFlight < maxInFlight {
		if t := q.unsent[0]; !t.finished && t.err == nil && t.sent < t.Place.Size() {
			t.sendBatch(q)
		} else {
			q.unsent[0], q.unsent = nil, q.unsent[1:]
		}
	}
}

// sendBatch sends messages up to and including one that asks for an answer.
func (t *Transfer) sendBatch(q *queue) {
	w := t.w
	for count := 1; ; count++ {
		from, n := t.sent, t.nextRuns()
		t.sent += n
		m := message{action: t.Action, op: t.Op, runs: w.runs}
		var result engine.Data
		switch {
		case t.Fetch:
			m.answer, result = answerBytes, Part(t.Result, from, n)
			result.Type = engine.Type{}
			count += n * readCost / maxRead
		case count == batch || t.sent == t.Place.Size():
			m.answer = answerEmpty
		}
		if m.answer != answerNone {
			t.awaited++
			q.inFlight += count
			w.comm.PostRecv(engine.Service, result, t.Target, answerTag).OnDone(&receipt{t, q, count})
		}

		switch t.Action {
		case Read:
			n = 0
		case CompareAndSwap:
			n *= 2
		}
		w.send(t.Target, &m, &t.Operand, from, n)
		if m.answer != answerNone {
			return
		}
	}
}

// nextRuns fills w.runs with as much of what is left as fits one message, and
// returns the number of bytes that those runs hold.
func (t *Transfer) nextRuns() (n int) {
	w := t.w
	w.runs = w.runs[:0]
	unit := 1
	if t.Atomic {
		unit = int(w.memory.Element.Size)
	}
	t.Place.Runs(t.sent, t.Place.Size()-t.sent, func(offset, length int) bool {
		room := engine.MaxActive - headerSize - len(w.runs) - runSize
		if t.Action != Read {
			room -= n
		} else if room >= 0 {
			room = maxRead - n
		}
		take := min(length, room-room%unit)
		if take > 0 {
			w.runs = appendRun(w.runs, offset, take)
			n += take
		}
		return take == length
	})
	return n
}

// send sends m with n bytes of operand from position from on.
func (w *Window) send(target int, m *message, operand *engine.Data, from, n int) {
	if w.packet == nil {
		w.packet = make([]byte, engine.MaxActive)
	}
	m.window, m.origin = w.comm.ID(), w.comm.Rank()
	head := len(m.appendTo(w.packet[:0]))
	if n > 0 {
		operand.Pack(w.packet[head:head+n], from)
	}
	if peer := w.comm.Peer(target); target == m.origin {
		w.host.receive(peer, w.packet[:head+n])
	} else {
		w.comm.Engine().SendActive(peer, topic, w.packet[:head+n])
	}
}

// Part returns n bytes of d from position from on, without copying them.
func Part(d engine.Data, from, n int) engine.Data {
	if d.Layout == nil {
		d.Bytes = d.Bytes[from : from+n]
	} else {
		d.Layout = d.Layout.Range(from, n)
	}
	return d
}

// A receipt awaits the answer that ends a batch.
type receipt struct {
	t    *Transfer
	q    *queue
	cost int
}

func (r *receipt) Completed(answer *engine.Request) {
	t := r.t
	if t.err == nil {
		t.err = answer.Err
	}
	answer.Release()
	r.q.inFlight -= r.cost
	if t.awaited--; t.awaited == 0 && (t.err != nil || t.sent == t.Place.Size()) {
		t.finish(t.err)
	}
	t.w.pump(r.q)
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
