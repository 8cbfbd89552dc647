package core

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A countdown is a context that ends when it has been asked for its error some number of times.
type countdown struct {
	context.Context
	left   atomic.Int64
	cancel context.CancelFunc
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// One rank gives up at each point of the call in turn, until it gets through.
func TestAJoinThatFailsOnOneRankLeavesNobodyWaitingAndNothingBehind(t *testing.T) {
	t.Parallel()
	runJob(t, []int{0, 0, 1, 1, 2}, func(world *Comm) {
		before := countComms(world)
		for _, failing := range []int{0, 2} { // a leader, and another
			for steps, passed := int64(0), []int64{0}; passed[0] == 0; steps++ {
				ctx := &countdown{}
				ctx.Context, ctx.cancel = context.WithCancel(t.Context())
				ctx.left.Store(math.MaxInt64)
				if world.Rank() == failing {
					ctx.left.Store(steps)
				}
				if joinAndWait(ctx, t, world, failing) && world.Rank() == failing {
					passed[0] = 1
				}
				ctx.cancel()
				check(t, allreduce(t.Context(), world, passed, reduce.Max))
			}
		}
		for deadline := time.Now().Add(time.Minute); countComms(world) != before; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Errorf("rank %d keeps %d communicators", world.Rank(), countComms(world)-before)
				break
			}
		}
		check(t, allreduce(t.Context(), world, []int64{0}, reduce.Max))
	})
}

// joinAndWait joins the even ranks to the odd ones, and has all wait for a message from one.
// It reports whether this rank got the Intercomm.
func joinAndWait(ctx context.Context, t *testing.T, world *Comm, sender int) bool {
	half, err := world.Split(t.Context(), world.Rank()%2, 0, "")
	check(t, err)
	bridge, err := world.Dup(t.Context(), "")
	check(t, err)
	check(t, allreduce(t.Context(), world, []int64{0}, reduce.Max)) // no revocation may end the Split
	defer func() { check(t, errors.Join(half.Close(), bridge.Close())) }()
	ic, err := half.NewIntercomm(ctx, Leader{}, bridge, 1-world.Rank()%2, 0, "")
	if err != nil {
		return false
	}
	c := ic.Merged()
	if world.Rank() != sender {
		_, err = c.Recv(t.Context(), "Recv", &datatype.Buffer{}, sender/2, 0)
	}
	for rank := 0; world.Rank() == sender && rank < c.Size() && err == nil; rank++ {
		err = c.Send(t.Context(), "Send", &datatype.Buffer{}, rank, 0, Standard)
	}
	if !errors.Is(err, mpierr.ErrRevoked) {
		check(t, err)
	}
	check(t, errors.Join(c.Close(), ic.Local().Close()))
	return true
}

func countComms(c *Comm) int {
	c.e.Lock()
	defer c.e.Unlock()
	return c.e.CommRecords()
}
