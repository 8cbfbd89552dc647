package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
	"github.com/gompi-hpc/gompi/test/model/colltest"
)

// placements gives the number of nodes for n ranks. Ranks on different nodes use TCP.
var placements = map[string]func(n int) int{
	"one node":  func(int) int { return 1 },
	"all apart": func(n int) int { return n },
	"blocks":    func(n int) int { return (n + 2) / 3 },
	"shuffled":  func(n int) int { return max(n/4, 2) },
}

func onNodes(t *testing.T, n int, placement string, f func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	mpitest.Run(t, n, func(t *testing.T, c *mpi.Comm) {
		if placement == "shuffled" {
			g, err := c.Group().Include(rand.New(rand.NewPCG(1, uint64(n))).Perm(n)...)
			mustWork(t, err)
			c, err = c.Create(t.Context(), g)
			mustWork(t, err)
		}
		f(t, c)
	}, withNodes(placements[placement](n), opts)...)
}

func inEachPlacement(t *testing.T, n int, f func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	for placement := range placements {
		t.Run(fmt.Sprintf("%d ranks, %s", n, placement), func(t *testing.T) { onNodes(t, n, placement, f, opts...) })
	}
}

// firstCalls decide how a node's ranks meet in the short collective that comes next.
var firstCalls = map[string]func(context.Context, *mpi.Comm) error{
	"by messages": func(ctx context.Context, c *mpi.Comm) error { return c.Barrier(ctx) },
	"on a board": func(ctx context.Context, c *mpi.Comm) error {
		v := make([]byte, 1<<10)
		return mpi.Allreduce(ctx, c, v, v, mpi.Max)
	},
}

// failsWith asserts that err is kind, and mentions each of parts.
func failsWith(t *testing.T, err, kind error, parts ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q does not mention %q", err, part)
		}
	}
}

func TestCollectivesMatchTheSerialModel(t *testing.T) {
	for n := 1; n <= 17; n++ {
		if testing.Short() && !slices.Contains([]int{1, 2, 5, 9}, n) {
			continue
		}
		for placement := range placements {
			t.Run(fmt.Sprintf("%d ranks, %s", n, placement), func(t *testing.T) {
				onNodes(t, n, placement, func(t *testing.T, c *mpi.Comm) {
					mustWork(t, colltest.Sweep(t.Context(), c, uint64(len(placement)), 1, 8<<10))
				})
			})
		}
	}
}

func TestFirstCollectivesMatchTheSerialModel(t *testing.T) {
	for _, n := range []int{2, 4, 5, 7, 8, 9} {
		inEachPlacement(t, n, func(t *testing.T, c *mpi.Comm) {
			mustWork(t, colltest.Opening(t.Context(), c, uint64(n)))
		})
	}
}

// These lengths are past every change of algorithm, and wrap round a board's ring.
func TestLongCollectivesMatchTheSerialModel(t *testing.T) {
	for _, job := range []struct {
		ranks, bytes int
		placement    string
	}{
		{2, 2<<20 + 100, "one node"}, {5, 300 << 10, "one node"}, {7, 300 << 10, "all apart"}, {5, 100 << 10, "shuffled"},
		{9, 700 << 10, "blocks"}, {9, 300 << 10, "one node"},
	} {
		onNodes(t, job.ranks, job.placement, func(t *testing.T, c *mpi.Comm) {
			r := rand.New(rand.NewPCG(2, uint64(job.ranks)))
			for _, name := range colltest.Names {
				trial := colltest.Draw(r, name, c.Size(), 1)
				trial.Bytes, trial.Element = job.bytes, []int{0, 7}[r.IntN(2)]
				mustWork(t, trial.Run(t.Context(), c))
			}
		})
	}
}

func TestCollectivesOnSplitCommunicators(t *testing.T) {
	inEachPlacement(t, 11, func(t *testing.T, c *mpi.Comm) {
		part, err := c.Split(t.Context(), c.Rank()%2, c.Rank()*7%11)
		mustWork(t, err)
		mustWork(t, colltest.Sweep(t.Context(), part, 3, 1, 8<<10))
		mustWork(t, part.Close(t.Context()))
	})
}

