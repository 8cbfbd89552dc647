package mpi

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
)

// Option adjusts [Main] or [Init]. See also the GOMPI_* settings.
type Option struct{ expected []error }

// ExpectErrors says that this rank handles program errors of the given kinds, so
// that they are only returned and do not end the job. The kinds are [ErrTruncated],
// [ErrType], [ErrMismatch], [ErrInvalid], [ErrRankFailed] for a rank that has
// finished or cannot be reached, and ErrCodec of package object.
func ExpectErrors(kind error, more ...error) Option {
	return Option{expected: append([]error{kind}, more...)}
}

func configOf(opts []Option) core.Config {
	var expected []error
	for _, opt := range opts {
		expected = append(expected, opt.expected...)
	}
	return core.Config{Policy: fault.NewPolicy(expected)}
}

// Session is one rank's part in a job.
type Session core.Session

func (s *Session) core() *core.Session { return (*core.Session)(s) }

// Init joins the job that launched this process, or makes a job of one rank if
// nothing did. A process that is one of several tasks but has no way to find the
// others gets [ErrNoLauncher].
//
// Unlike [Main], Init leaves it to the caller what to do when another rank dies.
// The caller must end with [Session.Close] or [Comm.Abort].
func Init(ctx context.Context, opts ...Option) (*Session, error) {
	s, err := core.Open(ctx, configOf(opts))
	if err == nil {
		fault.ProcessSession.Store(s)
	}
	return (*Session)(s), err
}

// World returns the communicator that holds every rank of the job.
func (s *Session) World() *Comm { return (*Comm)(s.core().World()) }

// Close ends this rank's part in the job. It waits until every other rank has
// called Close or died, and meanwhile tells those that still wait for this rank
// that they wait in vain. Operations that are still pending end with [ErrClosed].
//
// If there has been a program error that the program does not expect, Close
// aborts the job with that error.
func (s *Session) Close(ctx context.Context) error {
	return s.World().callError("Close", s.core().Close(ctx))
}
