// Package mpitest runs a parallel job inside go test.
//
// [Run] starts the ranks, gives each a subtest and the job's communicator, closes
// their sessions and returns. [RunProcesses] does the same with a process for each
// rank. Neither needs a launcher. When a rank fails or the job stalls, they name
// what every rank waits for and end the other ranks. A message that is sent and never
// received fails the test too. [RunBenchmark] is Run for a benchmark.
//
// The package does not place ranks on other machines.
package mpitest

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Option adjusts a test job.
type Option struct{ apply func(*options) }

type options struct {
	nodes       int
	synchronous bool
	stallAfter  time.Duration
	expected    []error

	allowUnreceived bool
}

func optionsOf(t testing.TB, n int, opts []Option) options {
	t.Helper()
	o := options{nodes: 1, stallAfter: 10 * time.Second}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&o)
		}
	}
	if n < 1 || o.nodes < 1 {
		t.Fatalf("mpitest: a job needs at least one rank and one node, not %d and %d", n, o.nodes)
	}
	return o
}

func (o options) config() core.Config {
	return core.Config{
		MainFunction: rankFunction, Policy: fault.NewPolicy(o.expected),
		Synchronous: o.synchronous, FindUnreceived: !o.allowUnreceived,
	}
}

// nodeOf places n ranks in blocks that differ in size by at most one.
func (o options) nodeOf(n int) []int {
	nodes := make([]int, n)
	for rank := range nodes {
		nodes[rank] = rank * min(o.nodes, n) / n
	}
	return nodes
}

// Nodes spreads the ranks, in blocks, over n pretend nodes that are joined by TCP
// on the loopback interface. The default is one node.
func Nodes(n int) Option { return Option{func(o *options) { o.nodes = n }} }

// Synchronous makes every send wait until it is matched, which exposes a program
// that relies on buffering.
func Synchronous() Option { return Option{func(o *options) { o.synchronous = true }} }

// StallAfter sets how long every rank may wait or poll, with none making progress or
// computing, before the test fails. The default is 10 seconds, and 0 is for ever.
func StallAfter(d time.Duration) Option { return Option{func(o *options) { o.stallAfter = d }} }

// ExpectErrors gives [mpi.ExpectErrors] to every rank. Any other program error
// fails the test, as it would fail a job.
func ExpectErrors(kind error, more ...error) Option {
	return Option{func(o *options) { o.expected = append(append(o.expected, kind), more...) }}
}

// AllowUnreceived lets the ranks end with messages that they have not received.
// Otherwise that fails the test, unless a rank has died, or the communicator was revoked
// before the receiver closed it.
func AllowUnreceived() Option { return Option{func(o *options) { o.allowUnreceived = true }} }

// job is the ranks of one Run, RunProcesses or RunBenchmark.
type job struct {
	t       testing.TB
	env     *core.InProcessJob
	ranks   []*rank
	explain sync.Once
}

type rank struct {
	index    int
	job      *job
	session  *mpi.Session
	activity func() stall.Activity
	stop     func() error
	ended    atomic.Pointer[string] // how, if it did not finish
}

// running maps the subtest of each rank of each job to its *rank.
var running sync.Map

// Run runs f as each of n ranks. They are goroutines of this process, so the race
// detector checks the program's use of its buffers.
func Run(t *testing.T, n int, f func(*testing.T, *mpi.Comm), opts ...Option) {
	t.Helper()
	runJob(t, n, opts, func(ctx context.Context, r *rank) {
		selected := false
		t.Run(fmt.Sprint("rank", r.index), func(t *testing.T) {
			selected = true
			r.runTest(ctx, t, f)
		})
		if !selected { // the -run flag left it out, but the others need it
			r.runTest(ctx, t, f)
		}
	})
}

// runJob opens the sessions of n ranks in this process, and gives each to runRank on a goroutine of its own.
func runJob(t testing.TB, n int, opts []Option, runRank func(context.Context, *rank)) {
	t.Helper()
	o := optionsOf(t, n, opts)
	j := &job{t: t, env: core.NewInProcessJob(o.nodeOf(n))}
	defer j.stop()
	for i := range n {
		config := o.config()
		config.InProcess, config.Rank = j.env, i
		s, err := core.Open(context.Background(), config)
		if err != nil {
			t.Fatal(err)
		}
		j.ranks = append(j.ranks, &rank{index: i, job: j, session: (*mpi.Session)(s), activity: s.Activity, stop: s.Stop})
	}

	ctx, giveUp := context.WithCancelCause(context.Background())
	j.env.Handle(0).Watch(func(ev ess.Event) {
		if ev.Kind == ess.Aborted {
			giveUp(fmt.Errorf("gompi: %s", ev.Reason))
		}
	})
	var ranks, watcher sync.WaitGroup
	watcher.Go(func() { j.watch(ctx, giveUp, o.stallAfter) })
	for _, r := range j.ranks {
		ranks.Go(func() { runRank(ctx, r) })
	}
	ranks.Wait()
	giveUp(errOver)
	watcher.Wait()
}

func (r *rank) runTest(ctx context.Context, t *testing.T, f func(*testing.T, *mpi.Comm)) {
	running.Store(t, r)
	defer running.Delete(t)
	r.run(ctx, t, func(c *mpi.Comm) { f(t, c) })
}

func (r *rank) run(ctx context.Context, t testing.TB, f func(*mpi.Comm)) {
	// On a goroutine of its own, f can end by Goexit, as Abort and Kill do, without
	// the testing package taking that for a fault.
	returned, ended := false, make(chan struct{})
	go func() {
		defer close(ended)
		callRank(r.session.World(), f)
		returned = true
	}()
	<-ended
	switch {
	case returned || t.Skipped():
		if err := r.session.Close(ctx); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
		if returned {
			checkReceived(t, (*core.Session)(r.session))
		}
	case r.ended.Load() == nil:
		if ctx.Err() == nil {
			r.job.explain.Do(func() { t.Logf("when this rank failed, %s", r.job.describe(r.job.survey(), 0)) })
		}
		r.die("its test failed")
	}
}

// checkReceived fails a rank that has closed its session with messages unreceived.
func checkReceived(t testing.TB, s *core.Session) {
	if err := s.Unreceived(); err != nil {
		t.Errorf("%v; if that is meant, pass mpitest.AllowUnreceived()", err)
	}
}

func (r *rank) die(how string) {
	r.ended.Store(&how)
	r.job.env.Fail(r.index, how)
	if err := r.stop(); err != nil {
		r.job.t.Error(err)
	}
}

// Kill ends the rank whose subtest is t as if its process had been killed, to
// test how the others cope. It never returns, and does not fail the test. It works
// only under [Run].
func Kill(t *testing.T) {
	t.Helper()
	found, _ := running.Load(t)
	r, ok := found.(*rank)
	if !ok {
		t.Fatal("mpitest: Kill needs the *testing.T that Run gave to a rank")
	}
	r.die("it was killed by the test")
	runtime.Goexit()
}

func (j *job) stop() {
	for _, r := range j.ranks {
		if err := r.stop(); err != nil {
			j.t.Error(err)
		}
	}
}
