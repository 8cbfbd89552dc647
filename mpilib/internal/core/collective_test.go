package core

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// placements covers a board, messages alone, and both.
var placements = [][]int{{0, 0, 0, 0}, {0, 1, 2, 3}, {0, 1, 0, 1}}

func inEachPlacement(t *testing.T, f func(t *testing.T, world *Comm)) {
	t.Helper()
	for _, nodeOf := range placements {
		t.Run(fmt.Sprint(nodeOf), func(t *testing.T) { runJob(t, nodeOf, func(world *Comm) { f(t, world) }) })
	}
}

func awaitAll(t *testing.T, requests ...Request) {
	t.Helper()
	for _, err := range WaitAll(t.Context(), "Waitall", requests, nil) {
		t.Error(err)
	}
}

func wantValues[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s gave %v, want %v", what, got[:min(len(got), 16)], want[:min(len(want), 16)])
	}
}

// sumCall is an Allreduce of values in place.
func sumCall(values []int64, op *reduce.Op) *coll.Call {
	call := callOf(signature.Allreduce, values, values, len(values))
	call.Kernel, call.Op = op, op.ID()
	call.InPlace = true
	return call
}

var builtinSum = reduce.Builtin(reduce.Sum, reduce.Numbers(datatype.Int64))

// userSum adds int64s, and calls before each time.
func userSum(before func()) *reduce.Op {
	return reduce.NewUser(func(dst, a, b []byte) {
		before()
		builtinSum.Combine(dst, a, b)
	}, false)
}

func TestRanksMayDescribeTheSameBytesByDifferentElements(t *testing.T) {
	inEachPlacement(t, func(t *testing.T, c *Comm) {
		elem := []int{4, 12, 96, 4}[c.Rank()]
		for _, n := range []int{24, 120_000} { // for a new communicator's algorithm, and for several stages
			own, all := slices.Repeat([]int32{int32(c.Rank())}, n), make([]int32, 4*n)
			gather := callOf(signature.Allgather, all, own, n)
			gather.Elem = elem
			check(t, c.Collective(t.Context(), gather))
			wantValues(t, "Allgather", slices.Compact(all), []int32{0, 1, 2, 3})

			bcast := callOf(signature.BcastBuffer, own, nil, n)
			bcast.Elem, bcast.Root = elem, 2
			check(t, c.Staged(t.Context(), bcast, signature.Bcast, bufferOf(own), bufferOf(own), 4*n))
			wantValues(t, "Bcast", slices.Compact(own), []int32{2})
		}
	})
}

func TestUntypedMismatchIsGivenInBytes(t *testing.T) {
	runJob(t, []int{0, 0}, func(c *Comm) {
		buf := make([]byte, 8+4*c.Rank())
		call := &coll.Call{Signature: signature.Signature{Kind: signature.Bcast, Bytes: int64(len(buf))}, Dst: buf}
		err := c.Collective(t.Context(), call)
		if err == nil {
			err = c.Collective(t.Context(), callOf[byte](signature.Barrier, nil, nil, 0))
		}
		for _, part := range []string{"the length of collective 1", "Bcast of 8 bytes", "Bcast of 12 bytes"} {
			if !errors.Is(err, mpierr.ErrMismatch) || !strings.Contains(err.Error(), part) {
				t.Errorf("got %v, want a mismatch that mentions %q", err, part)
			}
		}
	})
}

func TestDisplacements(t *testing.T) {
	const gap = -1
	counts := []int{2, 0, 1, 3}
	own := [][]int32{{1, 2}, {}, {3}, {4, 5, 6}}
	layouts := []struct {
		displs []int
		whole  []int32
	}{
		{[]int{7, 99, 5, 1}, []int32{gap, 4, 5, 6, gap, 3, gap, 1, 2}},
		{[]int{0, 2, 2, 3}, []int32{1, 2, 3, 4, 5, 6, gap}}, // end to end, in a longer buffer
	}
	inEachPlacement(t, func(t *testing.T, c *Comm) {
		me := c.Rank()
		layout := layouts[me%2]
		whole := slices.Repeat([]int32{gap}, len(layout.whole))
		call := callOf(signature.Allgatherv, whole, own[me], 0)
		call.DstCounts, call.DstDispls = counts, layout.displs
		awaitAll(t, c.StartCollective(call))
		wantValues(t, "Allgatherv", whole, layout.whole)
	})
}

func TestNonblockingExchangeMatchesTheBlockingForm(t *testing.T) {
	inEachPlacement(t, func(t *testing.T, c *Comm) {
		me := int64(c.Rank())
		in := make([]int64, 4)
		dst := func(rank int) *datatype.Buffer { return bufferOf(in[rank : rank+1]) }
		src := func(rank int) *datatype.Buffer { return bufferOf([]int64{10*me + int64(rank)}) }
		exchange := &signature.Signature{Kind: signature.AlltoallBuffers}
		if me == 3 {
			check(t, c.Exchange(t.Context(), exchange, dst, src))
		} else {
			awaitAll(t, c.StartExchange(exchange, dst, src))
		}
		wantValues(t, "Alltoall", in, []int64{me, 10 + me, 20 + me, 30 + me})
	})
}