func TestCollectivesDoNotRelyOnBuffering(t *testing.T) {
	mpitest.Run(t, 5, func(t *testing.T, c *mpi.Comm) {
		mustWork(t, colltest.Sweep(t.Context(), c, 4, 2, 4<<10))
	}, mpitest.Synchronous())
}

func TestRootRunsAheadOfSlowRanks(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		for i := range 600 {
			want := slices.Repeat([]int{i}, []int{1, 1, 1, 20, 1, 900}[i%6]*(i/300)+1)
			got := make([]int, len(want))
			if c.Rank() == 1 {
				copy(got, want)
			}
			mustWork(t, mpi.Bcast(t.Context(), c, got, 1))
			if !slices.Equal(got, want) {
				t.Fatalf("broadcast %d gave %d", i, got[0])
			}
		}
	})
}

func TestBarrierWaitsForEveryRank(t *testing.T) {
	for placement := range placements {
		var entered atomic.Int64
		onNodes(t, 7, placement, func(t *testing.T, c *mpi.Comm) {
			for round := range int64(30) {
				entered.Add(1)
				mustWork(t, c.Barrier(t.Context()))
				if entered.Load() < 7*(round+1) {
					t.Fatalf("left barrier %d after %d entries", round, entered.Load())
				}
			}
		})
	}
}

func TestReductionsRepeatBitForBit(t *testing.T) {
	for placement := range placements {
		var first sync.Map // by length
		for range 2 {
			onNodes(t, 7, placement, func(t *testing.T, c *mpi.Comm) {
				for _, n := range []int{40, 5000, 40, 5000} {
					r := rand.New(rand.NewPCG(5, uint64(c.Rank())))
					v, bits := make([]float64, n), make([]uint64, n)
					for i := range v {
						v[i] = math.Ldexp(r.NormFloat64(), r.IntN(40))
					}
					v[c.Rank()] = math.Float64frombits(0x7ff8<<48 | r.Uint64()>>20)
					mustWork(t, mpi.Allreduce(t.Context(), c, v, v, mpi.Sum))
					for i := range v {
						bits[i] = math.Float64bits(v[i])
					}
					if want, _ := first.LoadOrStore(n, bits); !slices.Equal(bits, want.([]uint64)) {
						t.Errorf("%s: the sum of %d elements differs between ranks or runs", placement, n)
					}
				}
			})
		}
	}
}

func valueIs[T comparable](t *testing.T, c *mpi.Comm, v T, op mpi.Op[T], want T) {
	t.Helper()
	got, err := mpi.AllreduceValue(t.Context(), c, v, op)
	mustWork(t, err)
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBuiltinOperators(t *testing.T) {
	type metres float32
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		r := c.Rank()
		valueIs(t, c, metres(r), mpi.Sum, 6)
		valueIs(t, c, complex(1, float64(r%2)), mpi.Prod, 2i)
		valueIs(t, c, int8(r-2), mpi.Min, -2)
		valueIs(t, c, uint(r-1), mpi.Max, math.MaxUint)
		valueIs(t, c, 8|r, mpi.And, 8)
		valueIs(t, c, 1<<r, mpi.Or, 15)
		valueIs(t, c, r+1, mpi.Xor, 4)
		valueIs(t, c, r != 2, mpi.All, false)
		valueIs(t, c, r == 2, mpi.Any, true)
		at := mpi.Loc[metres]{Value: metres(r % 2), Index: 10 - r}
		valueIs(t, c, at, mpi.MinLoc, mpi.Loc[metres]{Value: 0, Index: 8})
		valueIs(t, c, at, mpi.MaxLoc, mpi.Loc[metres]{Value: 1, Index: 7})
	})
}

