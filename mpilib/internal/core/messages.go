package core

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Prefix starts every message that the library prints or returns.
const Prefix = "gompi: "

var (
	errClosedTwice  = mpierr.Errorf(mpierr.ErrClosed, "the session is already closed")
	errSpentRequest = mpierr.Invalid("the request has already been waited for")
	errSpentMessage = mpierr.Invalid("the message has already been received")
	errMixedRanks   = mpierr.Invalid("the requests belong to different sessions")
	errPlanClosed   = mpierr.Errorf(mpierr.ErrClosed, "the plan is closed")
	errPlanRunning  = mpierr.Invalid("the plan is still running; wait for it first")
	errWindowClosed = mpierr.Errorf(mpierr.ErrClosed, "the window is closed")
	errEmptyPath    = mpierr.Invalid("path is empty")
)

// errFailedAlone is the cause of a revocation. It is text only, since the other ranks have made no mistake.
func errFailedAlone(op string, err error) error {
	return fmt.Errorf("its %s failed: %v", op, causeOf(err))
}

func errNeedsTCP(nodes int) error {
	return fmt.Errorf("GOMPI_TRANSPORT leaves out tcp, but the job spans %d nodes", nodes)
}

// explainLimit adds the remedy to an error that a resource limit caused.
func explainLimit(err error) error {
	switch {
	case strings.Contains(err.Error(), "ulimit"):
		return err
	case errors.Is(err, syscall.ENOMEM):
		return fmt.Errorf("%w; raise the limit on address space (ulimit -v) or the job's memory", err)
	case errors.Is(err, syscall.EFBIG):
		return fmt.Errorf("%w; shared memory counts as a file, so raise the limit on file size (ulimit -f)", err)
	}
	return explainFileLimit(err)
}
