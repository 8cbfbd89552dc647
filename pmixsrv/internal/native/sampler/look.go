package sampler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/internal/job/procstat"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
)

const (
	// A rank that is traced stops for a moment at each signal.
	stopChecks, stopPause = 3, 10 * time.Millisecond
	// maxTries bounds the samples of a thread whose stack gives out inside the MPI library.
	maxTries = 3
)

var errNoFrames = errors.New("the stack cannot be unwound")

// A look is one rank at one moment.
type look struct {
	Rank
	pid     int
	process *unwind.Process
	threads []*thread // the main one first
	stopped bool
	err     error
}

// lookAt looks at all ranks at once, since each sample must wait until its thread has a CPU.
// With whole set it takes more trouble to get whole stacks, and may stop a thread for that.
func (s *sampler) lookAt(ctx context.Context, prober *probe.Prober, ranks []Rank, whole bool) []*look {
	looks := make([]*look, len(ranks))
	var looking sync.WaitGroup
	for i, r := range ranks {
		looks[i] = &look{Rank: r, pid: r.find()}
		looking.Go(func() { looks[i].err = looker{s, prober, looks[i], whole}.run(ctx) })
	}
	looking.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.asleep)
	for _, l := range looks {
		for _, t := range l.threads {
			if t.err == nil && t.State != probe.Running && t.stack.Complete {
				s.asleep[t.Thread] = t
			}
		}
	}
	return looks
}

// find returns the process that called init or, before that, the one that a script is waiting for.
func (r Rank) find() int {
	if !r.Running() {
		return procwatch.LastDescendant(r.Root)
	}
	return cmp.Or(r.Caller.Find(r.Root), r.Root)
}

type looker struct {
	sampler *sampler
	prober  *probe.Prober
	*look
	whole bool
}

func (l looker) run(ctx context.Context) error {
	threads, err := probe.Threads(l.pid)
	if err != nil {
		return fmt.Errorf("cannot list the threads of process %d: %w", l.pid, err)
	}
	l.sampler.mu.Lock()
	l.process, err = l.sampler.files.Process(l.pid)
	l.sampler.mu.Unlock()
	if err != nil {
		return fmt.Errorf("cannot read the mappings of process %d: %w", l.pid, err)
	}
	l.stopped = isSuspended(l.pid)
	l.threads = make([]*thread, len(threads))
	var sampling sync.WaitGroup
	for i, t := range threads {
		if t.State == probe.Stopped && !l.stopped {
			t.State = probe.Running
		}
		sampling.Go(func() { l.threads[i] = l.examine(ctx, t) })
	}
	sampling.Wait()
	l.dismissBriefWakings(ctx)
	return nil
}

// examine samples a thread as often as it takes to tell what it does.
func (l looker) examine(ctx context.Context, of probe.Thread) *thread {
	l.sampler.mu.Lock()
	t := l.sampler.asleep[of]
	l.sampler.mu.Unlock()
	if t != nil {
		return t
	}
	t = l.sample(ctx, of, l.prober.Sample)
	for try := 1; try < maxTries && t.lostInMPI(); try++ {
		t = l.sample(ctx, of, l.prober.Sample)
	}
	if l.whole && !t.stack.Complete && (of.TID == of.PID || t.lostInMPI()) {
		stopped := l.sample(ctx, of, l.prober.SampleStopped)
		if stopped.err == nil {
			t = stopped
		}
	}
	if t.err != nil || t.blocks() || t.State != probe.Running {
		return t
	}
	return l.vote(ctx, t)
}

// dismissBriefWakings replaces the sample of each thread that was caught in a brief waking, such as a monitor's.
func (l looker) dismissBriefWakings(ctx context.Context) {
	var sleepers []probe.Thread
	for _, t := range l.threads {
		if t.State == probe.Sleeping && t.call == "" {
			sleepers = append(sleepers, t.Thread)
		}
	}
	var watching sync.WaitGroup
	for i, t := range l.threads {
		if t.State == probe.Running && t.err == nil && t.call == "" {
			watching.Go(func() { l.threads[i] = l.asleepIfMostly(ctx, t, sleepers) })
		}
	}
	watching.Wait()
}

func (l looker) asleepIfMostly(ctx context.Context, awake *thread, sleepers []probe.Thread) *thread {
	of, sleeps := awake.MostlySleeps(ctx, sleepers)
	if !sleeps {
		return awake
	}
	asleep := l.sample(ctx, of, l.prober.Sample)
	if asleep.err != nil {
		return awake
	}
	return asleep
}

func (l looker) sample(ctx context.Context, of probe.Thread, take func(context.Context, probe.Thread) (unwind.Sample, error)) *thread {
	sample, err := take(ctx, of)
	t := &thread{Thread: of, err: err}
	if err != nil {
		return t
	}
	l.sampler.mu.Lock()
	defer l.sampler.mu.Unlock()
	t.stack = l.process.Unwind(sample)
	if len(t.stack.Frames) == 0 {
		t.err = errNoFrames
	}
	t.findCall(l.process)
	return t
}

// worker returns the thread that keeps a rank from being blocked, or nil. As for Go, work is computing
// in any thread, or anything in the main one but a wait for MPI or for another thread.
func (l *look) worker() *thread {
	main := l.threads[0]
	if !main.waits() && !main.waitsForThread() {
		return main
	}
	for _, t := range l.threads {
		if t.computes() || !main.waits() && t.State == probe.Uninterruptible {
			return t
		}
	}
	return nil
}

// waiters returns the threads that wait in MPI, unless the rank is at work beside them.
func (l *look) waiters() []*thread {
	if l.stopped || l.worker() != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(l.threads), func(t *thread) bool { return !t.waits() })
}

// isSuspended reports whether a signal or a debugger keeps a process stopped.
func isSuspended(pid int) bool {
	var first probe.Thread
	for i := range stopChecks {
		stat, _ := procstat.Read(pid) // one that has exited is not
		if stat.State != 't' {
			return stat.Stopped()
		}
		threads, _ := probe.Threads(pid)
		if len(threads) == 0 || i > 0 && threads[0] != first {
			return false
		}
		first = threads[0]
		time.Sleep(stopPause)
	}
	return true
}
