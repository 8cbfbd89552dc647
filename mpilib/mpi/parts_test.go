package mpi_test

import (
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestPartsArriveWhateverTheOrderAndTheCut(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		for seed, cut := range []struct{ elements, out, in int }{{0, 3, 2}, {12, 4, 3}, {12, 1, 12}, {120_000, 6, 4}} {
			buf := make([]int32, 2*cut.elements)
			plan := c.NewPlan()
			var parts *mpi.Parts
			if c.Rank() == 0 {
				parts = plan.SendParts(mpi.Strided(buf, cut.elements, 1, 2), cut.out, 1, 7)
			} else {
				parts = plan.RecvParts(mpi.Slice(buf[:cut.elements]), cut.in, 0, 7)
			}
			for run := range 3 {
				request := plan.Start()
				var workers sync.WaitGroup
				for _, i := range rand.New(rand.NewPCG(uint64(seed), uint64(run))).Perm([]int{cut.out, cut.in}[c.Rank()]) {
					workers.Go(func() {
						if c.Rank() == 0 {
							fillPart(t, parts, buf, i, cut.elements/cut.out, run)
						} else {
							checkPart(t, parts, buf, i, cut.elements/cut.in, run)
						}
					})
				}
				workers.Wait()
				mustWork(t, mpi.WaitAll(t.Context(), request))
			}
		}
	})
}

func fillPart(t *testing.T, parts *mpi.Parts, buf []int32, i, size, run int) {
	for j := i * size; j < (i+1)*size; j++ {
		buf[2*j] = int32(3*j + run)
	}
	if err := parts.MarkReady(i); err != nil {
		t.Error(err)
	}
}

func checkPart(t *testing.T, parts *mpi.Parts, buf []int32, i, size, run int) {
	for arrived := false; !arrived; {
		var err error
		arrived, err = parts.Arrived(i)
		if err != nil {
			t.Error(err)
			return
		}
	}
	for j := i * size; j < (i+1)*size; j++ {
		if buf[j] != int32(3*j+run) {
			t.Errorf("run %d: element %d is %d", run, j, buf[j])
			return
		}
	}
}

func TestOnePartArrivesBeforeTheNextIsReady(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, buf, plan := t.Context(), []int{0, 0}, c.NewPlan()
		if c.Rank() == 0 {
			buf = []int{4, 5}
			parts := plan.SendParts(mpi.Slice(buf), 2, 1, 0)
			wantError(t, parts.MarkReady(0), mpi.ErrInvalid, "not running")
			request := plan.Start()
			mustWork(t, parts.MarkReady(1))
			wantError(t, parts.MarkReady(1), mpi.ErrInvalid, "already")
			wantError(t, parts.MarkReady(2), mpi.ErrInvalid, "i is 2")
			awaitSignal(t, c, 1)
			mustWork(t, parts.MarkReady(0))
			mustWork(t, mpi.WaitAll(ctx, request))
			return
		}
		parts := plan.RecvParts(mpi.Slice(buf), 2, 0, 0)
		request := plan.Start()
		for arrived := false; !arrived; {
			var err error
			arrived, err = parts.Arrived(1)
			mustWork(t, err)
		}
		if early, _ := parts.Arrived(0); early || buf[1] != 5 {
			t.Errorf("part 0 has arrived: %v; part 1 holds %d", early, buf[1])
		}
		signal(t, c, 0)
		mustWork(t, mpi.WaitAll(ctx, request))
		if !slices.Equal(buf, []int{4, 5}) {
			t.Errorf("got %v", buf)
		}
	}, expectMistakes)
}

func TestPartsOfDifferentLengthsFail(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		plan := c.NewPlan()
		if c.Rank() == 1 {
			plan.RecvParts(mpi.Slice(make([]int, 6)), 2, 0, 0)
			wantError(t, plan.Run(t.Context()), mpi.ErrMismatch, "sends 4 elements in parts, but the buffer holds 6")
			return
		}
		uneven := c.NewPlan()
		uneven.SendParts(mpi.Slice(make([]int, 4)), 3, 1, 0)
		wantError(t, uneven.Run(t.Context()), mpi.ErrInvalid, "parts is 3")

		parts := plan.SendParts(mpi.Slice(make([]int, 4)), 2, 1, 0)
		request := plan.Start()
		mustWork(t, parts.MarkReady(0))
		_, err := c.Probe(t.Context(), 1, 0)
		wantError(t, err, mpi.ErrMismatch, "lengths differ")
		mustWork(t, parts.MarkReady(1))
		wantError(t, mpi.WaitAll(t.Context(), request), mpi.ErrMismatch, "lengths differ")
	}, expectMistakes)
}

func TestAnEmptyPartArrivesOnlyOnceItIsReady(t *testing.T) {
	overEachTransport(t, 1, func(t *testing.T, c *mpi.Comm) {
		plan := c.NewPlan()
		out, in := plan.SendParts(mpi.Slice([]int32{}), 2, 0, 7), plan.RecvParts(mpi.Slice([]int32{}), 2, 0, 7)
		request := plan.Start()
		for i := range 2 {
			if arrived, err := in.Arrived(i); arrived || err != nil {
				t.Errorf("part %d, before it is ready: %t, %v", i, arrived, err)
			}
			mustWork(t, out.MarkReady(i))
			checkPart(t, in, nil, i, 0, 0)
		}
		mustWork(t, mpi.WaitAll(t.Context(), request))
	})
}
