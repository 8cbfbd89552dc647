package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxTracers bounds the OS threads, of which each traced thread takes one.
	maxTracers = 1024
	// stopTimeout is how long a thread has to get a CPU and stop.
	stopTimeout = 5 * time.Second
	// detachTimeout is how long a caller that has given up waits for the tracer to detach.
	detachTimeout = 10 * checkInterval
)

// tracers is the set of threads that a Prober is attached to.
type tracers struct {
	mu       sync.Mutex
	closed   bool
	byTID    map[int]*tracer
	children chan os.Signal // SIGCHLD, by which the kernel announces a stop
	running  sync.WaitGroup
}

// whileStopped stops a thread and calls work on its tracer's OS thread. Work has ended, or will never start, when it returns.
func (s *tracers) whileStopped(ctx context.Context, t Thread, work func(context.Context, *tracer) error) error {
	if err := stopWouldDisturb(t); err != nil {
		return err
	}
	return s.request(ctx, t, work)
}

func (s *tracers) request(ctx context.Context, t Thread, work func(context.Context, *tracer) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, stopTimeout, errNoStop)
	defer cancel()
	r := &request{ctx: ctx, work: work, made: time.Now(), result: make(chan error, 1)}
	for {
		tracer, err := s.tracerOf(t)
		if err != nil {
			return err
		}
		select {
		case tracer.requests <- r:
			return r.await()
		case <-tracer.done:
			if tracer.seizeErr != nil {
				return tracer.seizeErr
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (s *tracers) tracerOf(t Thread) (*tracer, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, errClosed
	case s.byTID[t.TID] != nil:
		return s.byTID[t.TID], nil
	case len(s.byTID) >= maxTracers:
		return nil, fmt.Errorf("%d threads are traced already", maxTracers)
	case s.byTID == nil:
		s.byTID = map[int]*tracer{}
		s.children = make(chan os.Signal, 1)
		signal.Notify(s.children, unix.SIGCHLD)
		go s.announceStops()
	}
	tracer := newTracer(t)
	s.byTID[t.TID] = tracer
	s.running.Go(func() {
		onDisposableThread(tracer.run)
		s.mu.Lock()
		delete(s.byTID, t.TID)
		s.mu.Unlock()
		tracer.finish()
	})
	return tracer, nil
}

// announceStops wakes only the tracers that have something to wait for.
func (s *tracers) announceStops() {
	for range s.children {
		s.mu.Lock()
		for tid, tracer := range s.byTID {
			var info unix.Siginfo
			err := unix.Waitid(unix.P_PID, tid, &info, unix.WEXITED|unix.WSTOPPED|unix.WALL|unix.WNOHANG|unix.WNOWAIT, nil)
			if err != nil || info.Signo != 0 {
				tracer.wake()
			}
		}
		s.mu.Unlock()
	}
}

func (s *tracers) close() {
	s.mu.Lock()
	first := !s.closed
	s.closed = true
	for _, tracer := range s.byTID {
		tracer.closing.Store(true)
		tracer.wake()
	}
	s.mu.Unlock()
	s.running.Wait()
	if first && s.children != nil {
		signal.Stop(s.children)
		close(s.children)
	}
}

func (s *tracers) setBreakpoint(t Thread, address uint64) (*ptraceBreakpoint, error) {
	b := &ptraceBreakpoint{address: address}
	err := s.whileStopped(context.Background(), t, func(_ context.Context, tracer *tracer) error {
		return tracer.arm(b)
	})
	return b, err
}

func (s *tracers) disarm(ctx context.Context, t Thread) error {
	return s.request(ctx, t, func(_ context.Context, tracer *tracer) error {
		return tracer.writeRegisters()
	})
}

// onDisposableThread calls run on an OS thread of its own, and waits until that thread has exited.
// Nothing else detaches from a thread that will not stop.
func onDisposableThread(run func()) {
	ended := make(chan int)
	go func() {
		runtime.LockOSThread() // Go ends a thread whose goroutine returns while locked
		tid := unix.Gettid()
		if tid == os.Getpid() { // except for the main one
			onDisposableThread(run)
			runtime.UnlockOSThread()
			close(ended)
			return
		}
		run()
		ended <- tid
	}()
	tid, exiting := <-ended
	for exiting && !errors.Is(unix.Tgkill(os.Getpid(), tid, 0), unix.ESRCH) {
		time.Sleep(100 * time.Microsecond)
	}
}
