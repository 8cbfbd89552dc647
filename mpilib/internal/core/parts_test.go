package core

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// Parts of this size use up the sender's credit after about a thousand.
const manyParts, partSize = 4 * partsInFlight, 4 << 10

func markAll(t *testing.T, parts *Parts) {
	for _, i := range rand.Perm(manyParts) {
		check(t, parts.MarkReady(i))
	}
	parts.c.e.Lock()
	defer parts.c.e.Unlock()
	if parts.inFlight != partsInFlight || parts.left == 0 {
		t.Errorf("with no receiver, %d parts are in flight and %d wait", parts.inFlight, parts.left)
	}
}

func TestPartsBeyondThoseInFlightLeaveWhileTheSenderComputes(t *testing.T) {
	for _, nodeOf := range [][]int{{0, 0}, {0, 1}} {
		want, got := make([]byte, manyParts*partSize), make([]byte, manyParts*partSize)
		marked, received := make(chan struct{}), make(chan struct{})
		runJob(t, nodeOf, func(c *Comm) {
			plan, sending := c.NewPlan("Plan"), c.Rank() == 0
			parts := plan.AddParts("Parts", datatype.Buffer{Bytes: [][]byte{want, got}[c.Rank()]}, manyParts, 1-c.Rank(), 0, sending, nil)
			for run := range byte(2) {
				if sending {
					_, _ = rand.NewChaCha8([32]byte{run}).Read(want)
					request := plan.Start("Start")
					markAll(t, parts)
					marked <- struct{}{}
					<-received
					if _, err := request.Wait(t.Context(), "Wait"); err != nil {
						t.Error(err)
					}
					continue
				}
				<-marked
				check(t, plan.Run(t.Context()))
				if !bytes.Equal(got, want) {
					t.Errorf("on nodes %v, run %d brought wrong bytes", nodeOf, run)
				}
				received <- struct{}{}
			}
		})
	}
}

func TestCancellingEndsASendWhosePartsStillWait(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		plan := c.NewPlan("Plan")
		parts := plan.AddParts("Parts", datatype.Buffer{Bytes: make([]byte, manyParts*partSize)}, manyParts, 0, 0, true, nil)
		request := plan.Start("Start")
		markAll(t, parts)
		request.Cancel()
		if _, err := request.Wait(t.Context(), "Wait"); err == nil || !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}
