// Package faultmodel throws done contexts, time-outs and bad arguments at random
// calls of the library, on random ranks, and drops every error. A nil error must
// still mean right data, and no collective may hang.
//
// Its user starts the ranks of a [Job], and checks that the job fails if it was [Job.Mistaken].
package faultmodel

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// A fault is what goes wrong with one rank's call.
type fault int

const (
	none fault = iota
	doneContext
	timeOut
	badArgument
)

// A script is what every rank of a job does. Its steps mostly repeat one call
// with one length, since only calls that look alike could pair up wrongly.
type script struct {
	ranks, nodes, length int
	expecting            bool      // the program gives ExpectErrors
	calls                []string  // by step
	faults               [][]fault // by step and rank
	delays               [][]time.Duration
}

const steps = 6

func draw(name string, seed int) script {
	names := Calls()
	r := rand.New(rand.NewPCG(uint64(seed), uint64(slices.Index(names, name))))
	s := script{ranks: 2 + r.IntN(3), length: []int{1, 1, 100, 20_000}[r.IntN(4)], expecting: r.IntN(2) == 0}
	s.nodes = 1 + r.IntN(s.ranks)
	other, usual := names[r.IntN(len(names))], fault(1+r.IntN(3))
	for step := range steps {
		s.calls = append(s.calls, []string{name, name, name, other}[r.IntN(4)])
		s.faults = append(s.faults, make([]fault, s.ranks))
		s.delays = append(s.delays, make([]time.Duration, s.ranks))
		for rank := range s.ranks {
			s.delays[step][rank] = time.Duration(r.IntN(300)) * time.Microsecond
		}
	}
	switch r.IntN(3) {
	case 0: // each rank once, so that all make equally many good calls
		for rank := range s.ranks {
			s.faults[r.IntN(3)][rank] = usual
		}
	case 1: // all ranks together, and then one alone
		s.faults[r.IntN(2)] = slices.Repeat([]fault{usual}, s.ranks)
		s.faults[2+r.IntN(3)][r.IntN(s.ranks)] = fault(1 + r.IntN(3))
	default:
		for range 1 + r.IntN(3) {
			s.faults[r.IntN(steps)][r.IntN(s.ranks)] = fault(1 + r.IntN(3))
		}
	}
	return s
}

// A Job is one seeded script, and what its ranks share while they play it.
type Job struct {
	t *testing.T
	script
	dir      string
	mistaken atomic.Bool         // some rank has passed a bad argument
	entered  [steps]atomic.Int64 // how many ranks have entered a step's barrier
	ready    sync.WaitGroup
	played   sync.WaitGroup
}

// Calls returns the names of the calls that the model can make.
func Calls() []string { return slices.Sorted(maps.Keys(calls)) }

// NewJob draws a job that mostly makes the named call. Its ranks fail t.
func NewJob(t *testing.T, call string, seed int) *Job {
	j := &Job{t: t, script: draw(call, seed), dir: t.TempDir()}
	j.ready.Add(j.ranks)
	j.played.Add(j.ranks)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%+v", j.script)
		}
	})
	return j
}

// Nodes returns the node of each rank.
func (j *Job) Nodes() []int {
	nodeOf := make([]int, j.ranks)
	for rank := range nodeOf {
		nodeOf[rank] = rank * j.nodes / j.ranks
	}
	return nodeOf
}

// Expecting reports whether the ranks are to expect program errors.
func (j *Job) Expecting() bool { return j.expecting }

// Mistaken reports whether some rank has passed a bad argument.
func (j *Job) Mistaken() bool { return j.mistaken.Load() }

const (
	// hang is far longer than any call takes, even on a loaded machine.
	hang = 30 * time.Second
	// patience ends a call that may rightly wait for ever, as for a message that was never sent.
	patience = 30 * time.Millisecond
)

// Play is the part of one rank, which returns once all have played.
func (j *Job) Play(world *mpi.Comm) {
	r := &rank{Job: j, me: world.Rank(), world: world}
	r.c = must(world.Dup(context.Background()))
	prepared := map[string]func(*step) error{}
	for _, name := range j.calls {
		if prepared[name] == nil {
			prepared[name] = calls[name](r)
		}
	}
	j.ready.Done()
	j.ready.Wait()
	for number, name := range j.calls {
		s := &step{rank: r, number: number, name: name, fault: j.faults[number][r.me]}
		watchdog, stop := context.WithTimeout(context.Background(), hang)
		s.clean = watchdog
		s.play(prepared[name], j.delays[number][r.me])
		if watchdog.Err() != nil {
			j.t.Errorf("rank %d hung in step %d, %s", r.me, number, name)
		}
		stop()
	}
	j.played.Done()
	j.played.Wait() // a wait for a finished rank is a program error of its own
}

// A rank is one rank's state across steps.
type rank struct {
	*Job
	me    int
	world *mpi.Comm // which no fault revokes
	c     *mpi.Comm
}

func (r *rank) left() int  { return (r.me + r.ranks - 1) % r.ranks }
func (r *rank) right() int { return (r.me + 1) % r.ranks }

// A step is one rank's call.
type step struct {
	*rank
	number int
	name   string
	fault  fault
	ctx    context.Context // for the call, with its fault
	clean  context.Context
}

// play makes the call and drops its error.
func (s *step) play(call func(*step) error, delay time.Duration) {
	limit := hang
	switch s.fault {
	case doneContext:
		limit = 0
	case timeOut:
		limit = delay
	default:
		time.Sleep(delay)
	}
	ctx, cancel := context.WithTimeout(s.clean, limit)
	defer cancel()
	s.ctx = ctx
	_ = call(s)
}

// arg returns good, or bad if this call is to have a bad argument.
func arg[T any](s *step, good, bad T) T {
	if s.fault != badArgument {
		return good
	}
	s.mistaken.Store(true)
	return bad
}

// briefly bounds ctx by patience.
func (s *step) briefly(ctx context.Context) context.Context {
	ctx, cancel := context.WithTimeout(ctx, patience)
	s.t.Cleanup(cancel)
	return ctx
}

// wait ends a request as a blocking call would. It never looks at one with a bad argument.
func (s *step) wait(ctx context.Context, r mpi.Request) error {
	if s.fault == badArgument {
		return errors.New("dropped")
	}
	defer context.AfterFunc(ctx, r.Cancel)()
	_, err := r.Wait(s.clean)
	return err
}

// data returns what a rank contributes to this step, which differs from all else.
func (s *step) data(rank, n int) []int64 {
	values := make([]int64, n)
	for i := range values {
		values[i] = int64(s.number+1)<<40 | int64(rank+1)<<32 | int64(i)
	}
	return values
}

func (s *step) own() []int64  { return s.data(s.me, s.length) }
func (s *step) room() []int64 { return make([]int64, s.length) }

// all returns every rank's data in turn.
func (s *step) all() (values []int64) {
	for rank := range s.ranks {
		values = append(values, s.data(rank, s.length)...)
	}
	return values
}

// sum adds up the data of the first ranks.
func (s *step) sum(ranks, n int) []int64 {
	total := make([]int64, n)
	for rank := range ranks {
		for i, v := range s.data(rank, n) {
			total[i] += v
		}
	}
	return total
}

// check is the property: err is not nil, or got is want.
func (s *step) check(err error, got, want []int64) error {
	if err == nil && !slices.Equal(got, want) {
		s.t.Errorf("rank %d, step %d, %s: a nil error with %x, want %x", s.me, s.number, s.name, got[:min(len(got), 4)], want[:min(len(want), 4)])
	}
	return err
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
