package engine

import (
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A receiver copies a message itself when it pulls it from a sender on its node, or is its own
// sender. It holds the lock meanwhile, so a long message goes a piece for each round of progress.
// Between two pieces the transports are polled, and another goroutine can have the lock.

// copyPiece is the most that is copied at once.
const copyPiece = transport.MaxPull

// A longCopy is a message that takes several pieces. Its requests may end between any two.
type longCopy struct {
	receive requestRef
	send    requestRef // if it is this rank's own
	step    func()     // in place of a message: see NextRound
}

// NextRound has a round of progress call step, which does a piece of some longer work.
// It is for callbacks, which cannot step aside. Stop calls a step that is left.
func (e *Engine) NextRound(step func()) { e.queueCopy(longCopy{step: step}) }

// StepAside is for a caller between two pieces of its own work. It runs the callbacks
// that are due, and gives each goroutine that waits for the lock a turn.
func (e *Engine) StepAside() {
	e.progress++
	if e.unsettled {
		e.settle()
	}
	if e.contenders.Load() == 0 {
		return
	}
	e.mu.Unlock()
	e.turns.Lock()   // or this goroutine would have the lock again before they woke
	e.turns.Unlock() //nolint:staticcheck // only the wait matters
	e.Lock()
}

func (e *Engine) endCopies() {
	for _, c := range e.copies {
		if c.step != nil {
			e.due = append(e.due, c.step)
		}
	}
	e.copies = nil
}

func (e *Engine) queueCopy(c longCopy) {
	for _, r := range [...]*Request{c.receive.r, c.send.r} {
		if r != nil {
			r.copying, r.tracked = true, true
		}
	}
	e.copies = append(e.copies, c)
	e.interruptSleep()
	e.HastenBackground()
}

// advanceCopy copies a piece of the oldest long message.
func (e *Engine) advanceCopy() {
	c := e.copies[0]
	if c.step != nil {
		e.dropOldestCopy()
		e.progress++
		c.step()
		return
	}
	r, s := c.receive.r, c.send.r
	switch {
	case c.receive.ended():
		if s != nil && !c.send.ended() {
			s.Complete(nil) // as a send to another rank would, whose Data is dropped
		}
	case s == nil:
		r.copying = e.pullPiece(r) && !r.Done()
	case c.send.ended():
		r.Complete(sendAbandoned())
	default:
		e.copyOwnPiece(r, s)
	}
	if !c.receive.ended() && r.copying {
		e.progress++
		return
	}
	e.dropOldestCopy()
}

func (e *Engine) dropOldestCopy() {
	e.copies[0].step = nil
	if len(e.copies) == 1 {
		e.copies = e.copies[:0] // which keeps its room for the next
	} else {
		e.copies = e.copies[1:]
	}
}

func sendAbandoned() error {
	return mpierr.Errorf(mpierr.ErrRevoked, "the matching send was abandoned")
}

func (e *Engine) copyFromSelf(r *Request) {
	s := e.requests.find(r.remote.request, r.peer)
	switch {
	case s == nil || s.state != awaitingCTS:
		r.Complete(sendAbandoned())
	case r.want <= copyPiece:
		e.copyOwnPiece(r, s)
	default:
		s.state = streaming
		e.receiving.push(r)
		e.queueCopy(longCopy{receive: r.ref(), send: s.ref()})
	}
}

func (e *Engine) copyOwnPiece(r, s *Request) {
	for end := min(r.moved+copyPiece, r.want); r.moved < end; {
		n := min(packedChunk, end-r.moved)
		r.data.Unpack(e.view(&s.data, r.moved, n), r.moved)
		r.moved += n
	}
	if r.moved == r.want {
		s.Complete(nil)
		r.Complete(nil)
	}
}

// pull reads what r still lacks from the sender's memory, and reports whether it has done
// so or will. If that is more than a piece, the sender must have been cleared to send.
func (e *Engine) pull(r *Request) bool {
	switch {
	case r.copying || r.remote.address == 0 || r.data.Layout != nil || r.peer.puller == nil:
		return false
	case r.want-r.moved <= copyPiece:
		return e.pullPiece(r)
	}
	e.queueCopy(longCopy{receive: r.ref()})
	return true
}

// pullPiece checks the guard word for each piece. If the sender had let go of its buffer,
// what was read is overwritten by Data already on its way, and r is not pulled again.
func (e *Engine) pullPiece(r *Request) bool {
	o := &r.remote
	from := max(r.moved, r.pulled)
	end := min(from+copyPiece, r.want)
	if !r.peer.puller.Pull(r.peer.index, r.data.Bytes[from:end], o.address+uint64(from), o.guard, o.request) {
		o.address = 0
		return false
	}
	r.pulled = end
	if end == r.want {
		e.finishReceive(r)
	}
	return true
}

// pullStalled pulls one receive whose sender is busy with something else.
func (e *Engine) pullStalled() bool {
	for e.nextPull != nil {
		r := e.nextPull
		e.nextPull = r.next
		e.requests.steps++
		if e.pull(r) {
			return true
		}
	}
	return false
}
