package mpi

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// fault is an error after which a job's results cannot be trusted, unless the
// program expected it. It notices being found by errors.Is.
type fault struct {
	err      error
	expected atomic.Bool
}

func (f *fault) Error() string { return f.err.Error() }
func (f *fault) Unwrap() error { return f.err }

func (f *fault) Is(target error) bool {
	found := errors.Is(f.err, target)
	if found {
		f.expected.Store(true)
	}
	return found
}

// plain lets the library look into an error without that counting as the program's doing.
func plain(err error) error {
	if f, ok := errors.AsType[*fault](err); ok {
		return f.err
	}
	return err
}

// faultLog keeps the first few faults that the program has not expected so far.
type faultLog struct {
	mu     sync.Mutex
	faults []*OpError
}

const (
	maxFaults = 64
	// droppedAfter is how long Main gives a program to look at a fault. One that
	// drops it would often hang, and never come to Close.
	droppedAfter = 3 * time.Second
)

func isFault(err error) bool {
	if peer, ok := errors.AsType[*engine.PeerError](err); ok {
		return peer.Fate == engine.Finished || peer.Fate == engine.Unreachable && !hasEnded(peer.Cause)
	}
	return errors.Is(err, ErrTruncated) || errors.Is(err, ErrType) || errors.Is(err, ErrMismatch) ||
		errors.Is(err, engine.ErrNoSenderLeft)
}

func wasExpected(e *OpError) bool {
	f, ok := errors.AsType[*fault](e.Err)
	return !ok || f.expected.Load()
}

// recordFault notes e, if it is a fault.
func (s *Session) recordFault(e *OpError) {
	if s.lenient || !isFault(e.Err) {
		return
	}
	e.Err = &fault{err: e.Err}
	own := *e // the program may change e
	log := &s.faults
	log.mu.Lock()
	defer log.mu.Unlock()
	if log.faults = slices.DeleteFunc(log.faults, wasExpected); len(log.faults) == maxFaults {
		return
	}
	log.faults = append(log.faults, &own)
	if s.underMain {
		time.AfterFunc(droppedAfter, func() {
			if !wasExpected(&own) {
				s.abort(exitFailure, droppedError(&own))
			}
		})
	}
}

func (l *faultLog) unexpected() *OpError {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.faults = slices.DeleteFunc(l.faults, wasExpected); len(l.faults) == 0 {
		return nil
	}
	return l.faults[0]
}

func (s *Session) abortIfFaulty() {
	if first := s.faults.unexpected(); first != nil {
		s.abort(exitFailure, droppedError(first))
	}
}
