package rma

import (
	"cmp"
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

const (
	// SpinLockSize is the shared memory that each Part takes besides its bytes.
	SpinLockSize = cache.LineSize
	// lockSpins outlasts the update of one message's worth, unless its rank has lost the CPU.
	lockSpins = 256
	// pollEvery keeps a rank that repeats an atomic call serving others, and sharing its CPU with them.
	pollEvery = 32
)

// A Part is one rank's memory in a window that every rank has mapped.
// An origin updates it atomically by itself, under its spin lock.
type Part struct {
	Bytes  []byte
	holder *atomic.Uint32 // 1 + the rank that holds the spin lock, or 0

	ordering ordering
	operand  []byte // scratch, under the spin lock
}

// NewPart returns the part whose spin lock is in the SpinLockSize aligned bytes of lock, which begin as zeros.
func NewPart(memory, lock []byte) Part {
	return Part{Bytes: memory, holder: (*atomic.Uint32)(unsafe.Pointer(&lock[0]))}
}

// tryLock spins for a short time. If that fails, it returns the rank that held the lock last.
func (p *Part) tryLock(rank int) (holder int, locked bool) {
	for spins := 0; ; spins++ {
		switch seen := p.holder.Load(); {
		case seen == 0 && p.lockIfFree(rank):
			return rank, true
		case seen != 0 && spins >= lockSpins:
			return int(seen) - 1, false
		}
		cache.Pause()
	}
}

func (p *Part) lockIfFree(rank int) bool {
	locked := p.holder.CompareAndSwap(0, uint32(rank)+1)
	p.ordering.show()
	return locked
}

func (p *Part) isHeldBy(rank int) bool { return p.holder.Load() == uint32(rank)+1 }

// tryUpdate carries out an atomic access to one element, unless the spin lock stays taken.
func (p *Part) tryUpdate(rank int, equal equality, a *Access, operand, previous []byte) bool {
	element := p.Bytes[a.offset:][:len(previous)]
	if _, locked := p.tryLock(rank); !locked {
		return false
	}
	p.operand = append(p.operand[:0], operand...) // or the caller's would move to the heap
	copy(previous, element)
	update(a.action, a.op, equal, element, p.operand)
	p.unlock()
	return true
}

// copyRun reads or writes the start of memory.
func copyRun(action Action, buffer, memory []byte) {
	dst, src := memory, buffer
	if action == Read {
		dst, src = buffer, memory
	}
	if len(buffer) == 8 { // the commonest length needs no call
		*(*[8]byte)(dst) = [8]byte(src)
	} else {
		copy(dst, src)
	}
}

// copyMapped is TryCopy for memory that this process has.
func (w *Window) copyMapped(action Action, buffer, memory []byte) {
	copyRun(action, buffer, memory)
	if copies := &w.lockFree.copies; !copies.add(progressEvery) {
		copies.set(0)
		w.openLockFree()
		w.comm.Engine().Progress()
	}
}

// updateMapped is TryAtomic for mapped memory. It leaves any wait, and any error, to a Transfer.
func (w *Window) updateMapped(a *Access, operand, previous []byte) bool {
	e := w.comm.Engine()
	if e.PeerErr(w.comm.Peer(a.target)) != nil {
		return false
	}
	if !w.mapped[a.target].tryUpdate(w.comm.Rank(), w.memory.Equal, a, operand, previous) {
		return false
	}
	e.NoteProgress()
	if !w.lockFree.updates.add(pollEvery) {
		w.openLockFree()
		w.poll(a.target)
	}
	return true
}

// pollSometimes is for an atomic call that did not wait.
func (w *Window) pollSometimes(target int) {
	if !w.lockFree.updates.add(pollEvery) {
		w.poll(target)
	}
}

// poll may release the engine's lock for a moment.
func (w *Window) poll(target int) {
	w.lockFree.updates.set(0)
	if !w.comm.Engine().Progress() {
		w.comm.Idle(target)
	}
}

// obstacle returns the error that a message to target would meet.
func (w *Window) obstacle(target int) error {
	return cmp.Or(w.comm.Err(), w.comm.Engine().PeerErr(w.comm.Peer(target)))
}

// pumpMapped carries out the transfers of q itself, until one has to wait.
func (w *Window) pumpMapped(q *queue) {
	for q.grant == nil && q.ping == nil && q.head() != nil && !w.pauses(q) {
		t := q.head()
		part := &w.mapped[t.Target]
		if err := w.obstacle(t.Target); err != nil {
			t.finish(err)
			continue
		}
		if !t.Atomic {
			q.pacing.moved += t.copyPiece(part.Bytes)
			continue
		}
		if holder, locked := part.tryLock(w.comm.Rank()); !locked {
			w.ping(holder, q, part)
			return
		}
		r := receipt{w: w, q: q, pieces: w.pieces[:0]}
		err := r.applyAndUnlock(t, part)
		r.deliver(err)
		clear(r.pieces)
		w.pieces = r.pieces
	}
}

// applyAndUnlock does what the target would do with the next message of the queue.
func (r *receipt) applyAndUnlock(first *Transfer, part *Part) (err error) {
	defer part.unlock() // a C program's buffer may fault
	w := r.w
	r.q.pacing.moved += r.fillMessage(first)
	m := first.message(w.runs)
	if first.Fetch {
		m.answer = answerBytes
	}
	m.operand = packOperands(w.scratchPacket(), m.action, r.pieces)
	memory := w.memory
	memory.Bytes = part.Bytes
	w.previous, err = memory.apply(&m, w.previous[:0])
	if first.Fetch {
		r.staged = w.previous
	}
	return err
}

// ping asks the holder of a part's spin lock for an empty answer, and then tries the lock again.
// So the wait is an ordinary one: it frees the CPU, ends if the holder dies, and shows in a stall report.
func (w *Window) ping(holder int, q *queue, part *Part) {
	q.ping = w.comm.PostRecv(engine.Service, &datatype.Buffer{}, holder, answerTag)
	q.ping.OnDone(pong{w, q, part, holder})
	w.send(holder, &message{action: Read, answer: answerEmpty}, nil)
	w.comm.Engine().HastenBackground()
}

type pong struct {
	w      *Window
	q      *queue
	part   *Part
	holder int
}

func (p pong) Completed(answer *engine.Request) {
	// A rank that died during an update may have left an element half changed.
	detached := p.w.mapped == nil
	if answer.Err != nil && !detached && p.part.isHeldBy(p.holder) {
		for t := p.q.head(); t != nil; t = p.q.head() {
			t.finish(answer.Err)
		}
	}
	answer.Release()
	p.q.ping = nil
	p.w.pump(p.q)
}
