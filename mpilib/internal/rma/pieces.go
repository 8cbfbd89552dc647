package rma

import (
	"context"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// A rank moves the bytes of a local transfer itself, under the engine's lock. So a long one goes
// in pieces, between which other goroutines can have the lock. It is pending meanwhile, so flushes wait for it.
//
// The call that starts it does the pieces. That keeps a goroutine's calls in order, and has a bad
// buffer fault in its own call. Only what had to wait for another rank is left to rounds of progress.

// maxPiece is about the most that is moved at once.
const maxPiece = 1 << 20

// pacing makes a local target's queue pause after each piece.
type pacing struct {
	moved     int // since the queue was last empty or paused
	paused    bool
	callers   int  // in pumpInPieces, which will resume it
	scheduled bool // a round of progress will, if there are none
}

func (t *Transfer) isLong() bool { return t.Place.Size() > maxPiece }

func (w *Window) isLocal(target int) bool { return w.mapped != nil || target == w.comm.Rank() }

// copyInPieces carries out a plain read or write.
func (w *Window) copyInPieces(t *Transfer, memory []byte) {
	w.longCalls++
	defer w.endLongCall()
	for !t.finished {
		t.copyPiece(memory)
		w.stepAside(t)
	}
}

// stepAside finishes t if the window has failed meanwhile, since its memory may then be gone.
func (w *Window) stepAside(t *Transfer) {
	w.comm.Engine().StepAside()
	if err := w.comm.Err(); err != nil {
		t.finish(err)
	}
}

// goesBackwards reports whether t must do its last piece first, or else overwrite bytes that it has yet to read.
func (t *Transfer) goesBackwards(memory []byte) bool {
	if !t.isOneCopy() {
		return false
	}
	var dst []byte
	t.Place.Runs(0, t.Place.Size(), func(offset, length int) bool {
		dst = memory[offset:][:length]
		return false
	})
	src := t.local().Bytes
	if t.Fetch {
		dst, src = src, dst
	}
	return datatype.Overlap(dst, src) && addressOf(dst) > addressOf(src)
}

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

// keepLongOperand is keepOperand in pieces.
func (w *Window) keepLongOperand(t *Transfer) {
	if t.isOneCopy() && !w.lockAll {
		return // copyInPieces will take it, in the order that is safe
	}
	w.longCalls++
	defer w.endLongCall()
	w.comm.Engine().Unlock() // clearing so much memory takes long too
	operand := make([]byte, t.Operand.Size())
	w.comm.Engine().Lock()
	for from := 0; from < len(operand) && w.comm.Err() == nil; from += maxPiece {
		t.Operand.Pack(operand[from:min(from+maxPiece, len(operand))], from)
		w.comm.Engine().StepAside()
	}
	t.Operand = datatype.Buffer{Bytes: operand, Type: t.Operand.Type}
}

// pumpInPieces pumps q until t is finished, or has to wait for another rank.
func (w *Window) pumpInPieces(q *queue, t *Transfer) {
	w.longCalls++
	defer w.endLongCall()
	q.pacing.callers++
	for more := true; more; more = q.pacing.paused && !t.finished {
		w.resume(q)
		w.comm.Engine().StepAside()
	}
	q.pacing.callers--
	if q.pacing.paused {
		w.resumeLater(q)
	}
}

// pauses reports whether q, which has more to move, must first let others have the lock.
func (w *Window) pauses(q *queue) bool { return q.pacing.moved >= maxPiece && w.pause(q) }

func (w *Window) pause(q *queue) bool {
	if w.comm.Err() != nil {
		return false // its transfers only fail, and no round of progress may follow
	}
	q.pacing.paused = true
	w.resumeLater(q)
	return true
}

func (w *Window) resume(q *queue) {
	q.pacing.moved = 0
	q.pacing.paused = false
	w.pump(q)
}

func (w *Window) resumeLater(q *queue) {
	p := &q.pacing
	switch {
	case p.callers > 0 || p.scheduled:
	case w.comm.Err() != nil:
		w.resume(q)
	default:
		p.scheduled = true
		w.comm.Engine().NextRound(func() {
			p.scheduled = false
			if p.paused && p.callers == 0 {
				w.resume(q)
			}
		})
	}
}

func (w *Window) endLongCall() {
	w.longCalls--
	w.comm.Engine().WakePeer(w.comm.Peer(w.comm.Rank())) // for awaitLongCalls
}

// awaitLongCalls fails only once the engine has stopped, after which no call does another piece.
func (w *Window) awaitLongCalls(op string) {
	_ = w.comm.Engine().Await(context.Background(), op, noLongCalls{w})
}

type noLongCalls struct{ w *Window }

func (n noLongCalls) Ready(bool) bool { return n.w.longCalls == 0 }
