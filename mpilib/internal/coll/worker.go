package coll

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/audit"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A Task is a nonblocking collective: a function for the worker to run, with its arguments.
// A Run that takes them from the Task, and so captures nothing, allocates nothing.
type Task struct {
	Run func(r *Runner, t *Task)
	Call

	// Arguments of [Runner.Exchange].
	DstOf, SrcOf ByRank
}

// A worker runs a sequence's tasks in the order in which they were started.
// It has a goroutine only while there are some.
type worker struct {
	run         func() // the sequence's runWorkers method, bound once so that starting it allocates nothing
	active      bool
	starting    atomic.Bool // its goroutine has yet to run
	first, last *queuedTask
	spare       *queuedTask
	failed      error           // once a task fails, so does every later one
	drained     *engine.Request // what a blocking call waits on, until the queue is empty
}

type queuedTask struct {
	Task
	comm     *engine.Comm
	digest   uint64
	confirms audit.Confirmation
	request  *engine.Request
	cause    error // of its cancellation
	next     *queuedTask
}

// Start queues a copy of t, and calls wrap on its request with the engine's lock held.
func Start[R any](s *Sequence, t *Task, wrap func(*engine.Request) R) R {
	s.e.Lock()
	r := wrap(s.enqueue(t))
	s.e.Unlock()
	// With one processor the worker would not send anything until the caller waits.
	runtime.Gosched()
	if s.worker.starting.Load() { // for fairness, Go now and then resumes the caller first
		runtime.Gosched()
	}
	return r
}

func (s *Sequence) enqueue(t *Task) *engine.Request {
	digest, err := s.admit(&t.Signature)
	if err != nil {
		r := s.comm.NewRequest(t.Kind.Nonblocking(), nil)
		r.Complete(err)
		return r
	}
	w := &s.worker
	q := w.spare
	if q == nil {
		q = new(queuedTask)
	}
	w.spare, q.next = q.next, nil
	q.Task = *t
	q.comm = s.comm
	q.digest = digest
	q.confirms = s.confirmation(&t.Signature)
	q.request = s.comm.NewRequest(t.Kind.Nonblocking(), q)
	if w.first == nil {
		w.first = q
	} else {
		w.last.next = q
	}
	w.last = q
	if t.OpOnCaller {
		s.table.opOnCallerTasks++
	}
	if !w.active {
		w.active = true
		w.starting.Store(true)
		s.startWorker()
	}
	return q.request
}

// Cancel implements engine.Canceler. Revocation makes the worker give the task up.
func (q *queuedTask) Cancel(cause error) {
	q.cause = errCancelled(q.Kind.Nonblocking(), cause)
	q.comm.Revoke(q.cause)
}

// work runs tasks until there are none, and reports whether the table keeps its goroutine.
func (s *Sequence) work() (kept bool) {
	s.worker.starting.Store(false)
	w := &s.worker
	s.e.Lock() // no deferred Unlock: if a user's operator panicked, it would fail too and hide that panic
	for w.first != nil {
		q := w.first
		w.failed = s.runTask(q)
		if w.failed == nil {
			s.log.Confirm(q.confirms)
		}
		q.request.Complete(w.failed)
		if q.OpOnCaller {
			s.table.opOnCallerTasks--
		}
		w.first = q.next
		*q = queuedTask{next: w.spare}
		w.spare = q
	}
	w.active = false
	if w.drained != nil {
		w.drained.Complete(w.failed)
	}
	closes := s.closing && !s.log.Closed()
	if closes {
		s.end()
	}
	kept = s.table.spare.keep()
	s.e.Unlock()
	if closes {
		s.runner.release()
	}
	return kept
}

// runTask releases the engine's lock while the task runs.
func (s *Sequence) runTask(q *queuedTask) error {
	r := &s.runner
	r.reset(context.Background(), q.Kind.Nonblocking(), q.digest, &q.Task)
	r.fail(cmp.Or(s.worker.failed, s.comm.Err()))
	s.e.Unlock()
	q.Run(r, &q.Task)
	s.e.Lock()
	if r.Err() != nil && q.cause != nil && !errors.Is(q.cause, mpierr.ErrClosed) {
		return q.cause
	}
	return r.Err()
}

// awaitWorker waits, for an admitted call, until the worker has nothing left.
func (s *Sequence) awaitWorker(ctx context.Context, name string) error {
	r := s.comm.NewRequest(name, nil)
	s.worker.drained = r
	err := s.table.Wait(ctx, name, r)
	s.worker.drained = nil
	if err != nil {
		r.Complete(s.giveUp(name, err))
	}
	err = r.Err
	r.Release()
	return err
}
