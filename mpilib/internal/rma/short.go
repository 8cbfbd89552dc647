package rma

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A program that waits for each short access would spend more on its Transfer than on its round
// trip. So while nothing else is unfinished, such an access to a rank on this node is only sent,
// and its answer is read straight from the link. It gets a Transfer if the answer is late, or
// if the program does anything but wait for it.

// maxShort is the longest access that goes this way.
const maxShort = 4 << 10

// An Access is a call on one run of a target's memory.
type Access struct {
	name           string // of the program's call
	action         Action
	op             *reduce.Op // for Combine
	target, offset int
}

// Set fills in a. A literal would be copied with wide loads, which wait for its stores to finish.
func (a *Access) Set(name string, action Action, op *reduce.Op, target, offset int) {
	a.name = name
	a.action, a.op = action, op
	a.target, a.offset = target, offset
}

// A shortAccess has been sent, and has neither a Transfer nor a receive for its answer.
type shortAccess struct {
	name           string
	target, length int             // the length is 0 if there is no such access
	result         datatype.Buffer // empty unless it fetches
}

// TryCopy starts a plain read or write with no Transfer, and reports whether it could.
// It can if the target has the run, no lock has to be claimed first, and either the memory
// is mapped here and the access is one piece, or the access is short.
func (w *Window) TryCopy(a *Access, buffer []byte) bool {
	if len(buffer) > maxPiece || w.lockAll || w.comm.Err() != nil {
		return false
	}
	if memory := w.memoryOf(a.target); memory != nil {
		w.copyMapped(a.action, buffer, memory[a.offset:])
		return true
	}
	if a.action == Read {
		return w.sendShort(a, len(buffer), nil, buffer)
	}
	return w.sendShort(a, len(buffer), buffer, nil)
}

// TryAtomic carries out the atomic update of one aligned element, which the target must have, and stores
// in previous what the element was. If that needs a Transfer from the start, it does nothing and returns false.
func (w *Window) TryAtomic(ctx context.Context, a *Access, operand, previous []byte) (tried bool, err error) {
	if len(w.pending) > 0 || w.lockAll || w.comm.Err() != nil {
		return false, nil
	}
	if w.mapped != nil {
		return w.updateMapped(a, operand, previous), nil
	}
	if len(w.fetched) < len(previous) { // previous itself would have to move to the heap
		w.fetched = make([]byte, len(previous))
	}
	result := w.fetched[:len(previous)]
	if !w.sendShort(a, len(result), operand, result) {
		return false, nil
	}
	if !w.tryFinishShort() {
		w.fetched = nil // the wait lets other goroutines in
		t := w.promoteShort()
		t.newRequest(w.comm)
		err = w.wait(ctx, t)
	}
	copy(previous, result)
	return true, err
}

func (w *Window) sendShort(a *Access, length int, operand, result []byte) bool {
	if length == 0 || length > maxShort || w.short.length > 0 || len(w.pending) > 0 {
		return false
	}
	var m message // field by field, as in Set
	m.window, m.origin = w.comm.ID(), w.comm.Rank()
	m.action, m.answer = a.action, answerEmpty
	if result != nil {
		m.answer = answerBytes
	}
	if a.op != nil {
		m.op, m.element = a.op.ID(), a.op.Element()
	}
	packet := appendRun(m.appendHeader(w.scratchPacket(), 1), a.offset, length)
	packet = append(packet, operand...)
	peer, sent := w.comm.Peer(a.target), &w.table.sent
	if !w.comm.Engine().TrySendActive(peer, engine.TopicWindow, sent.abridge(peer, packet)) {
		return false
	}
	sent.remember(peer, packet)
	s := &w.short
	s.name, s.result.Bytes = a.name, result
	s.target, s.length = a.target, length
	return true
}

// tryFinishShort waits a few microseconds for the answer to the short access, and reports whether it came.
func (w *Window) tryFinishShort() bool {
	var status engine.Status
	if !w.comm.TryRecv(engine.Service, &w.short.result, w.short.target, answerTag, &status) {
		return false
	}
	w.short.length, w.short.result.Bytes = 0, nil
	return true
}

// promoteShort gives the short access its Transfer, if there is such an access. Answers come
// in order, so this must precede any other receive of one.
func (w *Window) promoteShort() *Transfer {
	s := w.short
	if s.length == 0 {
		return nil
	}
	w.short = shortAccess{}
	t := &Transfer{Name: s.name, Target: s.target, Place: datatype.Bytes(s.length), sent: s.length}
	t.Fetch, t.Result = s.result.Bytes != nil, s.result
	w.addPending(t)
	r := &receipt{w: w, q: w.queueTo(t.Target), pieces: []piece{{t: t, n: s.length}}}
	r.await(w.comm.PostRecv(engine.Service, &t.Result, t.Target, answerTag))
	return t
}
