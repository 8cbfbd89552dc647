package mpi_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
	"github.com/gompi-hpc/gompi/test/model/colltest"
)

var manyCores = flag.Bool("manycores", false, "run every collective, at more lengths, on boards of 64 and 130 ranks")

// coreOf places ranks on a machine with two sockets of 128 cores, 32 to a NUMA node and 8 to a cache.
var coreOf = map[string]func(rank int) int{
	"by core":     func(rank int) int { return rank },
	"by socket":   func(rank int) int { return rank%2*128 + rank/2 },
	"on one core": func(int) int { return 0 }, // which gives no tree
}

// onLargeMachine has boards take the ranks of a test that is not parallel to be bound there.
// The test fails unless its large boards have the tree that the binding should give.
func onLargeMachine(t *testing.T, binding string) {
	var offered atomic.Bool // stays false in a build with no shared memory
	var right, wrong atomic.Int64
	wantTree := binding != "on one core"
	locate, note := coll.Locate, coll.NoteLargeBoard
	t.Cleanup(func() {
		coll.Locate, coll.NoteLargeBoard = locate, note
		if wrong.Load() > 0 || offered.Load() && right.Load() == 0 {
			t.Errorf("want a tree: %v; %d ranks' boards are so, and %d are not", wantTree, right.Load(), wrong.Load())
		}
	})
	coll.NoteLargeBoard = func(b *board.Board) {
		if b.HasTree() == wantTree {
			right.Add(1)
		} else {
			wrong.Add(1)
		}
	}
	coll.Locate = func(rank int) board.Place {
		offered.Store(true)
		core := coreOf[binding](rank)
		return board.NewPlace(hardware.CPUs{core}, map[hardware.Level]string{
			hardware.Socket: fmt.Sprint(core / 128), hardware.NUMA: fmt.Sprint(core / 32), hardware.L3: fmt.Sprint(core / 8),
		})
	}
}

func TestCollectivesOnLargeBoardsMatchTheSerialModel(t *testing.T) {
	type job struct {
		ranks, nodes int
		binding      string
	}
	jobs := []job{{64, 1, "by socket"}, {130, 1, "by core"}}
	names, lengths := []string{"Barrier", "Bcast", "Reduce", "Allreduce", "ReduceScatterv", "Exscan", "Allgatherv"}, []int{24, 1100}
	if *manyCores {
		jobs = append(jobs, job{64, 1, "by core"}, job{64, 1, "on one core"}, job{130, 1, "by socket"}, job{130, 1, "on one core"}, job{96, 2, "by core"})
		names, lengths = colltest.Names, []int{0, 24, 24, 200, 1100, 20_000, 140_000}
	}
	for _, j := range jobs {
		t.Run(fmt.Sprint(j), func(t *testing.T) {
			onLargeMachine(t, j.binding)
			mpitest.Run(t, j.ranks, func(t *testing.T, c *mpi.Comm) {
				mustWork(t, firstCalls["on a board"](t.Context(), c))
				r := rand.New(rand.NewPCG(7, uint64(j.ranks)))
				for _, length := range lengths {
					for _, name := range names {
						trial := colltest.Draw(r, name, c.Size(), 1)
						trial.Bytes = length
						if !*manyCores {
							trial.Element = []int{0, 7}[r.IntN(2)]
						}
						mustWork(t, trial.Run(t.Context(), c))
					}
				}
			}, mpitest.Nodes(j.nodes))
		})
	}
}

func TestFaultsAreFoundOnATree(t *testing.T) {
	const ranks, odd = 18, 9 // a leaf under rank 8
	onLargeMachine(t, "by core")
	for name, test := range map[string]struct {
		fault func(t *testing.T, c *mpi.Comm) // of the odd rank, in place of a sum
		want  error
	}{
		"a mismatch": {func(t *testing.T, c *mpi.Comm) {
			failsWith(t, c.Barrier(t.Context()), mpi.ErrMismatch, "called Barrier", "called Allreduce")
		}, mpi.ErrMismatch},
		"a revocation": {func(_ *testing.T, c *mpi.Comm) { c.Revoke() }, mpi.ErrRevoked},
		"a death":      {func(t *testing.T, _ *mpi.Comm) { mpitest.Kill(t) }, mpi.ErrRankFailed},
	} {
		t.Run(name, func(t *testing.T) {
			var ready sync.WaitGroup
			ready.Add(ranks)
			mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
				err := firstCalls["on a board"](t.Context(), c)
				ready.Done()
				ready.Wait()
				mustWork(t, err)
				if c.Rank() == odd {
					test.fault(t, c)
					return
				}
				_, err = mpi.AllreduceValue(t.Context(), c, 1, mpi.Sum)
				failsWith(t, err, test.want)
			}, mpitest.ExpectErrors(mpi.ErrMismatch, mpi.ErrRankFailed))
		})
	}
}

