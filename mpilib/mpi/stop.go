package mpi

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// A Stop turns a signal to any rank into a decision of all ranks, so that they can
// leave their loop at the same step and save their work. Cancelling a context cannot
// do that: it interrupts a collective, which revokes the communicator.
//
// The zero Stop catches no signal.
type Stop struct {
	caught chan os.Signal // never emptied, so a request stands
	err    error
}

// unusableSignals cannot be caught by a Go program, but for SIGURG, which Go's runtime sends to itself.
var unusableSignals = []os.Signal{nil, syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGURG, syscall.SIGPROF, syscall.Signal(34)}

// NotifyStop catches the given signals for the rest of the process's life, so that
// a second one cannot end it while it saves. Call it before [Main], and none is lost
// while the job starts.
//
// A signal that Go keeps for itself, such as SIGURG, makes [Stop.Requested] fail with [ErrInvalid].
func NotifyStop(sig os.Signal, more ...os.Signal) *Stop {
	signals := append([]os.Signal{sig}, more...)
	for _, sig := range signals {
		if slices.Contains(unusableSignals, sig) {
			return &Stop{err: invalid("NotifyStop cannot use the signal %q; choose one such as SIGUSR1 or SIGTERM", fmt.Sprint(sig))}
		}
	}
	s := &Stop{caught: make(chan os.Signal, 1)}
	signal.Notify(s.caught, signals...)
	return s
}

// Requested reports whether any rank of c has caught one of its signals. All ranks
// get the same answer, and once it is true it stays so.
//
// It is collective over c: an [AllreduceValue], under which name reports and profiles
// show it. Where steps are very short, ask at every hundredth.
func (s *Stop) Requested(ctx context.Context, c *Comm) (bool, error) {
	if c != nil && s.err != nil {
		return false, c.skip("Stop.Requested", s.err)
	}
	return AllreduceValue(ctx, c, len(s.caught) > 0, Any)
}
