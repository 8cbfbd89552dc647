package rma

import (
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A batch is the messages up to one that asks for an answer. Transfers that
// queue up behind the batches in flight share messages, so a burst of small
// ones costs few.
const (
	// maxInFlight bounds the batches to one target, and with it the memory that
	// they hold on either side.
	maxInFlight = 4
	// Short transfers go beyond maxInFlight until they have cost earlyBudget, or an
	// origin that then computes would keep them. Each costs its bytes and earlyOverhead.
	earlyBudget, earlyOverhead = 256 << 10, 1 << 10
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

// A receipt awaits an answer, the sending of a bulk write, or the end of a device's transfer.
type receipt struct {
	w      *Window
	q      *queue
	pieces []piece
	staged []byte // the answer, if it has to be shared out

	onDevice bool
}

func (w *Window) pump(q *queue) {
	if w.mapped != nil {
		w.pumpMapped(q)
		return
	}
	for q.grant == nil && q.remote.state != keyAsked && q.head() != nil && !w.pauses(q) && (q.inFlight < maxInFlight || q.admitEarly()) {
		if !w.sendBulk(q) {
			w.sendBatch(q)
		}
	}
	if q.inFlight == 0 {
		q.early = 0
	}
}

// admitEarly charges the first transfer to the budget. Once one does not fit, none does until the queue is idle.
func (q *queue) admitEarly() bool {
	q.early = min(q.early+q.head().Place.Size()+earlyOverhead, earlyBudget)
	return q.early < earlyBudget
}

// head returns the first transfer that has bytes left to send, if any.
func (q *queue) head() *Transfer {
	for len(q.unsent) > 0 {
		if t := q.unsent[0]; !t.finished && t.err == nil && t.sent < t.Place.Size() {
			return t
		}
		q.unsent[0] = nil
		if len(q.unsent) == 1 {
			q.unsent = q.unsent[:0] // keeps room for the next
		} else {
			q.unsent = q.unsent[1:]
		}
	}
	return nil
}

// sendBulk sends the next run as a bulk transfer, or prepares for that, if it should be one.
func (w *Window) sendBulk(q *queue) bool {
	t := q.head()
	p, at := piece{t: t, from: t.sent}, 0
	t.Place.Runs(t.sent, t.Place.Size()-t.sent, func(offset, length int) bool {
		at, p.n = offset, length
		return false
	})
	// To this rank itself, the bytes and their answer would have one source and one tag.
	if t.Atomic || p.n < minBulk || t.Target == w.comm.Rank() {
		return false
	}
	if w.mustAskKey(q, t) {
		w.askKey(q, t.Target)
		return true
	}
	t.sent += p.n
	t.bulk = true
	if w.startOnDevice(q, p, at) {
		return true
	}
	w.runs = appendRun(w.runs[:0], at, p.n)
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
	r.await(w.comm.PostRecv(engine.Service, &datatype.Buffer{}, t.Target, m.tag))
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
		if first.Target == w.comm.Rank() {
			q.pacing.moved += n
		}
		m := first.message(w.runs)
		var result datatype.Buffer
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
		w.send(first.Target, &m, r.pieces[start:])
		if m.answer != answerNone {
			return
		}
	}
}

// message returns one that does to runs what t does.
func (t *Transfer) message(runs []byte) message {
	m := message{action: t.Action, runs: runs}
	if t.Op != nil {
		m.op, m.element = t.Op.ID(), t.Op.Element()
	}
	return m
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
			unit = t.Unit
		}
		fits = t.Place.Runs(t.sent, t.Place.Size()-t.sent, func(offset, length int) bool {
			room := engine.MaxActive - headerSize - len(w.runs) - runSize
			if unit > 1 && p.n%unit == 0 {
				room -= runSize // the element that begins here may have a second run
			}
			if t.Action != Read {
				room -= n
			} else if room >= 0 {
				room = maxRead - n
			}
			take := min(length, room-(p.n+room)%unit)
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
	m.window, m.origin = w.comm.ID(), w.comm.Rank()
	packet := packOperands(m.appendTo(w.scratchPacket()), m.action, pieces)
	if peer := w.comm.Peer(target); target == m.origin {
		w.table.receive(peer, packet)
	} else {
		w.table.sent.remember(peer, packet)
		w.comm.Engine().PostActive(peer, engine.TopicWindow, packet)
	}
}

// scratchPacket returns an empty slice with room for any message.
func (w *Window) scratchPacket() []byte {
	if w.packet == nil {
		w.packet = make([]byte, 0, engine.MaxActive)
	}
	return w.packet
}

// packOperands appends the operands of pieces to packet, which has room for them.
func packOperands(packet []byte, action Action, pieces []piece) []byte {
	for _, p := range pieces {
		switch action {
		case Read:
			continue
		case CompareAndSwap:
			p.n *= 2
		}
		start := len(packet)
		packet = packet[:start+p.n]
		p.t.Operand.Pack(packet[start:], p.from)
	}
	return packet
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
		p.t.awaited--
	}
	if r.onDevice {
		r.w.endOnDevice(r.q, r.pieces[0].t.Target)
	}
	r.deliver(request.Err)
	request.Release()
	r.q.inFlight--
	r.w.pump(r.q)
}

// deliver gives each piece its share of the answer, or the error, and finishes the transfers that lack nothing more.
func (r *receipt) deliver(err error) {
	for _, p := range r.pieces {
		t := p.t
		if t.err == nil {
			t.err = err
		}
		if r.staged != nil && err == nil {
			if t.err == nil && !t.finished {
				t.Result.Unpack(r.staged[:p.n], p.from)
			}
			r.staged = r.staged[p.n:]
		}
		if t.awaited == 0 && (t.err != nil || t.sent == t.Place.Size()) {
			t.finish(t.err)
		}
	}
}
