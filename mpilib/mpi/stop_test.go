package mpi_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestASignalToOneRankStopsAllAtOneStep(t *testing.T) {
	const signalAt = 5
	var stoppedAt [4]int
	mpitest.Run(t, len(stoppedAt), func(t *testing.T, c *mpi.Comm) {
		// The ranks share a process, so only one listens for the signal that comes.
		stop := mpi.NotifyStop(syscall.SIGUSR2, onRank(c, 2, syscall.SIGUSR1, syscall.SIGUSR2))
		requested := func() bool {
			requested, err := stop.Requested(t.Context(), c)
			mustWork(t, err)
			return requested
		}
		step := 0
		for ; !requested(); step++ {
			if step == signalAt && c.Rank() == 0 {
				mustWork(t, syscall.Kill(os.Getpid(), syscall.SIGUSR1))
			}
		}
		stoppedAt[c.Rank()] = step
		if !requested() {
			t.Error("the request did not stand")
		}
	}, mpitest.Nodes(2))
	if s := stoppedAt[0]; s <= signalAt || stoppedAt != [4]int{s, s, s, s} {
		t.Errorf("after a signal in step %d, the ranks stopped at %v", signalAt, stoppedAt)
	}
}

func TestStopRefusesSignalsThatGoKeeps(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		for _, sig := range []os.Signal{syscall.SIGURG, syscall.SIGKILL, syscall.SIGPROF, nil} {
			stop := mpi.NotifyStop(syscall.SIGUSR2, sig)
			refused(t, errorOf(stop.Requested(t.Context(), c)), mpi.ErrInvalid, "NotifyStop cannot use the signal")
		}
		if requested, err := new(mpi.Stop).Requested(t.Context(), c); requested || err != nil {
			t.Errorf("the zero Stop gave %t, %v", requested, err)
		}
	}, expectMistakes)
}
