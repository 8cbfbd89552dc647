// Package fault is the Go binding's error policy: a wrong program cannot end well.
//
// The first program error of a class that the program does not expect is kept.
// The program then has a moment to end the job in its own words. If it goes on,
// or closes its session, the job is aborted with that error.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// ProcessSession is this process's session, on which a call that was given no
// communicator is reported. Ranks that are goroutines of a test do not set it.
var ProcessSession atomic.Pointer[core.Session]

// Policy implements [core.ErrorPolicy].
type Policy struct {
	expected []error
	first    atomic.Pointer[core.Error]
}

// NewPolicy returns the policy of a program that handles the given classes of program error.
func NewPolicy(expected []error) *Policy { return &Policy{expected: expected} }

// Found keeps the first unexpected program error.
func (p *Policy) Found(s *core.Session, e *core.Error) {
	class := classOf(e.Err)
	if class != nil && !slices.Contains(p.expected, class) && p.first.CompareAndSwap(nil, e) {
		time.AfterFunc(grace.ProgramError, func() { s.AbortFor(core.ExitFailure, p.Fatal()) })
	}
}

// Fatal returns the error that Found has kept, or nil.
func (p *Policy) Fatal() error {
	first := p.first.Load()
	if first == nil {
		return nil
	}
	return fmt.Errorf("%w (the program went on after this error)", first)
}

// classOf returns the class of a program error, or nil for any other error.
func classOf(err error) error {
	for _, class := range []error{mpierr.ErrMismatch, mpierr.ErrTruncated, mpierr.ErrType, mpierr.ErrCodec, mpierr.ErrInvalid} {
		if errors.Is(err, class) {
			return class
		}
	}
	if core.WaitedInVain(err) {
		return mpierr.ErrRankFailed
	}
	return nil
}
