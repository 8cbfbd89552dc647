// Package agree gives the surviving ranks of a communicator one answer, for Agree and Shrink.
//
// A session has a [Table], in which each communicator is opened as a [Comm]. The
// protocol is in round.go and the order of calls in sequence.go; neither does
// I/O or knows the engine. This file feeds them ballots and news of ranks that
// have gone, under the engine's lock. A closed communicator leaves the table as
// soon as its calls are decided, unless a link has broken. No ballot puts anything there.
//
// The package does not detect failures. A rank counts as gone only once the engine
// has proof. If a link ends and no proof comes, no answer is given: see suspects.go.
package agree

import (
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A Table holds the agreements of a session. Its methods, and those of its
// communicators, are called without the engine's lock.
type Table struct {
	e       *engine.Engine
	config  Config
	comms   map[uint64]*Comm
	peak    int // of len(comms)
	stopped bool
	dropped bool // a ballot has come for a communicator that this rank may have had yet to make
	// excused says that a failure has kept this rank from some call, so it may rightly miss others.
	excused bool
}

// Config is what a Table needs of its session. The functions are called with the engine's lock, and must not block.
type Config struct {
	// Mismatch hears that the ranks have not made the same calls, whether or not any call returns that.
	Mismatch func(error)
	// SeekProof is called again and again, with attempts from 0, while a call waits for proof that a peer has ended.
	SeekProof func(peer, attempt int)
}

// NewTable returns the table of a session.
func NewTable(e *engine.Engine, config Config) *Table {
	t := &Table{e: e, config: config, comms: map[uint64]*Comm{}}
	e.Lock()
	defer e.Unlock()
	e.HandleActive(engine.TopicBallot, t.onBallot)
	e.OnFailure(t.onNews)
	e.OnProof(t.onNews)
	return t
}

// Stop ends this rank's part in every agreement. It must precede the engine's
// Finish, from which the other ranks conclude that this one will say no more.
func (t *Table) Stop() {
	t.e.Lock()
	defer t.e.Unlock()
	t.stopped = true
	for _, c := range t.comms {
		t.excused = t.excused || c.sequence.waits()
		c.wakeCaller()
	}
}

// Excuse says that a failure has kept a communicator from this rank's program, though the other ranks may use it.
func (t *Table) Excuse() {
	t.e.Lock()
	defer t.e.Unlock()
	t.excused = true
}

func (t *Table) onBallot(peer int, payload []byte) {
	b := decodeBallot(payload)
	if b == nil {
		return
	}
	c := t.comms[b.Comm]
	switch {
	case b.Kind == missed:
		if !t.excused {
			t.config.Mismatch(errMissed(b.From, b.To))
		}
	case c == nil:
		reply := b.replyToUnknown(t.e.Closed(b.Comm))
		t.dropped = t.dropped || reply == nil && !b.Made
		if reply != nil && !t.stopped {
			t.e.SendActive(peer, engine.TopicBallot, reply.encode())
		}
	case !c.accepts(b, peer):
	case t.stopped:
		if r := c.sequence.round; r != nil && b.Round == r.number && b.Kind == vote {
			r.compare(b)
		}
	default:
		c.sequence.receive(b)
		c.settle()
	}
}

// accepts reports whether b is from the rank that it says, and names only ranks of c.
func (c *Comm) accepts(b *ballot, peer int) bool {
	outside := func(rank int32) bool { return rank < 0 || int(rank) >= c.comm.Size() }
	return !outside(b.From) && c.comm.Peer(int(b.From)) == peer && !slices.ContainsFunc(b.failed, outside)
}

// onNews hears that a peer's link has ended, or that the peer has.
func (t *Table) onNews(int) {
	if t.stopped {
		return
	}
	for _, c := range t.comms {
		c.sequence.advance()
		c.settle()
		c.watchSuspects()
	}
}

// A Comm is a communicator's part in agreements.
type Comm struct {
	table    *Table
	comm     *engine.Comm
	sequence sequence
	busy     bool  // a caller is waiting
	refusal  error // why the sequence is closed

	// suspected counts the checks for which each suspect has held up a call. It is nil unless another is due.
	suspected map[int]int

	// A Shrink that its caller has given up, and who hears of its decision.
	abandoned *call
	unclaimed func(Decision)
}

// Open adds a new communicator.
func (t *Table) Open(comm *engine.Comm) *Comm {
	c := &Comm{table: t, comm: comm, sequence: sequence{voters: members{comm, t}}}
	t.e.Lock()
	defer t.e.Unlock()
	c.sequence.madeLate = t.dropped
	if !t.stopped {
		t.comms[comm.ID()] = c
	}
	return c
}

// Close refuses further calls. Those already made still count.
func (c *Comm) Close() {
	c.table.e.Lock()
	defer c.table.e.Unlock()
	c.refusal = errCommClosed
	if !c.table.stopped {
		c.sequence.close()
		c.settle()
	}
}

func (c *Comm) wakeCaller() {
	if c.busy {
		c.table.e.WakePeer(c.comm.Peer(c.comm.Rank()))
	}
}

// settle follows every change to the sequence.
func (c *Comm) settle() {
	if c.abandoned != nil && c.abandoned.outcome != nil {
		if !c.abandoned.outcome.mismatched() {
			go c.unclaimed(c.abandoned.decision())
		}
		c.abandoned, c.unclaimed = nil, nil
	}
	if c.sequence.cutBy != nil {
		c.table.excused = true
	}
	if c.sequence.ended() {
		c.table.comms = engine.Delete(c.table.comms, c.comm.ID(), &c.table.peak)
	}
}

// A Decision is what all survivors of an agreement get.
type Decision struct {
	OK     bool    // every counted vote was true
	Failed []int32 // ranks known to have died or left, ascending
	Round  uint64  // differs from that of the communicator's other decisions
}

func (c *call) decision() Decision { return Decision{c.outcome.OK, c.outcome.failed, c.round} }

// Agree votes in the communicator's next agreement. If ctx ends first the vote
// still counts, but every later Agree fails, on all ranks.
func (c *Comm) Agree(ctx context.Context, ok bool) (Decision, error) {
	return c.ask(ctx, Agree, ok, nil)
}

// Shrink agrees on the ranks that have failed. If ctx ends first this rank still counts as a survivor,
// but makes no further call, and unclaimed gets the decision on a goroutine of its own.
func (c *Comm) Shrink(ctx context.Context, unclaimed func(Decision)) (Decision, error) {
	return c.ask(ctx, Shrink, true, unclaimed)
}

func (c *Comm) ask(ctx context.Context, q Question, ok bool, unclaimed func(Decision)) (Decision, error) {
	e := c.table.e
	e.Lock()
	defer e.Unlock()
	if err := c.admit(q); err != nil {
		return Decision{}, err
	}
	defer c.settle()
	own := c.sequence.ask(q, ok)
	c.watchSuspects()
	err := ctx.Err()
	if err == nil {
		c.busy = true
		err = e.Await(ctx, q.String(), decided{c, own})
		c.busy = false
	}
	switch {
	case err == nil && own.outcome != nil:
		return c.answer(own)
	case c.sequence.cutBy != nil:
		return Decision{}, c.revoke(c.errCut())
	case err == nil || c.table.stopped || errors.Is(err, mpierr.ErrClosed):
		return Decision{}, errSessionClosed
	case q == Shrink:
		c.abandoned, c.unclaimed = own, unclaimed
	}
	c.giveUp(q)
	return Decision{}, errGivenUp(q, err)
}

// admit returns why this rank cannot ask q, or nil.
func (c *Comm) admit(q Question) error {
	switch {
	case c.table.stopped:
		return errSessionClosed
	case c.refusal != nil:
		return c.refusal
	case c.sequence.cutBy != nil:
		return c.revoke(c.errCut())
	case c.busy:
		c.giveUp(q)
		return errConcurrent
	case !c.sequence.allows(q):
		return c.revoke(errOutOfStep)
	}
	return nil
}

func (c *Comm) giveUp(q Question) {
	c.table.excused = true
	c.sequence.giveUp(q)
	if c.sequence.closed && c.refusal == nil {
		c.refusal = errLeft
	}
}

func (c *Comm) answer(own *call) (Decision, error) {
	switch o := own.outcome; {
	case o.Question == void:
		return Decision{}, c.revoke(errOutOfStep)
	case o.mismatched():
		return Decision{}, c.revoke(errMismatch(int(o.Agreer), int(o.Shrinker)))
	}
	return own.decision(), nil
}

func (c *Comm) revoke(cause error) error {
	c.comm.Revoke(cause)
	return cause
}

// decided is the engine's condition that a call has an outcome, or never will.
type decided struct {
	comm *Comm
	call *call
}

func (d decided) Ready(bool) bool {
	return d.call.outcome != nil || d.comm.sequence.cutBy != nil || d.comm.table.stopped
}

// members are a communicator's ranks as voters.
type members struct {
	*engine.Comm
	table *Table
}

func (m members) gone(rank int) bool { return m.Engine().HasEnded(m.Peer(rank)) }

func (m members) anySuspect() bool { return len(m.Suspects()) > 0 }

func (m members) mismatch(agreer, shrinker int) {
	m.table.config.Mismatch(errMismatch(agreer, shrinker))
}

func (m members) send(b *ballot) {
	m.Engine().SendActive(m.Peer(int(b.To)), engine.TopicBallot, b.encode())
}