func TestNonblockingExchangeDoesNotAllocate(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		dst, src := OnlyFor(0, bufferOf(make([]int64, 4))), OnlyFor(0, bufferOf(make([]int64, 4)))
		allocations := testing.AllocsPerRun(100, func() {
			exchange := c.StartExchange(&signature.Signature{Kind: signature.AlltoallBuffers}, dst, src)
			if errs := WaitAll(t.Context(), "Waitall", []Request{exchange}, nil); errs != nil {
				t.Error(errs)
			}
		})
		if allocations != 0 {
			t.Errorf("the call makes %v allocations", allocations)
		}
	})
}

// After a single yield, Go would resume the caller first once in 61 calls. A few may still
// be late, since the worker can be preempted.
func TestANonblockingCollectiveBeginsBeforeItsCallReturns(t *testing.T) {
	const calls, unfairTurns = 61 * 100, 100
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	runJob(t, []int{0}, func(c *Comm) {
		var begun atomic.Bool
		task := &coll.Task{Run: func(*coll.Runner, *coll.Task) { begun.Store(true) }}
		task.Kind = signature.Barrier
		late := 0
		for range calls {
			begun.Store(false)
			r := c.start(task, 0)
			if !begun.Load() {
				late++
			}
			awaitAll(t, r)
		}
		if late > unfairTurns/2 {
			t.Errorf("%d of %d collectives had not begun", late, calls)
		}
	})
}

func TestOperatorRunsOnTheCallersThread(t *testing.T) {
	barrier := callOf[byte](signature.Barrier, nil, nil, 0)
	// In each, the reduction r on c cannot end unless this call runs its operator.
	waits := map[string]func(t *testing.T, c, other *Comm, r Request){
		"wait": func(*testing.T, *Comm, *Comm, Request) {},
		"test": func(_ *testing.T, _, _ *Comm, r Request) {
			for !r.Ready() {
				runtime.Gosched()
			}
		},
		"later collective": func(t *testing.T, c, _ *Comm, _ Request) { check(t, c.Collective(t.Context(), barrier)) },
		"collective elsewhere": func(t *testing.T, c, other *Comm, r Request) {
			for c.Rank() == 3 && !r.Ready() {
				runtime.Gosched()
			}
			check(t, other.Collective(t.Context(), barrier))
		},
		"receive": func(t *testing.T, c, _ *Comm, r Request) {
			if c.Rank() != 3 {
				_, err := c.Recv(t.Context(), "Recv", new(datatype.Buffer), 3, 0)
				check(t, err)
				return
			}
			for !r.Ready() {
				runtime.Gosched()
			}
			for rank := range 3 {
				check(t, c.Send(t.Context(), "Send", new(datatype.Buffer), rank, 0, Standard))
			}
		},
	}
	inEachPlacement(t, func(t *testing.T, c *Comm) {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		thread, calls := syscall.Gettid(), 0
		op := userSum(func() {
			calls++
			if syscall.Gettid() != thread {
				t.Error("the operator ran on another thread")
			}
		})
		other, err := c.Dup(t.Context(), "")
		check(t, err)
		check(t, other.Collective(t.Context(), sumCall(make([]int64, 100), builtinSum))) // maps its board
		for _, name := range slices.Sorted(maps.Keys(waits)) {
			values := slices.Repeat([]int64{int64(c.Rank())}, 5000)
			call := sumCall(values, op)
			call.OpOnCaller = true
			r := c.StartCollective(call)
			waits[name](t, c, other, r)
			awaitAll(t, r)
			wantValues(t, name, slices.Compact(values), []int64{6})
		}
		if calls < len(waits) {
			t.Errorf("the operator ran %d times", calls)
		}
	})
}

func TestOperatorRunsUnattendedByDefault(t *testing.T) {
	runJob(t, []int{0, 1}, func(c *Comm) {
		ran := make(chan struct{})
		r := c.StartCollective(sumCall([]int64{1}, userSum(func() { close(ran) })))
		<-ran
		awaitAll(t, r)
	})
}

func TestPendingCollectivesFinishAfterClose(t *testing.T) {
	for _, nodeOf := range placements {
		var closed sync.WaitGroup
		closed.Add(3)
		runJob(t, nodeOf, func(world *Comm) {
			c, err := world.Dup(t.Context(), "")
			check(t, err)
			if c.Rank() == 0 {
				closed.Wait() // so the others' calls are pending when they close
			}
			short, long := []int64{1}, slices.Repeat([]int64{2}, 5000)
			requests := []Request{c.StartCollective(sumCall(short, builtinSum)), c.StartCollective(sumCall(long, builtinSum))}
			if c.Rank() != 0 && !errors.Is(c.Close(), mpierr.ErrInvalid) {
				t.Error("Close did not refuse")
			}
			check(t, c.CloseAfterPending())
			for _, err := range []error{c.CloseAfterPending(), c.Collective(t.Context(), sumCall([]int64{1}, builtinSum))} {
				if !errors.Is(err, mpierr.ErrClosed) {
					t.Errorf("a call after closing gave %v", err)
				}
			}
			if c.Rank() != 0 {
				closed.Done()
			}
			awaitAll(t, requests...)
			wantValues(t, "the sums", slices.Concat(short, slices.Compact(long)), []int64{4, 8})
			c.e.Lock()
			defer c.e.Unlock()
			if !errors.Is(c.p2p.Err(), mpierr.ErrClosed) {
				t.Error("the communicator is still open")
			}
		})
	}
}
