package probe

import (
	"context"
	"errors"
	"os"
	"reflect"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const selfTestLimit = 5 * time.Second

// TryPerf opens a perf sample of a thread of this process, and has it run into a perf breakpoint,
// since a virtual machine may accept one and ignore it.
func TryPerf() (sampleErr, breakpointErr error) {
	if host == nil {
		return errArch, errArch
	}
	var stop atomic.Bool
	var calls atomic.Int64
	defer stop.Store(true)
	started := make(chan Thread)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		started <- Thread{PID: os.Getpid(), TID: unix.Gettid()}
		for !stop.Load() {
			countCall(&calls)
		}
	}()
	thread := <-started
	p := New(false)
	defer p.Close()
	ctx, cancel := context.WithTimeout(context.Background(), selfTestLimit)
	defer cancel()
	sampler, sampleErr := p.startSampler(ctx, thread)
	if sampleErr == nil {
		sampler.close()
	}

	breakpoint, err := p.Break(thread, uint64(reflect.ValueOf(countCall).Pointer()))
	if err != nil {
		return sampleErr, err
	}
	for before := calls.Load(); calls.Load() < before+2; {
		time.Sleep(time.Millisecond)
	}
	if !breakpoint.Hit() {
		return sampleErr, errors.New("one was set, but did not fire")
	}
	return sampleErr, nil
}

//go:noinline
func countCall(calls *atomic.Int64) { calls.Add(1) }
