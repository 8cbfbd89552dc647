package mpi_test

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// In each case rank 2 is the odd one. A rank may leave the call unaware, as the
// root of a broadcast does, and then learns of the disagreement in the next.
func TestDisagreementsNameBothSides(t *testing.T) {
	type call = func(ctx context.Context, c *mpi.Comm, odd int) error
	sum := func(ctx context.Context, c *mpi.Comm, n int) error {
		v := make([]float64, n)
		return mpi.Allreduce(ctx, c, v, v, mpi.Sum)
	}
	cases := map[string]struct {
		call  call
		parts []string
	}{
		"kind": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			if odd == 1 {
				return c.Barrier(ctx)
			}
			return sum(ctx, c, 1)
		}, []string{"rank 2 ", "called Barrier", "called Allreduce of 1 float64 with Sum"}},
		"length and algorithm": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			return sum(ctx, c, 1+odd*99999)
		}, []string{"the length of collective 2", "of 1 float64", "of 100000 float64"}},
		"no elements": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			return sum(ctx, c, 1-odd)
		}, []string{"of 0 float64", "of 1 float64"}},
		"root": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			return mpi.Bcast(ctx, c, []int32{0}, odd)
		}, []string{"the root of", "root 0", "root 1"}},
		"everyone is the root": {func(ctx context.Context, c *mpi.Comm, _ int) error {
			return mpi.Bcast(ctx, c, []int32{0}, c.Rank())
		}, []string{"the root of collective 2"}},
		"type": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			if odd == 1 {
				return mpi.Bcast(ctx, c, []float32{0}, 0)
			}
			return mpi.Bcast(ctx, c, []int32{0}, 0)
		}, []string{"element type", " float32", " int32"}},
		"operator, nonblocking": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			_, err := mpi.Iallreduce(c, []int{0}, []int{0}, []mpi.Op[int]{mpi.Sum[int], mpi.Max[int]}[odd]).Wait(ctx)
			return err
		}, []string{"the operator of", "with Sum", "with Max"}},
		"counts of Allgatherv": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			return mpi.Allgatherv(ctx, c, make([]int, 5), []int{0}, []int{1 + odd, 1 - odd, 1, 1, 1})
		}, []string{"the counts of"}},
		"count of Gatherv": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			return mpi.Gatherv(ctx, c, make([]int, 5), make([]int, 1-odd), []int{1, 1, 1, 1, 1}, 0)
		}, []string{"rank 2 sends 0 elements, but rank 0 expects 1"}},
		"type of a layout": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			var dst []mpi.Buffer
			for range 5 {
				dst = append(dst, mpi.Slice([]int32{0}))
			}
			return mpi.GatherBuffers(ctx, c, dst, []mpi.Buffer{mpi.Slice([]int32{0}), mpi.Slice([]float32{0})}[odd], 0)
		}, []string{"rank 2 sends float32, but rank 0 expects int32"}},
		"skipped": {func(ctx context.Context, c *mpi.Comm, odd int) error {
			if odd == 1 {
				return nil
			}
			return mpi.Bcast(ctx, c, []int32{0}, 0)
		}, []string{"called Barrier", "called Bcast"}},
	}
	for name, test := range cases {
		for _, job := range []struct{ placement, way string }{
			{"one node", "by messages"}, {"blocks", "by messages"}, {"all apart", "by messages"},
			{"one node", "on a board"}, {"blocks", "on a board"},
		} {
			t.Run(fmt.Sprint(name, job), func(t *testing.T) {
				t.Parallel()
				onNodes(t, 5, job.placement, func(t *testing.T, c *mpi.Comm) {
					odd := 0
					if c.Rank() == 2 {
						odd = 1
					}
					err := firstCalls[job.way](t.Context(), c)
					if err == nil {
						err = test.call(t.Context(), c, odd)
					}
					if err == nil {
						err = c.Barrier(t.Context())
					}
					failsWith(t, err, mpi.ErrMismatch, test.parts...)
				}, mpitest.ExpectErrors(mpi.ErrMismatch))
			})
		}
	}
}

func TestDisagreementIsFoundPastRanksThatCompute(t *testing.T) {
	t.Parallel()
	// The others stay out until both have their error: their closing is a second disagreement.
	var found sync.WaitGroup
	found.Add(2)
	onNodes(t, 6, "blocks", func(t *testing.T, c *mpi.Comm) {
		rows, err := c.Dup(t.Context(), mpi.Named("rows"))
		mustWork(t, err)
		if c.Rank()%3 != 0 {
			found.Wait()
			return
		}
		err = mpi.Bcast(t.Context(), rows, []int{0}, 1+c.Rank())
		found.Done()
		failsWith(t, err, mpi.ErrMismatch, `communicator "rows"`, "rank 0 ", "rank 3 ")
	}, mpitest.ExpectErrors(mpi.ErrMismatch))
}

func TestClosingInPlaceOfACollectiveIsADisagreement(t *testing.T) {
	ways := maps.Clone(firstCalls)
	ways["unused"] = func(context.Context, *mpi.Comm) error { return nil }
	for way, first := range ways {
		for closer := range 3 {
			t.Run(fmt.Sprint(way, ", rank ", closer), func(t *testing.T) {
				t.Parallel()
				onNodes(t, 3, "one node", func(t *testing.T, c *mpi.Comm) {
					d, err := c.Dup(t.Context())
					mustWork(t, err)
					mustWork(t, first(t.Context(), d))
					mustWork(t, c.Barrier(t.Context())) // so that the disagreement cannot end the first call
					if c.Rank() == closer {
						mustWork(t, d.Close(t.Context()))
					} else {
						failsWith(t, d.Barrier(t.Context()), mpi.ErrMismatch, "called Comm.Close", "called Barrier")
					}
					mustWork(t, c.Barrier(t.Context()))
				}, mpitest.ExpectErrors(mpi.ErrMismatch))
			})
		}
	}
}
