package rma

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A batch is the messages up to one that asks for an answer. Transfers that
// queue up behind the batches in flight share messages, so a burst of small
// ones costs few.
const (
	// maxInFlight bounds the batches to one target, and with it the memory that
	// they hold on either side.
	maxInFlight = 4
	// batchLength is how many messages of a long update share one answer.
	batchLength = 16
	// maxRead bounds one answer.
	maxRead = 128 << 10
	// minBulk is the shortest run that repays the extra message of a bulk transfer.
	minBulk = 32 << 10
)

// A piece is bytes of a transfer that one message covers.
type piece struct {
	t       *Transfer
	from, n int
}

// A receipt awaits an answer, or the sending of a bulk write.
type receipt struct {
	w      *Window
	q      *queue
	pieces []piece
	staged []byte // the answer, if it has to be shared out
}

func (w *Window) pump(q *queue) {
	for q.inFlight < maxInFlight && q.head() != nil {
		if !w.sendBulk(q) {
			w.sendBatch(q)
		}
	}
}

// head returns the first transfer that has bytes left to send, if any.
func (q *queue) head() *Transfer {
	for ; len(q.unsent) > 0; q.unsent[0], q.unsent = nil, q.unsent[1:] {
		if t := q.unsent[0]; !t.finished && t.err == nil && t.sent < t.Place.Size() {
			return t
		}
	}
	return nil
}

// sendBulk sends the next run as a bulk transfer, if it should be one.
func (w *Window) sendBulk(q *queue) bool {
	t := q.head()
	p := piece{t: t, from: t.sent}
	t.Place.Runs(t.sent, t.Place.Size()-t.sent, func(offset, length int) bool {
		w.runs, p.n = appendRun(w.runs[:0], offset, length), length
		return false
	})
	if t.Atomic || p.n < minBulk {
		return false
	}
	t.sent += p.n
	w.bulks = (w.bulks + 1) % (math.MaxInt32/2 - bulkTag)
	m := message{action: t.Action, tag: bulkTag + 2*w.bulks, runs: w.runs}
	if t.Target < w.comm.Rank() {
		m.tag++ // two ranks that access each other must not pick the same tag
	}
	r := &receipt{w: w, q: q, pieces: []piece{p}}
	if t.Fetch {
		r.await(w.comm.PostRecv(engine.Service, new(t.Result.Part(p.from, p.n)), t.Target, m.tag))
		w.send(t.Target, &m, nil)
		return true
	}
	r.await(w.comm.PostRecv(engine.Service, &engine.Data{}, t.Target, m.tag))
	w.send(t.Target, &m, nil)
	r.await(w.comm.PostSend(engine.Service, new(t.Operand.Part(p.from, p.n)), t.Target, m.tag, 0, 0))
	return true
}

func (w *Window) sendBatch(q *queue) {
	first := q.head()
	r := &receipt{w: w, q: q}
	for count := 1; ; count++ {
		start := len(r.pieces)
		n := r.fillMessage(first)
		m := message{action: first.Action, op: first.Op, runs: w.runs}
		var result engine.Data
		switch {
		case first.Fetch && len(r.pieces) == 1:
			m.answer, result = answerBytes, first.Result.Part(r.pieces[0].from, n)
		case first.Fetch:
			r.staged = make([]byte, n)
			m.answer, result.Bytes = answerBytes, r.staged
		case count == batchLength || !first.resembles(q.head()):
			m.answer = answerEmpty
		}
		if m.answer != answerNone {
			r.await(w.comm.PostRecv(engine.Service, &result, first.Target, answerTag))
		}
		if w.send(first.Target, &m, r.pieces[start:]); m.answer != answerNone {
			return
		}
	}
}

// resembles reports whether other can share a message with t.
func (t *Transfer) resembles(other *Transfer) bool {
	return other != nil && other.Action == t.Action && other.Op == t.Op && other.Fetch == t.Fetch &&
		(other == t || t.Action != CompareAndSwap && (other.Atomic || other.Place.Size() < minBulk))
}

// fillMessage takes from the queue as many pieces like first as fit one message,
// puts their runs in w.runs, and returns the number of bytes that they hold.
func (r *receipt) fillMessage(first *Transfer) (n int) {
	w := r.w
	w.runs = w.runs[:0]
	for t, fits := r.q.head(), true; fits && first.resembles(t); t = r.q.head() {
		p, unit := piece{t: t, from: t.sent}, 1
		if t.Atomic {
			unit = int(w.memory.Element.Size)
		}
		fits = t.Place.Runs(t.sent, t.Place.Size()-t.sent, func(offset, length int) bool {
			room := engine.MaxActive - headerSize - len(w.runs) - runSize
			if t.Action != Read {
				room -= n
			} else if room >= 0 {
				room = maxRead - n
			}
			take := min(length, room-room%unit)
			if take > 0 {
				w.runs = appendRun(w.runs, offset, take)
				n, p.n = n+take, p.n+take
			}
			return take == length
		})
		if p.n > 0 {
			t.sent += p.n
			r.pieces = append(r.pieces, p)
		}
	}
	return n
}

// send sends m with the operands of pieces.
func (w *Window) send(target int, m *message, pieces []piece) {
	if w.packet == nil {
		w.packet = make([]byte, engine.MaxActive)
	}
	m.window, m.origin = w.comm.ID(), w.comm.Rank()
	end := len(m.appendTo(w.packet[:0]))
	for _, p := range pieces {
		switch m.action {
		case Read:
			continue
		case CompareAndSwap:
			p.n *= 2
		}
		p.t.Operand.Pack(w.packet[end:end+p.n], p.from)
		end += p.n
	}
	if peer := w.comm.Peer(target); target == m.origin {
		w.host.receive(peer, w.packet[:end])
	} else {
		w.comm.Engine().SendActive(peer, topic, w.packet[:end])
	}
}

func (r *receipt) await(request *engine.Request) {
	r.q.inFlight++
	for _, p := range r.pieces {
		p.t.awaited++
	}
	request.OnDone(r)
}

func (r *receipt) Completed(request *engine.Request) {
	for _, p := range r.pieces {
		t := p.t
		if t.err == nil {
			t.err = request.Err
		}
		if r.staged != nil && t.err == nil && !t.finished {
			t.Result.Unpack(r.staged[:p.n], p.from)
		}
		if r.staged != nil {
			r.staged = r.staged[p.n:]
		}
		if t.awaited--; t.awaited == 0 && (t.err != nil || t.sent == t.Place.Size()) {
			t.finish(t.err)
		}
	}
	request.Release()
	r.q.inFlight--
	r.w.pump(r.q)
}
