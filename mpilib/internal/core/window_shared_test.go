package core

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// sharedCounters returns each rank's side of a shared window with one int64 in each of three parts.
func sharedCounters(t *testing.T) (*InProcessJob, [3]*Window) {
	t.Helper()
	var windows [3]*Window
	job, worlds := openWorlds(t, len(windows))
	var ranks sync.WaitGroup
	for rank, world := range worlds {
		ranks.Go(func() {
			w, err := world.NewSharedWindow(t.Context(), "create", 8, WindowType{}, nil)
			check(t, err)
			windows[rank] = w
		})
	}
	ranks.Wait()
	return job, windows
}

// firstSpinLock returns the word that holds 1 + the rank which is updating part 0. It follows the short parts.
func firstSpinLock(w *Window) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&w.segment.Bytes[rma.SpinLockSize]))
}

func increment(target int) *rma.Transfer {
	return &rma.Transfer{
		Name: "add", Target: target, Place: datatype.Bytes(8), Atomic: true, Unit: 8, Operand: *bufferOf([]int64{1}),
		Action: rma.Combine, Op: reduce.Builtin(reduce.Sum, reduce.Numbers(datatype.Int64)),
	}
}

func wantCount(t *testing.T, w *Window, target int, want int64) {
	t.Helper()
	part, _ := w.Shared(target)
	if got := datatype.ElementsOf[int64](part)[0]; got != want {
		t.Errorf("part %d holds %d, want %d", target, got, want)
	}
}

func TestAnUpdateOfASharedWindowWaitsForAnotherRanks(t *testing.T) {
	_, windows := sharedCounters(t)
	w := windows[1]
	firstSpinLock(w).Store(1 + 2)
	w.Start(increment(0))
	w.Start(increment(0))

	impatient, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := w.Flush(impatient, "flush"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while rank 2 was in an update, Flush gave %v", err)
	}
	check(t, w.Do(t.Context(), increment(2)))
	wantCount(t, w, 0, 0)
	wantCount(t, w, 2, 1)

	firstSpinLock(w).Store(0)
	check(t, w.Flush(t.Context(), "flush"))
	wantCount(t, w, 0, 2)
}

func TestAStallReportNamesTheRankThatStoppedInAnUpdate(t *testing.T) {
	_, windows := sharedCounters(t)
	w, stopped := windows[1], windows[2].c.e
	check(t, w.Lock(t.Context(), "lock", 2, false)) // makes the link
	stopped.Lock()
	firstSpinLock(w).Store(1 + 2)
	var calls sync.WaitGroup
	calls.Go(func() { check(t, w.Do(t.Context(), increment(0))) })
	calls.Go(func() {
		w.Start(increment(0))
		check(t, w.Flush(t.Context(), "flush"))
	})
	waits := w.c.e.Snapshot().Waits
	for len(waits) < 2 {
		time.Sleep(time.Millisecond)
		waits = w.c.e.Snapshot().Waits
	}
	for _, wait := range waits {
		if wait.Peer != 2 {
			t.Errorf("%s waits for rank %d", wait.Op, wait.Peer)
		}
	}
	firstSpinLock(w).Store(0)
	stopped.Unlock()
	calls.Wait()
	wantCount(t, w, 0, 2)
}

func TestADeathDuringAnUpdateFailsAccessToThatPartAlone(t *testing.T) {
	job, windows := sharedCounters(t)
	w := windows[1]
	firstSpinLock(w).Store(1 + 2)
	w.Start(increment(0))
	check(t, windows[2].c.session.Stop())
	job.Fail(2, "killed")

	if err := w.Flush(t.Context(), "flush"); !errors.Is(err, mpierr.ErrRankFailed) {
		t.Errorf("Flush gave %v", err)
	}
	for _, target := range []int{0, 2} {
		if err := w.Do(t.Context(), increment(target)); !errors.Is(err, mpierr.ErrRankFailed) {
			t.Errorf("an update of part %d gave %v", target, err)
		}
		wantCount(t, w, target, 0)
	}
	check(t, windows[0].Do(t.Context(), increment(1)))
	wantCount(t, w, 1, 1)
}
