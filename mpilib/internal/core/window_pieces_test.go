package core

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

const (
	windowPiece = 1 << 20
	longAccess  = 3*windowPiece + 800
	longPart    = longAccess + 64
)

// longWindows returns each rank's side of a window of two.
func longWindows(t *testing.T, shared bool) (windows [2]*Window) {
	t.Helper()
	_, worlds := openWorlds(t, len(windows))
	var ranks sync.WaitGroup
	for rank, world := range worlds {
		ranks.Go(func() {
			var err error
			if shared {
				windows[rank], err = world.NewSharedWindow(t.Context(), "create", longPart, WindowType{}, nil)
			} else {
				windows[rank], err = world.NewWindow(t.Context(), "create", make([]byte, longPart), WindowType{}, nil)
			}
			check(t, err)
		})
	}
	ranks.Wait()
	return windows
}

// longWindow returns rank 0's side, a target whose memory it has, and that memory.
func longWindow(t *testing.T, shared bool) (w *Window, target int, memory []byte) {
	t.Helper()
	windows := longWindows(t, shared)
	if shared {
		return windows[0], 1, windows[1].Local()
	}
	return windows[0], 0, windows[0].Local()
}

// withContender calls f with the engine's lock, once another goroutine waits for that to call other.
func withContender(w *Window, f, other func()) {
	var done sync.WaitGroup
	w.c.e.Lock()
	done.Go(func() { contendFor(w, other) })
	for !isContending() {
		runtime.Gosched()
	}
	f()
	w.c.e.Unlock()
	done.Wait()
}

func contendFor(w *Window, f func()) {
	w.c.e.Lock()
	defer w.c.e.Unlock()
	f()
}

