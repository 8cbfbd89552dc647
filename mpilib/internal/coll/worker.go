package coll

import (
	"cmp"
	"context"
	"errors"
	"runtime"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A worker runs a lane's nonblocking collectives in the order in which they
// were started. Its goroutine exists only while there are some.
type worker struct {
	run         func() // the lane's work method, bound once so that starting it allocates nothing
	active      bool
	first, last *job
	spare       *job
	failed      error           // once a job fails, so does every later one
	drained     *engine.Request // what a blocking call waits on for its turn
}

// A job is a nonblocking collective that has been started.
type job struct {
	Call
	lane    *Lane
	digest  uint64
	request *engine.Request
	cause   error // of its cancellation
	next    *job
}

// Start begins a nonblocking collective, and hands its request to wrap with the
// engine's lock held.
func Start[R any](l *Lane, c *Call, wrap func(*engine.Request) R) R {
	l.e.Lock()
	r := wrap(l.enqueue(c))
	l.e.Unlock()
	// With one processor the worker would not send anything until the caller waits.
	runtime.Gosched()
	return r
}

func (l *Lane) enqueue(c *Call) *engine.Request {
	if err := l.admit(&c.Signature); err != nil {
		r := l.comm.NewRequest(c.Kind.Nonblocking(), nil)
		r.Complete(err)
		return r
	}
	w := &l.worker
	j := w.spare
	if j == nil {
		j = new(job)
	}
	w.spare = j.next
	*j = job{Call: *c, lane: l, digest: l.history.digest, request: l.comm.NewRequest(c.Kind.Nonblocking(), j)}
	if w.first == nil {
		w.first = j
	} else {
		w.last.next = j
	}
	w.last = j
	if !w.active {
		w.active = true
		go w.run()
	}
	return j.request
}

// Cancel implements engine.Canceler. Revocation makes the worker give the job up.
func (j *job) Cancel(cause error) {
	j.cause = errCancelled(j.Kind.Nonblocking(), cause)
	j.lane.comm.Revoke(j.cause)
}

func (l *Lane) work() {
	w := &l.worker
	l.e.Lock() // a deferred Unlock would bury a panic of the program's operator under its own
	for w.first != nil {
		j := w.first
		l.turn, l.used = turn{ctx: context.Background(), name: j.Kind.Nonblocking(), digest: j.digest}, 0
		if err := l.comm.Err(); err != nil || w.failed != nil {
			l.fail(cmp.Or(w.failed, err))
		}
		l.e.Unlock()
		l.Step(&j.Call)
		l.e.Lock()
		if l.err != nil && j.cause != nil && !errors.Is(j.cause, engine.ErrClosed) {
			l.err = j.cause
		}
		j.request.Complete(l.err)
		w.first, w.failed = j.next, l.err
		*j = job{next: w.spare}
		w.spare = j
	}
	w.active = false
	if w.drained != nil {
		w.drained.Complete(w.failed)
	}
	l.e.Unlock()
}

// awaitWorker waits, for an admitted call, until the worker has nothing left.
// The engine's lock is held.
func (l *Lane) awaitWorker(ctx context.Context, name string) error {
	r := l.comm.NewRequest(name, nil)
	l.worker.drained = r
	err := l.e.Wait(ctx, name, r)
	l.worker.drained = nil
	if err != nil {
		r.Complete(l.giveUp(name, err))
	}
	err = r.Err
	r.Release()
	return err
}
