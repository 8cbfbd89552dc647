//go:build linux && !gompi_portable

package core

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

const (
	longRun  = 64 << 10
	longRuns = 16 // in a part: more than go at once
)

// A deviceRank is one side of a window over a link with pretend RDMA.
type deviceRank struct {
	*Window
	*device
}

func windowOnDevices(t *testing.T) (job *InProcessJob, origin, target deviceRank) {
	t.Helper()
	job = NewInProcessJob([]int{0, 1})
	job.settings.Transports = []string{"device"}
	var sides [2]deviceRank
	var ranks sync.WaitGroup
	for rank := range sides {
		s, err := Open(t.Context(), Config{Policy: returnErrors{}, InProcess: job, Rank: rank})
		if err != nil {
			t.Fatal(err)
		}
		d := deviceOf(s)
		t.Cleanup(func() {
			_ = s.Stop() // the test may have stopped it
			if d.strays.Load() > 0 {
				t.Errorf("a transfer of rank %d outlasted its region", rank)
			}
		})
		ranks.Go(func() {
			w, err := s.World().NewWindow(t.Context(), "create", make([]byte, longRuns*longRun), WindowType{}, nil)
			check(t, err)
			sides[rank] = deviceRank{w, d}
		})
	}
	ranks.Wait()
	return job, sides[0], sides[1]
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

func putTo1(src []byte, offset int) *rma.Transfer {
	place := datatype.Bytes(len(src)).Shift(offset)
	return &rma.Transfer{Name: "put", Target: 1, Place: place, Action: rma.Write, Operand: datatype.Buffer{Bytes: src}}
}

func getFrom1(dst []byte, offset int) *rma.Transfer {
	place := datatype.Bytes(len(dst)).Shift(offset)
	return &rma.Transfer{Name: "get", Target: 1, Place: place, Action: rma.Read, Fetch: true, Result: datatype.Buffer{Bytes: dst}}
}

// holds reports whether the rank's part begins with want.
func (r deviceRank) holds(want []byte) bool {
	r.Sync()
	return bytes.HasPrefix(r.Local(), want)
}

// pauseInAPut leaves the device in the middle of a put, and returns its bytes.
func (r deviceRank) pauseInAPut() []byte {
	src := randomBytes(longRun)
	r.paused.Store(true)
	r.Start(putTo1(src, 0))
	for r.unfinished.Load() == 0 {
		r.Sync()
	}
	return src
}

// mustWait starts a call, and returns once the rank has a wait of op that is parked, and also holds.
// Its result waits for the call's.
func (r deviceRank) mustWait(t *testing.T, op string, also func() bool, call func() error) func() error {
	t.Helper()
	result := make(chan error, 1)
	go func() { result <- call() }()
	isOp := func(w engine.Waiting) bool { return w.Op == op }
	for !also() || !slices.ContainsFunc(r.c.e.Snapshot().Waits, isOp) {
		select {
		case err := <-result:
			t.Fatalf("%s did not wait for the device, and gave %v", op, err)
		case <-time.After(time.Millisecond):
		}
	}
	return func() error { return <-result }
}

func always() bool { return true }

func (r deviceRank) isRevoked() bool {
	r.c.e.Lock()
	defer r.c.e.Unlock()
	return r.c.p2p.Err() != nil
}

func cancelledContext(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func closeBoth(t *testing.T, origin, target deviceRank) {
	t.Helper()
	var other sync.WaitGroup
	other.Go(func() { check(t, target.Close(t.Context(), "free")) })
	check(t, origin.Close(t.Context(), "free"))
	other.Wait()
	if n := origin.exposed.Load() + target.exposed.Load(); n != 0 {
		t.Errorf("%d registrations outlast the window", n)
	}
}

func TestOnlyLongRunsOfAWindowGoThroughTheDevice(t *testing.T) {
	for name, c := range map[string]struct {
		run, want int // the length of each access, and how many of each kind the device carries
		strided   bool
		prepare   func(origin, target deviceRank)
	}{
		"long":         {run: longRun, want: longRuns},
		"short":        {run: 4 << 10},
		"strided":      {run: longRun, strided: true},
		"busy":         {run: longRun, prepare: func(origin, _ deviceRank) { origin.busy.Store(true) }},
		"unregistered": {run: longRun, prepare: func(_, target deviceRank) { target.cannotExpose.Store(true) }},
	} {
		t.Run(name, func(t *testing.T) {
			_, origin, target := windowOnDevices(t)
			if c.prepare != nil {
				c.prepare(origin, target)
			}
			src, dst := randomBytes(longRuns*c.run), make([]byte, longRuns*c.run)
			var layout *datatype.Layout
			if half := c.run / 2; c.strided {
				layout = datatype.Join(datatype.Part{Layout: datatype.Bytes(half)}, datatype.Part{Offset: half, Layout: datatype.Bytes(half)})
			}
			for at := 0; at < len(src); at += c.run {
				put := putTo1(src[at:][:c.run], at)
				put.Operand.Layout = layout
				origin.Start(put)
			}
			check(t, origin.Flush(t.Context(), "flush"))
			if !target.holds(src) {
				t.Error("the puts did not all arrive")
			}
			for at := 0; at < len(dst); at += c.run {
				get := getFrom1(dst[at:][:c.run], at)
				get.Result.Layout = layout
				origin.Start(get)
			}
			check(t, origin.Flush(t.Context(), "flush"))
			if !bytes.Equal(dst, src) {
				t.Error("the gets did not all arrive")
			}
			if reads, writes := int(origin.reads.Load()), int(origin.writes.Load()); reads != c.want || writes != c.want {
				t.Errorf("the device carried %d reads and %d writes, want %d of each", reads, writes, c.want)
			}
			if origin.exposed.Load() != 0 {
				t.Error("memory that nobody accesses is registered")
			}
			closeBoth(t, origin, target)
		})
	}
}

func TestTheDeviceCarriesEachLongRunOfOneAccess(t *testing.T) {
	_, origin, target := windowOnDevices(t)
	const runs = longRuns / 2
	src, want := randomBytes(runs*longRun), make([]byte, longRuns*longRun)
	put := putTo1(src, 0)
	put.Place = datatype.Repeat(runs, 2*longRun, datatype.Bytes(longRun)).Shift(3)
	put.Place.Unpack(want, src, 0)
	check(t, origin.Do(t.Context(), put))
	if !target.holds(want) || origin.writes.Load() != runs {
		t.Errorf("after %d writes, want %d, the part is right: %v", origin.writes.Load(), runs, target.holds(want))
	}
	closeBoth(t, origin, target)
}

func TestEveryEndOfAnEpochWaitsForTheDevice(t *testing.T) {
	ctx := t.Context()
	for op, end := range map[string]func(*Window, string) error{
		"flush":       func(w *Window, op string) error { return w.Flush(ctx, op) },
		"flush_local": func(w *Window, op string) error { return w.FlushLocal(ctx, op, 1) },
		"unlock":      func(w *Window, op string) error { return w.Unlock(ctx, op, 1) },
		"unlock_all":  func(w *Window, op string) error { return w.UnlockAll(ctx, op) },
		"complete":    func(w *Window, op string) error { return w.Complete(ctx, op, []int{1}) },
		"fence":       func(w *Window, op string) error { return w.Fence(ctx, op) },
	} {
		t.Run(op, func(t *testing.T) {
			_, origin, target := windowOnDevices(t)
			check(t, origin.Lock(ctx, "lock", 1, true))
			var fence sync.WaitGroup
			if op == "fence" {
				fence.Go(func() { check(t, target.Fence(ctx, op)) })
			}
			src := origin.pauseInAPut()
			result := origin.mustWait(t, op, always, func() error { return end(origin.Window, op) })
			origin.paused.Store(false)
			check(t, result())
			fence.Wait()
			if !target.holds(src) {
				t.Error("the put has not arrived")
			}
		})
	}
}

func TestTheDeviceWaitsForTheTargetsLock(t *testing.T) {
	_, origin, target := windowOnDevices(t)
	ctx, src := t.Context(), randomBytes(longRun)
	check(t, origin.Do(ctx, getFrom1(make([]byte, longRun), 0))) // brings the key
	check(t, target.Lock(ctx, "lock", 1, true))
	check(t, origin.LockAll(ctx, "lock_all", false))
	origin.Start(putTo1(src, 0))
	result := origin.mustWait(t, "unlock_all", always, func() error { return origin.UnlockAll(ctx, "unlock_all") })
	if origin.writes.Load() != 0 {
		t.Error("the device began while the target held its lock")
	}
	check(t, target.Unlock(ctx, "unlock", 1))
	check(t, result())
	if !target.holds(src) || origin.writes.Load() != 1 {
		t.Errorf("after %d writes the part is right: %v", origin.writes.Load(), target.holds(src))
	}
	closeBoth(t, origin, target)
}

func TestACancelledAccessWaitsForTheDevice(t *testing.T) {
	_, origin, _ := windowOnDevices(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	origin.paused.Store(true)
	cancelledMidway := func() bool {
		if origin.unfinished.Load() > 0 {
			cancel()
		}
		return origin.isRevoked()
	}
	result := origin.mustWait(t, "get", cancelledMidway, func() error { return origin.Do(ctx, getFrom1(make([]byte, longRun), 0)) })
	origin.paused.Store(false)
	if err := result(); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAFailedCloseWaitsForEveryDevice(t *testing.T) {
	for closer, name := range []string{"origin", "target"} {
		t.Run(name, func(t *testing.T) {
			_, origin, target := windowOnDevices(t)
			origin.pauseInAPut()
			sides, ctx := []deviceRank{origin, target}, cancelledContext(t)
			r := sides[closer]
			result := r.mustWait(t, "free", r.isRevoked, func() error { return r.Close(ctx, "free") })
			origin.paused.Store(false)
			if err := result(); !errors.Is(err, context.Canceled) {
				t.Errorf("the first Close gave %v", err)
			}
			if err := sides[1-closer].Close(t.Context(), "free"); !errors.Is(err, mpierr.ErrRevoked) {
				t.Errorf("the second Close gave %v", err)
			}
			if n := target.exposed.Load(); n != 0 {
				t.Errorf("%d registrations outlast the window", n)
			}
		})
	}
}

func TestADeathEndsTheWaitForTheDevice(t *testing.T) {
	for dead, name := range []string{"origin", "target"} {
		t.Run(name, func(t *testing.T) {
			job, origin, target := windowOnDevices(t)
			origin.pauseInAPut()
			sides := []deviceRank{origin, target}
			check(t, sides[dead].c.session.Stop())
			job.Fail(dead, "killed")
			survivor := sides[1-dead]
			if err := survivor.Close(t.Context(), "free"); !errors.Is(err, mpierr.ErrRankFailed) {
				t.Errorf("Close gave %v", err)
			}
			if survivor.unfinished.Load() != 0 || survivor.exposed.Load() != 0 {
				t.Errorf("%d transfers and %d registrations outlast the window", survivor.unfinished.Load(), survivor.exposed.Load())
			}
		})
	}
}

func TestCloseWaitsForTheWritesOfALostOrigin(t *testing.T) {
	job, origin, target := windowOnDevices(t)
	origin.pauseInAPut()
	target.lateWrites.Store(true)
	check(t, origin.c.session.Stop())
	job.Fail(0, "killed")
	result := target.mustWait(t, "free", target.isRevoked, func() error { return target.Close(t.Context(), "free") })
	target.lateWrites.Store(false)
	if err := result(); !errors.Is(err, mpierr.ErrRankFailed) {
		t.Errorf("Close gave %v", err)
	}
}
