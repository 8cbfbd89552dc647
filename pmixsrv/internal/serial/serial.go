// Package serial runs work one piece at a time: under a [Lock], as a head or a server does its
// own, or through [Calls], as it calls its host. It starts no lasting goroutine.
package serial

import (
	"sync"
	"time"
)

// Lock is the one mutex of a head or a server.
type Lock struct{ sync.Mutex }

// Do runs f under the lock.
func (l *Lock) Do(f func()) {
	l.Lock()
	defer l.Unlock()
	f()
}

// After runs f under the lock once delay has passed.
func (l *Lock) After(delay time.Duration, f func()) { time.AfterFunc(delay, func() { l.Do(f) }) }

// Calls makes calls in order, and never under the poster's lock.
type Calls struct {
	mu   sync.Mutex
	last chan struct{} // closed when the latest call has returned
}

// Post returns at once. The call follows those that were posted before it.
func (c *Calls) Post(call func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	previous, done := c.last, make(chan struct{})
	c.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		call()
	}()
}

// Drain waits for the calls that have been posted.
func (c *Calls) Drain() {
	done := make(chan struct{})
	c.Post(func() { close(done) })
	<-done
}

// WaitFor waits until done is closed, or for limit.
func WaitFor(done <-chan struct{}, limit time.Duration) {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-done:
	case <-timer.C:
	}
}