func isContending() bool {
	stacks := make([]byte, 1<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	return slices.ContainsFunc(strings.Split(string(stacks), "\n\n"), func(stack string) bool {
		return strings.Contains(stack, "[sync.Mutex.Lock") && strings.Contains(stack, "core.contendFor")
	})
}

func ones() []byte { return bytes.Repeat([]byte{1}, longAccess) }

func countOnes(b []byte) int { return bytes.Count(b, []byte{1}) }

func runAt(offset, length int) datatype.Part {
	return datatype.Part{Offset: offset, Layout: datatype.Bytes(length)}
}

// longTransfer returns a call that stores longAccess ones in changed.
func longTransfer(call string, target int, memory []byte) (t *rma.Transfer, changed []byte) {
	t = &rma.Transfer{Name: call, Target: target, Place: datatype.Bytes(longAccess), Action: rma.Write, Unit: 8}
	if strings.HasPrefix(call, "Get") {
		t.Fetch = true
		t.Result.Bytes = make([]byte, longAccess)
	}
	if call == "Get" {
		t.Action = rma.Read
		copy(memory, bytes.Repeat([]byte{1}, len(memory)))
		return t, t.Result.Bytes
	}
	t.Operand.Bytes = ones()
	if call != "Put" {
		t.Action, t.Atomic = rma.Combine, true
		t.Op = reduce.Builtin(reduce.Sum, reduce.Numbers(datatype.Int64))
	}
	return t, memory
}

// forEachLongTransfer runs f for each call, kind of window and kind of layout.
func forEachLongTransfer(t *testing.T, f func(t *testing.T, w *Window, transfer *rma.Transfer, changed []byte)) {
	places := map[string]*datatype.Layout{
		"one run":  datatype.Bytes(longAccess),
		"two runs": datatype.Join(runAt(0, 400), runAt(408, longAccess-400)),
	}
	for _, call := range []string{"Put", "Get", "Accumulate", "GetAccumulate"} {
		for kind, shared := range map[string]bool{"shared": true, "own": false} {
			for layout, place := range places {
				t.Run(call+"/"+kind+"/"+layout, func(t *testing.T) {
					w, target, memory := longWindow(t, shared)
					transfer, changed := longTransfer(call, target, memory)
					transfer.Place = place
					f(t, w, transfer, changed)
				})
			}
		}
	}
}

func wantOnePiece(t *testing.T, changed []byte) {
	t.Helper()
	if n := countOnes(changed); n == 0 || n > windowPiece+windowPiece/4 {
		t.Errorf("%d bytes were moved at once", n)
	}
}

func wantAllPieces(t *testing.T, changed []byte) {
	t.Helper()
	if n := countOnes(changed); n != longAccess {
		t.Errorf("%d bytes of %d were moved", n, longAccess)
	}
}

func TestALongAccessToAWindowGivesUpTheLockAndAFlushWaitsForIt(t *testing.T) {
	forEachLongTransfer(t, func(t *testing.T, w *Window, transfer *rma.Transfer, changed []byte) {
		withContender(w, func() {
			w.access.Start(transfer)
			wantAllPieces(t, changed)
		}, func() {
			wantOnePiece(t, changed)
			check(t, w.access.Flush(t.Context(), "flush", rma.Everyone))
			wantAllPieces(t, changed)
		})
	})
}

func TestAWindowIsDetachedOnlyAfterALongAccess(t *testing.T) {
	forEachLongTransfer(t, func(t *testing.T, w *Window, transfer *rma.Transfer, changed []byte) {
		withContender(w, func() { check(t, w.access.Do(t.Context(), transfer)) }, func() {
			wantOnePiece(t, changed)
			w.access.Detach("free", errWindowClosed)
			wantAllPieces(t, changed)
		})
	})
}

func TestRevokingAWindowEndsALongAccess(t *testing.T) {
	forEachLongTransfer(t, func(t *testing.T, w *Window, transfer *rma.Transfer, changed []byte) {
		withContender(w, func() { w.access.Start(transfer) }, func() { w.c.p2p.Revoke(errors.New("enough")) })
		if err := w.Flush(t.Context(), "flush"); !errors.Is(err, mpierr.ErrRevoked) {
			t.Errorf("Flush gave %v", err)
		}
		wantOnePiece(t, changed)
	})
}

func TestALongCopyToAWindowNeedsATransfer(t *testing.T) {
	w, target, _ := longWindow(t, true)
	var a rma.Access
	a.Set("put", rma.Write, nil, target, 0)
	if w.TryCopy(&a, ones()) {
		t.Error("it was copied at once")
	}
}

func TestALongAccessMayOverlapItsWindow(t *testing.T) {
	for _, call := range []string{"Put", "Get", "Replace"} {
		for _, c := range []struct{ from, to int }{{0, 24}, {24, 0}} {
			w, target, memory := longWindow(t, false)
			for i := range memory {
				memory[i] = byte(i % 251)
			}
			want := slices.Clone(memory)
			copy(want[c.to:], want[c.from:][:longAccess])
			transfer := &rma.Transfer{Name: call, Target: target, Atomic: call == "Replace", Unit: 8}
			if call == "Get" {
				transfer.Action, transfer.Fetch = rma.Read, true
				transfer.Place = datatype.Join(runAt(c.from, longAccess))
				transfer.Result.Bytes = memory[c.to:][:longAccess]
			} else {
				transfer.Action = rma.Write
				transfer.Place = datatype.Join(runAt(c.to, longAccess))
				transfer.Operand.Bytes = memory[c.from:][:longAccess]
			}
			w.Start(transfer)
			check(t, w.Flush(t.Context(), "flush"))
			if !bytes.Equal(memory, want) {
				t.Errorf("%s from byte %d to byte %d gave the wrong bytes", call, c.from, c.to)
			}
		}
	}
}

func TestAnUpdateOfAWindowWaitsItsTurnBehindALongOne(t *testing.T) {
	for _, shared := range []bool{true, false} {
		w, target, memory := longWindow(t, shared)
		long, _ := longTransfer("Accumulate", target, memory)
		last := increment(target)
		last.Place = datatype.Join(runAt(longAccess-8, 8))
		withContender(w, func() { w.access.Start(long) }, func() {
			w.access.Start(last)
			if got := datatype.ElementsOf[int64](memory)[longAccess/8-1]; got != 0x0101010101010102 {
				t.Errorf("the element is %#x after its update", got)
			}
		})
		check(t, w.Flush(t.Context(), "flush"))
	}
}

func TestALongUpdateOfAWindowThatHadToWaitGoesInPieces(t *testing.T) {
	for _, stops := range []bool{false, true} {
		w, target, memory := longWindow(t, true)
		check(t, w.Lock(t.Context(), "lock", target, false)) // makes the link
		spinLock := (*atomic.Uint32)(unsafe.Pointer(&w.segment.Bytes[len(w.segment.Bytes)-rma.SpinLockSize]))
		spinLock.Store(uint32(1 + target))
		transfer, changed := longTransfer("Accumulate", target, memory)
		w.Start(transfer)
		withContender(w, func() {
			spinLock.Store(0)
			for changed[0] == 0 {
				w.c.e.Progress()
				runtime.Gosched()
			}
			wantOnePiece(t, changed)
		}, func() {})
		if stops {
			check(t, w.c.session.Stop())
			if err := w.Flush(t.Context(), "flush"); err == nil {
				t.Error("Flush gave no error after Stop")
			}
			continue
		}
		check(t, w.Flush(t.Context(), "flush"))
		wantAllPieces(t, changed)
	}
}

func TestAPutToAWindowFollowsALongOneThatWaitedForItsLock(t *testing.T) {
	const target = 1
	windows := longWindows(t, true)
	w, memory := windows[0], windows[target].Local()
	check(t, w.Lock(t.Context(), "lock", target, false)) // makes the link
	check(t, w.Unlock(t.Context(), "unlock", target))
	check(t, w.LockAll(t.Context(), "lock", false))
	long, _ := longTransfer("Put", target, memory)
	last := &rma.Transfer{Name: "Put", Target: target, Action: rma.Write, Place: datatype.Join(runAt(longAccess-1, 1))}
	last.Operand.Bytes = []byte{2}
	granter := windows[target].c.e
	granter.Lock()
	w.Start(long)
	withContender(w, func() {
		granter.Unlock()
		for memory[0] == 0 {
			w.c.e.Progress()
			runtime.Gosched()
		}
		wantOnePiece(t, memory)
		w.access.Start(last)
	}, func() {})
	check(t, w.UnlockAll(t.Context(), "unlock"))
	if got := memory[longAccess-1]; got != 2 {
		t.Errorf("the last byte is %d", got)
	}
}
