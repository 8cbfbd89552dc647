package goruntime

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestAwaitPinnedOutlastsAPinnedGoroutine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	var pinned, finished atomic.Bool
	go func() {
		Pin()
		pinned.Store(true)
		for start := time.Now(); time.Since(start) < 50*time.Millisecond; { // longer than a time slice
		}
		finished.Store(true)
		Unpin()
	}()
	for !pinned.Load() {
		runtime.Gosched()
	}
	AwaitPinned()
	if !finished.Load() {
		t.Error("AwaitPinned returned while a goroutine was pinned")
	}
}
