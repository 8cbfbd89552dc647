package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/stall"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

const (
	exitFailure = 1
	exitPanic   = 2 // as for any Go program

	// echoDelay holds back the report of an error that only follows from another
	// rank's, so that the user reads of the cause.
	echoDelay = 2 * time.Second
)

// Main runs f as this process's rank of the job, and then ends the process. If f
// returns an error or panics, or another rank dies, the whole job ends with one
// message and a status other than 0.
func Main(f func(context.Context, *Comm) error, opts ...Option) {
	ctx := context.Background()
	s := &Session{underMain: true}
	if err := s.open(ctx); err != nil {
		if s.env != nil {
			s.env.Abort(exitFailure, err.Error())
		}
		ess.Exit(err)
	}
	s.e.Lock()
	s.e.OnFailure(s.endAfterFailure)
	s.e.Unlock()

	defer func() { s.abortForPanic(recover()) }()
	err := f(ctx, s.world)
	if err == nil {
		err = s.Close(ctx)
	}
	if err != nil {
		s.fail(err)
	}
	os.Exit(0)
}

// endAfterFailure ends the job if the launcher, which knows more, does not.
func (s *Session) endAfterFailure(peer int) {
	if cause := s.e.PeerErr(peer); peer < s.env.Size {
		time.AfterFunc(echoDelay+time.Second, func() { s.abort(exitFailure, s.withHost(cause)) })
	}
}

// fail ends the job because of an error that reached Main.
func (s *Session) fail(err error) {
	if first := s.faults.unexpected(); first != nil && isEcho(err) {
		s.abort(exitFailure, droppedError(first))
	}
	if isEcho(err) {
		time.Sleep(echoDelay)
	}
	s.abort(exitFailure, err)
}

func isEcho(err error) bool {
	if op, ok := errors.AsType[*OpError](err); ok {
		err = plain(op.Err)
	}
	if peer, ok := errors.AsType[*engine.PeerError](err); ok {
		return peer.Fate == engine.Died || peer.Fate == engine.Unreachable && hasEnded(peer.Cause)
	}
	return errors.Is(err, ErrRevoked) && !errors.Is(err, ErrMismatch)
}

func (s *Session) abortForPanic(value any) {
	if value == nil {
		s.abort(exitFailure, errGoexit)
	}
	var callers [32]uintptr
	file, line := stall.CallSite(callers[:runtime.Callers(1, callers[:])])
	fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", value, debug.Stack())
	s.abort(exitPanic, fmt.Errorf("panic at %s:%d: %v", file, line, value))
}

// Abort ends the whole job, whichever communicator it is called on, and never
// returns. The launcher prints cause, which may be nil, and exits with code.
func (c *Comm) Abort(code int, cause error) {
	message := fmt.Sprintf("%s called Abort with code %d", c.s.who(), code)
	if cause != nil {
		message += ": " + c.s.oneLine(cause)
	}
	c.s.env.Abort(code, message)
	runtime.Goexit() // reached only by a rank that is a goroutine of a test
}

func (s *Session) abort(code int, err error) {
	s.env.Abort(code, s.who()+": "+s.oneLine(err))
}

// oneLine is the text of err without this rank's name, which the caller puts first.
func (s *Session) oneLine(err error) string {
	return strings.NewReplacer(prefix+s.who()+": ", "", "\n", "; ").Replace(err.Error())
}

func (s *Session) who() string { return fmt.Sprintf("rank %d on %s", s.env.Rank, s.env.Host) }
