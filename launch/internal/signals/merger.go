package signals

import (
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
)

// A Route is how a daemon heard of a signal.
type Route uint8

// The routes.
const (
	Console  Route = 1 << iota // the controller sent it
	Host                       // the daemon or its guard got it
	Sentinel                   // the sentinel got it, and so did the ranks
)

// A Merger delivers each signal of one job once, however many copies of it arrive.
type Merger struct {
	// Hold makes each signal wait grace.SignalHold for the sentinel.
	Hold bool
	// Deliver sends a signal to the ranks.
	Deliver func(syscall.Signal)

	mu     sync.Mutex
	latest map[syscall.Signal]*copies
}

// copies are the arrivals that count as one signal.
type copies struct {
	first  time.Time
	routes Route
}

// includes reports whether a new arrival is one more copy.
func (c *copies) includes(sig syscall.Signal, route Route) bool {
	age := time.Since(c.first)
	switch {
	case c.routes&route == 0:
		return age < grace.SignalSkew
	case sig == syscall.SIGTERM: // Slurm sends it twice at the time limit
		return age < grace.SignalSkew
	case route == Host: // the daemon's own copy and its guard's
		return age < grace.SignalHold
	}
	return false
}

// Add notes that sig has arrived by route.
func (m *Merger) Add(sig syscall.Signal, route Route) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c := m.latest[sig]
	if c != nil && c.includes(sig, route) {
		c.routes |= route
		return
	}
	c = &copies{time.Now(), route}
	if m.latest == nil {
		m.latest = map[syscall.Signal]*copies{}
	}
	m.latest[sig] = c
	if !m.Hold {
		m.Deliver(sig)
		return
	}
	time.AfterFunc(grace.SignalHold, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if c.routes&Sentinel == 0 {
			m.Deliver(sig)
		}
	})
}
