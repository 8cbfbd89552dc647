//go:build cgo

package binding

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// errorPolicy implements [core.ErrorPolicy]. Error handlers deal with what a call returns. A mismatch
// of collectives may be found after the call, and then ends the job unless the program hears of it.
type errorPolicy struct {
	mismatch     atomic.Pointer[core.Error]
	programKnows atomic.Bool
}

var policy errorPolicy

// Found keeps the first mismatch.
func (p *errorPolicy) Found(s *core.Session, e *core.Error) {
	if !errors.Is(e.Err, mpierr.ErrMismatch) || !p.mismatch.CompareAndSwap(nil, e) {
		return
	}
	time.AfterFunc(grace.ProgramError, func() {
		if err := p.Fatal(); err != nil {
			s.AbortFor(core.ExitFailure, err)
		}
	})
}

// Fatal returns a mismatch that no call has returned, or nil.
func (p *errorPolicy) Fatal() error {
	mismatch := p.mismatch.Load()
	if mismatch == nil || p.programKnows.Load() {
		return nil
	}
	return inCWords{mismatch}
}
