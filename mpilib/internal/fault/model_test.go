package fault_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/test/model/faultmodel"
)

var seeds = flag.Int("seeds", 6, "how many jobs to run for each call")

func TestNilMeansRightDataAndWrongProgramsFail(t *testing.T) {
	for _, call := range faultmodel.Calls() {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			for seed := range *seeds {
				t.Run(fmt.Sprint(seed), func(t *testing.T) { play(t, call, seed, core.NewInProcessJob) })
			}
		})
	}
}

type jobMaker func(nodes []int) *core.InProcessJob

func play(t *testing.T, call string, seed int, newJob jobMaker) {
	j := faultmodel.NewJob(t, call, seed)
	var expected []error
	if j.Expecting() {
		expected = []error{mpi.ErrInvalid, mpi.ErrTruncated, mpi.ErrType, mpi.ErrMismatch}
	}
	failure := run(t, newJob, j.Nodes(), expected, j.Play, j.PlaySpawned)
	if wrong := j.Mistaken() && !j.Expecting(); wrong != (failure != nil) {
		t.Errorf("the program is wrong: %v, but its job ended with: %v", wrong, failure)
	}
}

// run returns why the job was aborted, or nil if it would exit 0.
func run(t *testing.T, newJob jobMaker, nodes []int, expected []error, program func(*mpi.Comm), spawned func(*mpi.Intercomm, []string)) error {
	job := newJob(nodes)
	family := &family{t: t, program: spawned}
	family.add(job, len(nodes))
	defer family.ranks.Wait()
	closing, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	var sessions []*mpi.Session
	for rank := range nodes {
		s, err := core.Open(context.Background(), core.Config{Policy: fault.NewPolicy(expected), InProcess: job, Rank: rank})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = s.Stop() }() // for a job that was aborted
		sessions = append(sessions, (*mpi.Session)(s))
	}
	job.Handle(0).Watch(func(ev ess.Event) {
		if ev.Kind == ess.Aborted {
			abort(errors.New(ev.Reason))
		}
	})

	var ranks sync.WaitGroup
	var anyFailed atomic.Bool
	for _, s := range sessions {
		ranks.Go(func() {
			program(s.World())
			if s.Close(closing) != nil {
				anyFailed.Store(true)
			}
		})
	}
	ranks.Wait()
	if anyFailed.Load() {
		select {
		case <-closing.Done():
		case <-time.After(time.Minute):
			t.Error("Close failed, but the job was not aborted")
		}
	}
	return context.Cause(closing)
}
