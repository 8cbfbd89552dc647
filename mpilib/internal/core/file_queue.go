package core

import (
	"context"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
)

// A fileQueue runs nonblocking transfers in the order in which they were started.
// Its goroutine exists only while there are some.
type fileQueue struct {
	mu    sync.Mutex
	tasks []fileTask // the first is running
}

type fileTask struct {
	run     func(context.Context) error
	request Request
}

func (q *fileQueue) start(f *File, op string, run func(context.Context) error) Request {
	request := f.c.StartManual(op)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks = append(q.tasks, fileTask{run, request})
	if len(q.tasks) == 1 {
		go q.work(f, q.tasks[0])
	}
	return request
}

func (q *fileQueue) work(f *File, task fileTask) {
	defer f.c.e.GuardFaults()()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	go f.showProgress(ctx)
	for more := true; more; {
		err := task.run(coll.Background)
		request := task.request
		task, more = q.next()
		request.Complete(err)
	}
}

// next drops the task that has run, and returns the one after it.
func (q *fileQueue) next() (task fileTask, exists bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.tasks[0] = fileTask{}
	q.tasks = q.tasks[1:]
	if len(q.tasks) == 0 {
		return fileTask{}, false
	}
	return q.tasks[0], true
}

// drain waits until the tasks so far have run.
func (q *fileQueue) drain(ctx context.Context, f *File, op string) {
	q.mu.Lock()
	idle := len(q.tasks) == 0
	q.mu.Unlock()
	if !idle {
		last := q.start(f, op, func(context.Context) error { return nil })
		_, _ = last.Wait(context.WithoutCancel(ctx), op) // it cannot fail
	}
}

// showProgress keeps a wait for a long transfer from being taken for a stall, for as long as the file system answers.
func (f *File) showProgress(ctx context.Context) {
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for seen := f.systemCalls.Load(); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		if calls := f.systemCalls.Load(); calls != seen {
			seen = calls
			f.c.StartManual("").Complete(nil) // any completion is progress
		}
	}
}
