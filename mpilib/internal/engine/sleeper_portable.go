//go:build !linux || gompi_portable

package engine

import (
	"errors"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// sleeper is where the background goroutine sleeps: on the channel of the one
// transport that the portable build has.
type sleeper struct {
	ready <-chan struct{}
	woken chan struct{}
	timer *time.Timer
}

func (s *sleeper) open(transports []transport.Transport) error {
	for _, t := range transports {
		notifier, able := t.(transport.Notifier)
		if !able || s.ready != nil {
			return errors.New("the portable build can sleep on only one transport, which must be a Notifier")
		}
		s.ready = notifier.Ready()
	}
	s.woken = make(chan struct{}, 1)
	s.timer = time.NewTimer(0)
	return nil
}

func (*sleeper) close() error { return nil }

// watch reports whether a sleep will end when a transport has work.
func (*sleeper) watch() bool { return true }

// wake ends the current sleep, or the next.
func (s *sleeper) wake() {
	select {
	case s.woken <- struct{}{}:
	default:
	}
}

// sleep reports whether wake ended it.
func (s *sleeper) sleep(d time.Duration) bool {
	s.timer.Reset(d)
	select {
	case <-s.woken:
		return true
	case <-s.ready:
	case <-s.timer.C:
	}
	return false
}