// boardsAtFirst is how many boards a rank gives to communicators that ask for the first time.
const boardsAtFirst = 48

// useUpBoards leaves rank first and the next with no board to spare.
func useUpBoards(t *testing.T, c *mpi.Comm, first int) {
	t.Helper()
	if c.Rank() != first && c.Rank() != first+1 {
		return
	}
	pair, err := c.Group().Include(first, first+1)
	mustWork(t, err)
	for range boardsAtFirst {
		d, err := c.Create(t.Context(), pair)
		mustWork(t, err)
		mustWork(t, firstCalls["on a board"](t.Context(), d))
	}
}

// reductions returns the results of calls whose operator shows any change in the order of
// its operands. The first two are short enough for a communicator's first calls.
func reductions(t *testing.T, c *mpi.Comm, lengths []int) [][]uint64 {
	t.Helper()
	op := mpi.NewOp(func(acc, in []uint64) {
		for i := range acc {
			acc[i] = 3*acc[i] + in[i]
		}
	}, mpi.Commutative())
	ctx, r := t.Context(), rand.New(rand.NewPCG(8, uint64(c.Rank())))
	var results [][]uint64
	result := func(n int) []uint64 {
		results = append(results, make([]uint64, n))
		return results[len(results)-1]
	}
	for _, n := range lengths {
		src, block := make([]uint64, n), n/c.Size()
		for i := range src {
			src[i] = r.Uint64()
		}
		mustWork(t, mpi.Allreduce(ctx, c, result(n), src, op))
		mustWork(t, mpi.Reduce(ctx, c, result(n), src, op, c.Size()-1))
		mustWork(t, mpi.Scan(ctx, c, result(n), src, op))
		mustWork(t, mpi.Exscan(ctx, c, result(n), src, op))
		mustWork(t, mpi.ReduceScatter(ctx, c, result(block), src[:block*c.Size()], op))
		mustWork(t, mpi.Allreduce(ctx, c, src, src, op))
		results = append(results, src)
	}
	return results
}

func TestReductionsGiveTheSameBitsWithoutABoard(t *testing.T) {
	onLargeMachine(t, "by socket")
	for _, job := range []struct{ ranks, nodes, full, long int }{
		{2, 1, 0, 9000}, {5, 1, 3, 40_000}, {6, 2, 0, 9000}, {35, 1, 33, 2100},
	} {
		mpitest.Run(t, job.ranks, func(t *testing.T, c *mpi.Comm) {
			lengths := []int{5, 0, 200, job.long}
			mustWork(t, firstCalls["on a board"](t.Context(), c))
			want := reductions(t, c, lengths)
			useUpBoards(t, c, job.full)
			d, err := c.Dup(t.Context())
			mustWork(t, err)
			for i, got := range reductions(t, d, lengths) {
				if !slices.Equal(got, want[i]) {
					t.Errorf("%+v: result %d differs from that on a board", job, i)
				}
			}
			if job.ranks < 10 { // the board comes in the course of these
				mustWork(t, colltest.Sweep(t.Context(), d, 9, 4, 8<<10))
			}
		}, mpitest.Nodes(job.nodes))
	}
}

// Otherwise the limit on boards would cost each communicator far more memory than it saves.
// It counts the whole process's allocations, so it is not parallel.
func TestLongReductionsWithoutABoardNeedLittleMemory(t *testing.T) {
	counts := []int{700_000, 0, 348_576}
	const length, bytes = 1 << 20, 8 << 20
	mpitest.Run(t, len(counts), func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		mustWork(t, firstCalls["on a board"](ctx, c))
		useUpBoards(t, c, 0)
		d, err := c.Dup(ctx)
		mustWork(t, err)
		all, block := make([]int64, length), make([]int64, counts[c.Rank()])
		for i := range all {
			all[i] = int64(i)
		}

		var before, after runtime.MemStats
		mustWork(t, c.Barrier(ctx))
		runtime.ReadMemStats(&before)
		mustWork(t, mpi.Allreduce(ctx, d, all, all, mpi.Sum))
		mustWork(t, mpi.ReduceScatterv(ctx, d, block, all, counts, mpi.Sum))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > bytes {
			t.Errorf("the ranks allocated %d bytes to reduce %d", allocated, bytes)
		}
		first := []int{0, counts[0], counts[0]}[c.Rank()]
		for i, got := range block {
			if want := 9 * int64(first+i); got != want {
				t.Fatalf("element %d is %d, want %d", first+i, got, want)
			}
		}
	})
}
