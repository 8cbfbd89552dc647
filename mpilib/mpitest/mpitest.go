// Package mpitest runs a parallel job inside go test.
//
// [Run] starts the ranks, gives each a subtest and the job's communicator, closes
// their sessions and returns. [RunProcesses] does the same with a process for each
// rank. Neither needs a launcher. When a rank fails or the job stalls, they name
// what every rank waits for and end the other ranks.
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

	"github.com/gompi-hpc/gompi/internal/stall"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/harness"
	"github.com/gompi-hpc/gompi/mpilib/internal/shm"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Option adjusts a test job.
type Option struct{ apply func(*options) }

type options struct {
	nodes       int
	synchronous bool
	stallAfter  time.Duration
}

func optionsOf(t *testing.T, n int, opts []Option) options {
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

// StallAfter sets how long every rank may wait, with none making progress, before
// the test fails. The default is 10 seconds, and 0 is for ever.
func StallAfter(d time.Duration) Option { return Option{func(o *options) { o.stallAfter = d }} }

// job is the ranks of one Run or RunProcesses.
type job struct {
	t       *testing.T
	env     *ess.MemoryJob
	ranks   []*rank
	explain sync.Once
}

type rank struct {
	harness.Rank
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
	o := optionsOf(t, n, opts)
	j := &job{t: t, env: ess.NewMemoryJob(o.nodeOf(n))}
	defer j.stop()
	cluster := new(shm.Cluster)
	for i := range n {
		r := &rank{Rank: harness.Rank{Env: j.env.Handle(i), Cluster: cluster, Synchronous: o.synchronous}, job: j}
		var err error
		if r.session, err = mpi.Init(harness.With(context.Background(), &r.Rank)); err != nil {
			t.Fatal(err)
		}
		r.activity, r.stop = r.Engine.Activity, r.Engine.Stop
		j.ranks = append(j.ranks, r)
	}

	ctx, giveUp := context.WithCancelCause(context.Background())
	j.ranks[0].Env.Watch(func(ev ess.Event) {
		if ev.Kind == ess.Aborted {
			giveUp(fmt.Errorf("gompi: %s", ev.Reason))
		}
	})
	var ranks, watcher sync.WaitGroup
	watcher.Go(func() { j.watch(ctx, giveUp, o.stallAfter) })
	for i, r := range j.ranks {
		ranks.Go(func() {
			selected := false
			t.Run(fmt.Sprint("rank", i), func(t *testing.T) {
				selected = true
				r.run(ctx, t, f)
			})
			if !selected { // the -run flag left it out, but the others need it
				r.run(ctx, t, f)
			}
		})
	}
	ranks.Wait()
	giveUp(errOver)
	watcher.Wait()
}

func (r *rank) run(ctx context.Context, t *testing.T, f func(*testing.T, *mpi.Comm)) {
	running.Store(t, r)
	defer running.Delete(t)
	// On a goroutine of its own, f can end by Goexit, as Abort and Kill do, without
	// the testing package taking that for a fault.
	returned, ended := false, make(chan struct{})
	go func() {
		defer close(ended)
		f(t, r.session.World())
		returned = true
	}()
	<-ended
	switch {
	case returned || t.Skipped():
		if err := r.session.Close(ctx); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	case r.ended.Load() == nil:
		if ctx.Err() == nil {
			r.job.explain.Do(func() { t.Logf("when this rank failed, %s", r.job.describe(0)) })
		}
		r.die("its test failed")
	}
}

func (r *rank) die(how string) {
	r.ended.Store(&how)
	r.job.env.Fail(r.Env.Rank, how)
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