func TestElementsOfNoSize(t *testing.T) {
	inEachPlacement(t, 4, func(t *testing.T, c *mpi.Comm) {
		all, err := mpi.AppendAllgather(t.Context(), c, nil, make([]struct{}, c.Rank()))
		mustWork(t, err)
		if len(all) != 6 {
			t.Errorf("got %d elements, want 6", len(all))
		}
		valueIs(t, c, struct{}{}, mpi.NewOp(func(_, _ []struct{}) {}), struct{}{})
	})
}

func TestNonblockingCollectivesQueue(t *testing.T) {
	inEachPlacement(t, 5, func(t *testing.T, c *mpi.Comm) {
		sums := make([]int, 20)
		var requests []mpi.Request
		for i := range sums {
			sums[i] = i * c.Rank()
			requests = append(requests, mpi.Iallreduce(c, sums[i:i+1], sums[i:i+1], mpi.Sum))
		}
		valueIs(t, c, 1, mpi.Sum, 5)
		mustWork(t, mpi.WaitAll(t.Context(), requests...))
		for i, sum := range sums {
			if sum != 10*i {
				t.Errorf("sum %d is %d", i, sum)
			}
		}
	})
}

func TestNonblockingCollectiveAdvancesUnattended(t *testing.T) {
	done := make(chan struct{})
	onNodes(t, 4, "all apart", func(t *testing.T, c *mpi.Comm) {
		r := c.Ibarrier()
		if c.Rank() != 0 {
			<-done // rank 0's second round needs rank 2's first to have ended
		}
		_, err := r.Wait(t.Context())
		if c.Rank() == 0 {
			close(done)
		}
		mustWork(t, err)
	})
}

func TestPlanRepeatsCollectives(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		v, sum := []int{0}, []int{0}
		p := c.NewPlan()
		p.Add(func() mpi.Request { return mpi.Iallreduce(c, sum, v, mpi.Sum) })
		p.Add(c.Ibarrier)
		for v[0] = range 5 {
			mustWork(t, p.Run(t.Context()))
			if sum[0] != 3*v[0] {
				t.Errorf("run %d gave %d", v[0], sum[0])
			}
		}
		p.Add(func() mpi.Request { return mpi.Ibcast(c, v, 3) })
		failsWith(t, p.Run(t.Context()), mpi.ErrInvalid, "root is 3")
	}, expectMistakes)
}

func TestOverlappingCollectivesAreRefused(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		second, err := c.Dup(t.Context())
		mustWork(t, err)
		mustWork(t, firstCalls["on a board"](t.Context(), c)) // so that both ranks run the operator
		inside := mpi.NewOp(func(_, _ []int) {
			failsWith(t, c.Barrier(t.Context()), mpi.ErrInvalid, "Allreduce is still running", "Dup")
			_, err := c.Ibarrier().Wait(t.Context())
			failsWith(t, err, mpi.ErrInvalid)
			valueIs(t, second, 1, mpi.Sum, 2)
		})
		valueIs(t, c, 7, inside, 7)
		mustWork(t, c.Barrier(t.Context()))
	}, expectMistakes)
}

func TestCancellingACollectiveRevokes(t *testing.T) {
	for way, first := range firstCalls {
		t.Run(way, func(t *testing.T) {
			inEachPlacement(t, 4, func(t *testing.T, c *mpi.Comm) {
				cancelBarrier(t, c, first, false)
				cancelBarrier(t, c, first, true)
			})
		})
	}
}

