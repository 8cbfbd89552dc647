package mpi

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
)

const exitPanic = 2 // as for any Go program

// Main runs f as this process's rank of the job, and then ends the process. If f
// returns an error or panics, or another rank dies, the whole job ends with one
// message and a status other than 0.
func Main(f func(context.Context, *Comm) error, opts ...Option) {
	ctx := context.Background()
	s := (*Session)(core.OpenOrExit(configOf(opts)))
	fault.ProcessSession.Store(s.core())

	defer func() { s.abortForPanic(recover()) }()
	err := f(ctx, s.World())
	if err == nil {
		err = s.Close(ctx)
	}
	if err != nil {
		s.core().Fail(err)
	}
	os.Exit(0)
}

func (s *Session) abortForPanic(value any) {
	if value == nil {
		s.core().AbortFor(core.ExitFailure, errGoexit)
	}
	var callers [32]uintptr
	file, line := stall.CallSite(callers[:runtime.Callers(1, callers[:])])
	fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", value, debug.Stack())
	s.core().AbortFor(exitPanic, fmt.Errorf("panic at %s:%d: %v", file, line, value))
}

// Abort ends the whole job, whichever communicator it is called on, and never
// returns. The launcher prints cause, which may be nil, and exits with code.
// After an unexpected program error, a code of 0 gives way to that error.
func (c *Comm) Abort(code int, cause error) {
	c.core().Session().Abort(code, cause)
	runtime.Goexit() // reached only by a rank that is a goroutine of a test
}
