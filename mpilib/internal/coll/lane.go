package coll

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A Lane is where one communicator's collectives take turns.
type Lane struct {
	auditor   *Auditor
	e         *engine.Engine
	comm      *engine.Comm
	title     string // for messages; may be empty
	spansJobs bool

	busy atomic.Bool // a blocking call has the turn; set only under the engine's lock

	// Under the engine's lock.
	history    history
	audit      auditState
	worker     worker
	closed     bool
	agreements uint64            // how many this rank has entered
	subsets    map[uint64]uint64 // how many communicators have been made of each set of ranks

	// Owned by the call that has the turn.
	turn
	all     team
	top     level // nil until a call first communicates
	starred int   // calls made on a star or a circle
	settled bool  // top is for good
	segment *engine.Segment
	pending []transfer
	scratch []byte
	used    int  // of scratch
	crowded bool // at the last wait, this rank had to share its processor
	operand []byte
	starts  [2][]int
}

// turn is the state of the call that is running.
type turn struct {
	ctx    context.Context
	name   string
	digest uint64
	op     *reduce.Op
	elem   int   // bytes in an element
	err    error // the first failure
}

// NewLane returns the lane of a new communicator.
func (a *Auditor) NewLane(comm *engine.Comm, title string) *Lane {
	l := &Lane{auditor: a, e: a.e, comm: comm, title: title, history: history{digest: Mix(0, comm.ID())}}
	l.all = team{lane: l, rank: comm.Rank(), size: comm.Size()}
	l.worker.run = l.work
	for rank := 0; comm.ID() != engine.WorldID && rank < comm.Size(); rank++ {
		l.spansJobs = l.spansJobs || comm.Peer(rank) >= a.job.Size
	}
	a.e.Lock()
	defer a.e.Unlock()
	a.add(l)
	return l
}

// Do runs a blocking collective.
func (l *Lane) Do(ctx context.Context, c *Call) error {
	if err := l.Begin(ctx, &c.Signature); err != nil {
		return err
	}
	l.Step(c)
	return l.End()
}

// Begin takes the turn for a blocking collective made of calls to [Lane.Step],
// once earlier nonblocking ones have ended. Unless it fails, [Lane.End] must follow.
func (l *Lane) Begin(ctx context.Context, s *Signature) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.e.Lock()
	if err := l.admit(s); err != nil {
		l.e.Unlock()
		return err
	}
	l.busy.Store(true)
	next := turn{ctx: ctx, name: s.Kind.String(), digest: l.history.digest}
	if l.worker.active {
		if err := l.awaitWorker(ctx, next.name); err != nil {
			l.busy.Store(false)
			l.e.Unlock()
			return err
		}
	}
	l.e.Unlock()
	l.turn, l.used = next, 0
	return nil
}

// End gives up the turn, and returns the call's first failure.
func (l *Lane) End() error {
	err := l.err
	l.busy.Store(false)
	return err
}

// Note records a collective that needs no communication, and returns a number
// that all ranks get and that no other call gives.
func (l *Lane) Note(ctx context.Context, s *Signature) (uint64, error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	l.e.Lock()
	defer l.e.Unlock()
	err := l.admit(s)
	return l.history.digest, err
}

// NoteSubset is Note for a call that only some ranks make. set is a hash of which.
func (l *Lane) NoteSubset(ctx context.Context, set uint64) (uint64, error) {
	l.e.Lock()
	defer l.e.Unlock()
	if err := cmp.Or(ctx.Err(), l.comm.Err()); err != nil {
		return 0, err
	}
	if l.subsets == nil {
		l.subsets = map[uint64]uint64{}
	}
	l.subsets[set]++
	return Mix(Mix(l.comm.ID(), set), l.subsets[set]), nil
}

// Digest returns, during a turn, a number that all ranks get and that no other call gives.
func (l *Lane) Digest() uint64 { return l.digest }

// Err returns, during a turn, the call's first failure.
func (l *Lane) Err() error { return l.err }

// admit records a call if the lane can take it. The engine's lock is held.
func (l *Lane) admit(s *Signature) error {
	if err := l.broken(); err != nil {
		l.hear(err)
		return err
	}
	if l.busy.Load() {
		return errOverlap(l.history.runs[l.history.newest].Kind)
	}
	l.history.record(s)
	l.auditor.touch(l)
	return nil
}

// broken returns why no collective can succeed any more, or nil. The engine's lock is held.
func (l *Lane) broken() error {
	if err := l.comm.Err(); err != nil {
		return err
	}
	if l.closed {
		return errClosed
	}
	if !l.auditor.anyFailed {
		return nil
	}
	if failed := l.comm.Failed(); len(failed) > 0 {
		return l.e.PeerErr(l.comm.Peer(failed[0]))
	}
	return nil
}

// Close ends the lane, unless a collective is still running on it. It waits for no other rank.
func (l *Lane) Close() error {
	l.e.Lock()
	var err error
	switch {
	case l.closed:
		err = errClosed
	case l.busy.Load() || l.worker.active:
		err = errOverlap(l.history.runs[l.history.newest].Kind)
	default:
		l.end(Close)
		l.comm.Free()
	}
	l.e.Unlock()
	if err == nil {
		l.release()
	}
	return err
}

// end records the last call. The engine's lock is held.
func (l *Lane) end(kind Kind) {
	l.audit.void = l.broken() != nil
	l.closed = true
	l.history.record(&Signature{Kind: kind})
	l.auditor.touch(l)
}

// release frees the memory of a lane on which nothing will run again.
func (l *Lane) release() {
	if l.segment != nil {
		l.segment.Close()
	}
	l.top, l.segment, l.scratch, l.operand = nil, nil, nil, nil
}

// Alloc returns n bytes, aligned for any type, that last until the turn ends.
func (l *Lane) Alloc(n int) []byte { return l.alloc(n) }

func (l *Lane) alloc(n int) []byte {
	const align = 64
	start := l.used
	l.used += roundUp(n, align)
	if l.used > len(l.scratch) {
		// Pieces already handed out keep the old array alive, and the next such call fits.
		l.scratch = make([]byte, l.used)
	}
	return l.scratch[start:][:n:n]
}

// blank returns n bytes that are free between calls to combine.
func (l *Lane) blank(n int) []byte {
	if len(l.operand) < n {
		l.operand = make([]byte, roundUp(n, 64))
	}
	return l.operand[:n]
}

// combine sets dst to a op b. It may be either of them.
func (l *Lane) combine(dst, a, b []byte) {
	if l.err != nil {
		return
	}
	if l.op.IsUser() && same(dst, b) {
		b = append(l.blank(len(dst))[:0], dst...)
	}
	l.op.Combine(dst, a, b)
}
