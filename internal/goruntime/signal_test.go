//go:build amd64 || arm64

package goruntime

import (
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestOnlySignalsFromKillAreDiverted(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	defer func() { _ = DivertSignal(syscall.SIGURG, -1) }()
	all := []syscall.Signal{34, syscall.SIGURG, syscall.SIGPROF, syscall.SIGURG}
	for _, sig := range all {
		if err := DivertSignal(sig, int(w.Fd())); err != nil {
			t.Fatal(err)
		}
	}

	// Only the runtime's own URG can stop this loop for the collector.
	var spinning, stop atomic.Bool
	defer stop.Store(true)
	go func() {
		for !stop.Load() {
			spinning.Store(true)
		}
	}()
	for !spinning.Load() {
		runtime.Gosched()
	}

	_ = r.SetReadDeadline(time.Now().Add(time.Minute))
	for _, sig := range all {
		runtime.GC()
		if err := syscall.Kill(os.Getpid(), sig); err != nil {
			t.Fatal(err)
		}
		got := make([]byte, 16)
		if n, err := r.Read(got); n != 1 || got[0] != byte(sig) {
			t.Fatalf("after signal %d, read %v, %v", sig, got[:n], err)
		}
	}
}
