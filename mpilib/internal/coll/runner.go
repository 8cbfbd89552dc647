package coll

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/blocks"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A Runner runs the steps of one communicator's collectives. Only the collective that is
// running may use it, so it needs no lock. It takes the engine's to send, receive and wait.
type Runner struct {
	sequence *Sequence
	e        *engine.Engine
	comm     *engine.Comm

	// The running collective.
	ctx      context.Context
	name     string
	task     *Task      // nil for a blocking call
	call     board.Call // its digest, element size and first failure, which the board reads too
	op       *reduce.Op
	pending  []transfer
	setAside []transfer // see beside

	// How the ranks are arranged: see choose.go.
	all          group
	shared       *sharedPlacement
	top          level // nil until a call first communicates
	final        bool  // top will not change again, unless a board replaces its stand-in
	starCalls    int   // made so far
	standInCalls uint  // made since a board was refused; 0 once there is one
	boardMemory  *boardMemory
	votes        recordVotes
	groups       *twoGroups // nil until a call goes across

	// Memory that is kept from call to call.
	scratch              []byte
	used                 int // of scratch
	operand              []byte
	dstRanges, srcRanges []blocks.Range
	dstBlocks, srcBlocks []datatype.Buffer // empty between calls
}

// reset prepares for a collective.
func (r *Runner) reset(ctx context.Context, name string, digest uint64, task *Task) {
	r.task = task
	r.ctx = ctx
	r.name = name
	r.call.Digest = digest
	r.call.Err = nil
	r.call.Held = datatype.Type{}
	r.used = 0
}

// release frees the memory of a runner that will not be used again.
func (r *Runner) release() {
	if r.boardMemory != nil {
		r.sequence.table.boards.put(r.boardMemory)
	}
	r.top, r.boardMemory = nil, nil
	r.scratch, r.operand = nil, nil
}

// Digest returns a number that all ranks get and that no other collective gives.
func (r *Runner) Digest() uint64 { return r.call.Digest }

// Err returns the collective's first failure.
func (r *Runner) Err() error { return r.call.Err }

// fail ends the collective with err, and revokes the communicator so that no other
// rank waits for this one. It ignores nil. The engine's lock is held.
func (r *Runner) fail(err error) {
	if err != nil && r.call.Err == nil {
		r.call.Err = r.sequence.giveUp(r.name, r.sequence.log.Explain(r.ctx, r.name, err))
	}
}

// lockAndFail is fail for a caller that does not hold the lock.
func (r *Runner) lockAndFail(err error) {
	r.e.Lock()
	defer r.e.Unlock()
	r.fail(err)
}

// Alloc returns n bytes, aligned for any type, that last until the collective ends.
func (r *Runner) Alloc(n int) []byte {
	start := r.used
	r.used += blocks.RoundUp(n, alignment)
	if r.used > len(r.scratch) {
		// Earlier results keep the old array alive, and the next such collective fits the new one.
		r.scratch = make([]byte, r.used)
	}
	return r.scratch[start:][:n:n]
}

// expect makes room for n more bytes, so that many calls of Alloc do not each make a longer array.
func (r *Runner) expect(n int) {
	mark := r.used
	r.Alloc(n)
	r.used = mark
}

const alignment = 64

// combine sets dst to a op b. It may be either of them.
func (r *Runner) combine(dst, a, b []byte) {
	if r.call.Err != nil {
		return
	}
	if r.op.IsUser() {
		r.combineByUser(dst, a, b)
		return
	}
	r.op.Combine(dst, a, b)
}

func (r *Runner) combineByUser(dst, a, b []byte) {
	if blocks.Same(dst, b) { // which a user's operator does not allow
		if len(r.operand) < len(dst) {
			r.operand = make([]byte, blocks.RoundUp(len(dst), alignment))
		}
		b = append(r.operand[:0], dst...)
	}
	if r.task != nil && r.task.OpOnCaller {
		r.e.Lock()
		r.awaitOperator(dst, a, b)
		r.e.Unlock()
		return
	}
	r.op.Combine(dst, a, b)
}
