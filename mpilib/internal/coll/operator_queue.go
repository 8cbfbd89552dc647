package coll

import (
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A C program's operator may expect to run only on a thread that is inside an MPI call.
// For a task with OpOnCaller set, the worker therefore queues each use of the operator and
// waits, and the program's waits and tests run what is queued. Any of them does so, not only
// the wait for that task, since what the program waits for may depend on it through another rank.
//
// All of this file expects the engine's lock to be held, and releases it around an operator.

// An operatorCall is one use of an operator that a worker waits for.
type operatorCall struct {
	op        *reduce.Op
	dst, a, b []byte
	done      *engine.Request
}

// awaitOperator has a wait or a test of the program's set dst to a op b.
func (r *Runner) awaitOperator(dst, a, b []byte) {
	t := r.sequence.table
	done := r.comm.NewRequest(r.name, nil)
	t.operatorCalls = append(t.operatorCalls, operatorCall{r.op, dst, a, b, done})

	wake := r.comm.NewRequest(r.name, nil) // any completion makes the waiters look again
	wake.Complete(nil)
	wake.Release()

	_ = r.e.Wait(context.Background(), r.name, done) // only a context makes it fail
	r.fail(done.Err)
	t.operatorCalls = slices.DeleteFunc(t.operatorCalls, func(c operatorCall) bool { return c.done == done })
	done.Release()
}

// RunOperators runs the operators that workers have queued, and reports whether there were any.
func (t *Table) RunOperators() bool {
	ran := false
	for len(t.operatorCalls) > 0 {
		t.runOperator()
		ran = true
	}
	return ran
}

func (t *Table) runOperator() {
	c := t.operatorCalls[0]
	t.operatorCalls = slices.Delete(t.operatorCalls, 0, 1)
	generation := c.done.Generation()
	t.combineUnlocked(c)
	if c.done.Generation() == generation { // the worker has gone if the session has stopped
		c.done.Complete(nil)
	}
}

// combineUnlocked takes the lock again even if the operator panics, since a caller may have deferred its release.
func (t *Table) combineUnlocked(c operatorCall) {
	t.e.Unlock()
	defer t.e.Lock()
	c.op.Combine(c.dst, c.a, c.b)
}

type backgroundKey struct{}

// Background is the context of a goroutine of the library's own, whose waits run no operators.
var Background = context.WithValue(context.Background(), backgroundKey{}, true)

func isProgram(ctx context.Context) bool { return ctx.Value(backgroundKey{}) == nil }

// Wait is [engine.Engine.Wait] for a goroutine of the program's. It runs queued operators meanwhile.
func (t *Table) Wait(ctx context.Context, op string, r *engine.Request) error {
	if r.Done() { // apart from the rest, so that it is inlined
		return nil
	}
	return t.wait(ctx, op, r)
}

func (t *Table) wait(ctx context.Context, op string, r *engine.Request) error {
	generation := r.Generation() // another goroutine may release r
	for t.opOnCallerTasks > 0 && !r.Done() && isProgram(ctx) {
		if err := t.WaitAny(ctx, op, r); err != nil || r.Generation() != generation {
			return err
		}
	}
	return t.e.Wait(ctx, op, r)
}

// WaitAny is [engine.Engine.WaitAny] for a goroutine of the program's. It also returns once it has run an operator.
func (t *Table) WaitAny(ctx context.Context, op string, example *engine.Request) error {
	if t.RunOperators() {
		return nil
	}
	return t.e.WaitAny(ctx, op, example)
}

// Await is [engine.Comm.Await] for a goroutine of the program's. It runs queued operators meanwhile.
func (t *Table) Await(ctx context.Context, c *engine.Comm, op string, peer int, cond engine.Condition) error {
	for t.opOnCallerTasks > 0 && isProgram(ctx) {
		if err := c.Await(ctx, op, peer, &orOperator{t, cond}); err != nil || cond.Ready(false) {
			return err
		}
		t.RunOperators()
	}
	return c.Await(ctx, op, peer, cond)
}

// orOperator is a condition that also holds while an operator is queued.
type orOperator struct {
	table *Table
	cond  engine.Condition
}

func (o *orOperator) Ready(parking bool) bool {
	return len(o.table.operatorCalls) > 0 || o.cond.Ready(parking)
}

// waitFor waits for a request, and runs queued operators unless this is the worker.
func (r *Runner) waitFor(request *engine.Request) error {
	if r.task != nil {
		return r.e.Wait(r.ctx, r.name, request)
	}
	return r.sequence.table.Wait(r.ctx, r.name, request)
}

// waitUntil is waitFor for a condition that the rank peer will bring about.
func (r *Runner) waitUntil(peer int, cond engine.Condition) error {
	if r.task != nil {
		return r.comm.Await(r.ctx, r.name, peer, cond)
	}
	return r.sequence.table.Await(r.ctx, r.comm, r.name, peer, cond)
}
