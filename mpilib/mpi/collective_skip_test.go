package mpi_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// doneOn returns a context that is done on the given rank only.
func doneOn(t *testing.T, c *mpi.Comm, rank int) context.Context {
	done, cancel := context.WithCancel(t.Context())
	cancel()
	return onRank(c, rank, done, t.Context())
}

// Each rank overruns its deadline once, and skips that step. Neither is a program error.
func TestStepsThatDifferentRanksSkipDoNotPairUp(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		for step := range 2 {
			sum, err := mpi.AllreduceValue(doneOn(t, c, step), c, step, mpi.Sum)
			if step == c.Rank() {
				failsWith(t, err, context.Canceled)
				continue
			}
			failsWith(t, err, mpi.ErrRevoked, "rank 0 on n0 did not start collective 1 on the world communicator, as its context was done")
			if errors.Is(err, mpi.ErrMismatch) || sum != 0 {
				t.Errorf("step %d gave %d, %v", step, sum, err)
			}
		}
	})
}

func TestOneRanksBadArgumentFetchesTheOthersOut(t *testing.T) {
	inEachPlacement(t, 3, func(t *testing.T, c *mpi.Comm) {
		v := []int{0}
		err := mpi.Allreduce(t.Context(), c, v, onRank(c, 1, nil, v), mpi.Sum)
		failsWith(t, err, onRank(c, 1, mpi.ErrInvalid, mpi.ErrRevoked), onRank(c, 1, "dst has 1", "refused as invalid"))
	}, mpitest.ExpectErrors(mpi.ErrInvalid))
}

func TestADupThatFailsOnOneRankIsRevokedOnTheOthers(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		d, err := c.Dup(doneOn(t, c, 2))
		if c.Rank() == 2 {
			failsWith(t, err, context.Canceled)
		} else {
			mustWork(t, err)
			failsWith(t, d.Barrier(t.Context()), mpi.ErrRevoked, "revoked by rank 2: its Dup failed: context canceled")
		}
		d, err = c.Dup(t.Context())
		mustWork(t, err)
		valueIs(t, d, 1, mpi.Sum, 3)
	})
}

func TestAWriteThatNeverStartedFailsSyncAndClose(t *testing.T) {
	name := filepath.Join(t.TempDir(), "checkpoint")
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		f, err := mpi.OpenFile(t.Context(), c, name, os.O_CREATE|os.O_WRONLY, 0o600)
		mustWork(t, err)
		_ = f.Write(doneOn(t, c, 1), mpi.Slice([]int{1}), 0, mpi.At(c.Rank()))
		for _, err := range []error{f.Sync(t.Context()), f.Close(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), "a write has failed: context canceled") {
				t.Errorf("got %v", err)
			}
		}
	})
}
