package core

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// openWorlds returns each rank's world, for a test that plays all the ranks in turn.
func openWorlds(t *testing.T, size int) (job *InProcessJob, worlds []*Comm) {
	job = NewInProcessJob(make([]int, size))
	for rank := range size {
		s, err := Open(t.Context(), Config{Policy: returnErrors{}, InProcess: job, Rank: rank})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = s.Stop() }) // the test may have stopped it
		worlds = append(worlds, s.World())
	}
	return job, worlds
}

func createAll(t *testing.T, world *Comm) (*Comm, error) {
	return world.Create(t.Context(), world.Group(), 0, "")
}

// wantRevoked waits on c for a rank whose Create has failed.
func wantRevoked(t *testing.T, c *Comm, rank int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	_, err := c.Recv(ctx, "Recv", &datatype.Buffer{}, rank, 0)
	if !errors.Is(err, mpierr.ErrRevoked) {
		t.Errorf("a receive from rank %d gave %v", rank, err)
	}
}

func TestCreateThatADeathEndsRevokesWhatOthersGot(t *testing.T) {
	const last = idFanOut + 1 // a child of rank 1
	for name, test := range map[string]struct {
		dead       int
		holdsFirst bool
	}{"before the death": {0, true}, "after the failure": {1, false}} {
		t.Run(name, func(t *testing.T) {
			job, worlds := openWorlds(t, last+1)
			var earlier, made *Comm
			for _, world := range worlds {
				var err error
				earlier, err = createAll(t, world)
				check(t, err)
			}
			hold := func() {
				var err error
				made, err = createAll(t, worlds[2])
				check(t, err)
			}
			if test.holdsFirst {
				hold()
			}
			check(t, worlds[test.dead].session.Stop())
			job.Fail(test.dead, "killed")
			if _, err := createAll(t, worlds[last]); !errors.Is(err, mpierr.ErrRankFailed) {
				t.Fatalf("Create gave %v", err)
			}
			if !test.holdsFirst {
				hold()
			}
			wantRevoked(t, made, last)
			check(t, earlier.Send(t.Context(), "Send", &datatype.Buffer{}, 2, 0, Standard)) // all had made this one
		})
	}
}
