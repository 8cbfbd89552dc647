package mpi_test

import (
	"maps"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func liveHeap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// uses are what a program may do with a communicator d, made from c, before it closes d.
var uses = map[string]func(t *testing.T, c, d *mpi.Comm){
	"nothing": func(*testing.T, *mpi.Comm, *mpi.Comm) {},
	"split": func(t *testing.T, c, d *mpi.Comm) {
		half := must(d.Split(t.Context(), c.Rank()%2, -c.Rank()))
		mustWork(t, half.Barrier(t.Context()))
		mustWork(t, half.Close(t.Context()))
	},
	"create": func(t *testing.T, c, _ *mpi.Comm) {
		mustWork(t, must(c.Create(t.Context(), c.Group())).Close(t.Context()))
	},
	"nonblocking": func(t *testing.T, _, d *mpi.Comm) { must(d.Ibarrier().Wait(t.Context())) },
	"agree":       func(t *testing.T, _, d *mpi.Comm) { must(d.Agree(t.Context(), true)) },
	"revoke": func(t *testing.T, c, d *mpi.Comm) {
		if c.Rank() == 0 {
			d.Revoke()
		}
		mustWork(t, must(d.Shrink(t.Context())).Close(t.Context()))
	},
	"skip": func(t *testing.T, c, d *mpi.Comm) { _ = d.Barrier(doneOn(t, c, 1)) },
	"late messages": func(t *testing.T, c, d *mpi.Comm) {
		if c.Rank() == 1 {
			mustWork(t, d.Close(t.Context()))
		}
		mustWork(t, c.Barrier(t.Context()))
		if c.Rank() == 0 {
			// All rounds together are more than the credit, so a loss of it would stall the test.
			mustWork(t, mpi.Send(t.Context(), d, make([]byte, 8000), 1, 0))
			mustWork(t, mpi.Send(t.Context(), d, make([]byte, 8000), 1, 0))
			d.Revoke()
		}
	},
	"window": func(t *testing.T, _, d *mpi.Comm) {
		mustWork(t, must(mpi.NewWindow(t.Context(), d, make([]int, 8))).Close(t.Context()))
	},
	"file": func(t *testing.T, _, d *mpi.Comm) {
		mustWork(t, must(mpi.OpenFile(t.Context(), d, os.DevNull, os.O_RDONLY, 0)).Close(t.Context()))
	},
}

// It is not parallel, since it measures the process's heap.
func TestClosedCommunicatorsLeaveNothingBehind(t *testing.T) {
	const (
		warmUp, cycles = 1100, 400 // enough to fill what has a fixed size
		slack          = 48 << 10  // 40 bytes for each communicator on each rank
	)
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		repeat := func(n int, use func(t *testing.T, c, d *mpi.Comm)) {
			for range n {
				d := must(c.Dup(t.Context()))
				use(t, c, d)
				_ = d.Close(t.Context()) // it may be closed already
			}
			mustWork(t, c.Barrier(t.Context()))
		}
		repeat(warmUp, uses["nothing"])
		for _, name := range slices.Sorted(maps.Keys(uses)) {
			repeat(2, uses[name])
		}
		start := 0
		if c.Rank() == 0 {
			start = restingHeap()
		}
		mustWork(t, c.Barrier(t.Context()))
		for _, name := range slices.Sorted(maps.Keys(uses)) {
			repeat(cycles, uses[name])
		}
		// The last reports, and the return of spare memory, take a moment.
		for deadline := time.Now().Add(time.Minute); c.Rank() == 0 && liveHeap() > start+slack; time.Sleep(100 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("the heap has grown by %d bytes", liveHeap()-start)
			}
		}
		mustWork(t, c.Barrier(t.Context()))
	}, mpitest.AllowUnreceived())
}

// restingHeap returns the live heap once it has stopped falling.
func restingHeap() int {
	for previous := liveHeap(); ; {
		time.Sleep(time.Second)
		now := liveHeap()
		if now > previous-1024 {
			return now
		}
		previous = now
	}
}
