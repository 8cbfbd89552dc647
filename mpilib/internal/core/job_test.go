package core

import (
	"sync"
	"testing"
)

// returnErrors is the policy of a binding whose errors are only returned.
type returnErrors struct{}

func (returnErrors) Found(*Session, *Error) {}
func (returnErrors) Fatal() error           { return nil }

// runJob runs f on a rank for each entry of nodeOf, and closes their sessions.
func runJob(t testing.TB, nodeOf []int, f func(world *Comm)) {
	t.Helper()
	runRanks(t, NewInProcessJob(nodeOf), len(nodeOf), f)
}

func runRanks(t testing.TB, job *InProcessJob, size int, f func(world *Comm)) {
	t.Helper()
	var ranks sync.WaitGroup
	for rank := range size {
		s, err := Open(t.Context(), Config{Policy: returnErrors{}, InProcess: job, Rank: rank})
		if err != nil {
			t.Fatal(err)
		}
		ranks.Go(func() {
			f(s.World())
			check(t, s.Close(t.Context()))
		})
	}
	ranks.Wait()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}
