package core

import (
	"errors"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// copyForLong makes more puts than it takes for the next to need no lock.
func copyForLong(w *Window) {
	var a rma.Access
	a.Set("put", rma.Write, nil, 0, 0)
	for range 300 {
		w.TryCopy(&a, make([]byte, 8))
	}
}

func openLockFree(t *testing.T, w *Window) {
	t.Helper()
	for range 100 { // its term may pass on a busy machine
		copyForLong(w)
		if w.LockFree().Flush() {
			return
		}
	}
	t.Fatal("a run of puts still takes the lock")
}

func takesAnyWithoutLock(w *Window) bool {
	var a rma.Access
	a.Set("load", rma.Read, nil, 0, 0)
	l, word := w.LockFree(), make([]byte, 8)
	_, added := l.Add(0, 0, 1)
	return added || l.Flush() || l.Copy(rma.Read, 0, 0, word) || l.Update(&a, nil, word)
}

func TestAccessTakesTheLockWhileItHasSomethingToWaitForOrReport(t *testing.T) {
	for name, event := range map[string]func(*testing.T, [3]*Window){
		"refusal":    func(_ *testing.T, ws [3]*Window) { ws[1].Refuse("put", errors.New("a mistake")) },
		"revocation": func(_ *testing.T, ws [3]*Window) { ws[1].c.Revoke() },
		"stop":       func(t *testing.T, ws [3]*Window) { check(t, ws[1].c.session.Stop()) },
		"detach":     func(t *testing.T, ws [3]*Window) { check(t, ws[1].detach("close")) },
		"unfinished transfer": func(_ *testing.T, ws [3]*Window) {
			firstSpinLock(ws[1]).Store(1 + 2)
			ws[1].Start(increment(0))
		},
		"death": func(_ *testing.T, ws [3]*Window) {
			e := ws[1].c.e
			e.Lock()
			e.Fail(2, errors.New("killed"))
			e.Unlock()
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, windows := sharedCounters(t)
			w := windows[1]
			openLockFree(t, w)
			event(t, windows)
			if takesAnyWithoutLock(w) {
				t.Error("the next call took no lock")
			}
			copyForLong(w)
			if takesAnyWithoutLock(w) {
				t.Error("a later call took no lock")
			}
		})
	}
}

func TestABindingThatAlwaysTakesTheLockGetsNoOtherWay(t *testing.T) {
	_, windows := sharedCounters(t)
	copyForLong(windows[1])
	if takesAnyWithoutLock(windows[1]) {
		t.Error("the way without the lock was opened before anybody asked for it")
	}
}

func TestAccessWithoutTheLockCountsAsProgress(t *testing.T) {
	_, windows := sharedCounters(t)
	w := windows[1]
	for range 100 {
		openLockFree(t, w)
		before := w.c.e.Snapshot().Progress
		if !w.LockFree().Flush() {
			continue // its term has passed
		}
		for deadline := time.Now().Add(time.Minute); w.c.e.Snapshot().Progress == before; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatal("the rank looks stalled")
			}
		}
		return
	}
	t.Fatal("every call took the lock")
}