func cancelBarrier(t *testing.T, c *mpi.Comm, first func(context.Context, *mpi.Comm) error, nonblocking bool) {
	t.Helper()
	dup, err := c.Dup(t.Context())
	mustWork(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	failsWith(t, dup.Barrier(ctx), context.Canceled)
	mustWork(t, first(t.Context(), dup)) // a call that never started does no harm
	mustWork(t, c.Barrier(t.Context()))
	switch {
	case c.Rank() == 3: // stays away, so that the barrier cannot end
		_, err = mpi.Recv(t.Context(), dup, []int{0}, 0, 0)
	case c.Rank() > 0:
		err = dup.Barrier(t.Context())
	case nonblocking:
		r := dup.Ibarrier()
		r.Cancel()
		_, err = r.Wait(t.Context())
	default:
		err = dup.Barrier(newLateContext(t.Context()))
		failsWith(t, err, context.Canceled)
	}
	failsWith(t, err, mpi.ErrRevoked)
	failsWith(t, dup.Barrier(t.Context()), mpi.ErrRevoked)
}

// lateContext is cancelled as soon as a call has checked that it is not.
type lateContext struct {
	context.Context
	cancel context.CancelFunc
}

func newLateContext(parent context.Context) lateContext {
	ctx, cancel := context.WithCancel(parent)
	return lateContext{ctx, cancel}
}

func (l lateContext) Err() error {
	defer l.cancel()
	return l.Context.Err()
}

func TestCollectiveMisuseNamesTheArgument(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, me := t.Context(), c.Rank()
		v, w := make([]int, 4), make([]int, 4)
		halves := []mpi.Buffer{mpi.Slice(v[:2]), mpi.Slice(v[2:])}
		_, splitErr := c.Split(ctx, -1, 0)
		_, startErr := mpi.Iscan(c, v, w[:1], mpi.Sum).Wait(ctx)
		for text, err := range map[string]error{
			"root is 2":                          mpi.Bcast(ctx, c, v, 2),
			"root is -1":                         mpi.Reduce(ctx, c, v, w, mpi.Sum, -1),
			"op is nil":                          mpi.Allreduce(ctx, c, v, w, nil),
			"op is nil;":                         mpi.Allreduce(ctx, c, v, w, mpi.NewOp[int](nil)),
			"holds pointers":                     mpi.Bcast(ctx, c, []string{""}, 0),
			"dst has 3 elements, but src has 4":  mpi.Allreduce(ctx, c, v[:3], w, mpi.Sum),
			"dst has 4 elements, but src has 1":  startErr,
			"overlap in part":                    mpi.Allreduce(ctx, c, v[:3], v[1:], mpi.Sum),
			"src overlaps dst":                   mpi.Allgather(ctx, c, v, v[1:3]),
			"dst has 4 elements, but needs 2":    mpi.Gather(ctx, c, v, w[:1], me),
			"src has 4 elements, but needs 6":    mpi.ReduceScatter(ctx, c, v[:3], w, mpi.Sum),
			"src has 3 elements, which is not a": mpi.Alltoall(ctx, c, v[:3], w[:3]),
			"counts has 0 entries":               mpi.Allgatherv(ctx, c, v, w[:2], nil),
			"counts[1] is -1":                    mpi.Gatherv(ctx, c, v, w[:2], []int{5, -1}, me),
			"counts add up to 2, but src has 4":  mpi.Scatterv(ctx, c, v[:1], w, []int{1, 1}, me),
			"dst has 1 elements, but counts[":    mpi.Scatterv(ctx, c, v[:1], w, []int{2, 2}, me),
			"sends to itself":                    mpi.Alltoallv(ctx, c, v, w, []int{1, 3}, []int{3, 1}),
			"color is -1":                        splitErr,
			"communicator is nil":                mpi.Bcast(ctx, nil, v, 0),
			"closes with its session":            c.Close(ctx),
			"dst has 1 buffers":                  mpi.AllgatherBuffers(ctx, c, make([]mpi.Buffer, 1), mpi.Slice(v)),
			"dst and src overlap":                mpi.AllreduceBuffer(ctx, c, mpi.Slice(v[:3]), mpi.Slice(v[1:]), mpi.Sum[int]),
			"src overlap":                        mpi.AlltoallBuffers(ctx, c, halves, halves),
			"buf: ":                              mpi.BcastBuffer(ctx, c, mpi.Strided(v, 9, 1, 2), 0),
			"op works on float32":                mpi.AllreduceBuffer(ctx, c, mpi.Slice(v), mpi.Slice(w), mpi.Sum[float32]),
		} {
			failsWith(t, err, mpi.ErrInvalid, text)
		}
		mustWork(t, c.Barrier(ctx))
	}, expectMistakes)
}
