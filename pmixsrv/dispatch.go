package pmixsrv

import (
	"sync"
	"time"
)

// dispatcher makes calls to the host in order, and never under one of this package's locks.
type dispatcher struct {
	mu   sync.Mutex
	last chan struct{} // closed when the latest call has returned
}

func (d *dispatcher) post(call func()) (returned <-chan struct{}) {
	d.mu.Lock()
	defer d.mu.Unlock()
	previous, done := d.last, make(chan struct{})
	d.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		call()
	}()
	return done
}

func (d *dispatcher) drain() { <-d.post(func() {}) }

// reporter wraps a host's Report, which may be nil.
func (d *dispatcher) reporter(report func(string)) func(string) {
	return func(text string) {
		if report != nil {
			d.post(func() { report(text) })
		}
	}
}

// after runs f under mu once delay has passed.
func after(mu *sync.Mutex, delay time.Duration, f func()) *time.Timer {
	return time.AfterFunc(delay, func() {
		mu.Lock()
		defer mu.Unlock()
		f()
	})
}

func waitFor(done <-chan struct{}, limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
}
