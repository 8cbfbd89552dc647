package mpi

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

const prefix = "gompi: "

var (
	errClosedTwice  = engine.Errorf(ErrClosed, "the session is already closed")
	errGoexit       = errors.New("the function given to Main called runtime.Goexit")
	errSpentRequest = invalid("the request has already been waited for")
	errSpentMessage = invalid("the message has already been received")
	errMixedRanks   = invalid("the requests belong to different sessions")
	errOverlap      = invalid("out and in overlap")
	errPlanClosed   = engine.Errorf(ErrClosed, "the plan is closed")
	errPlanRunning  = invalid("the plan is still running; wait for it first")
)

func invalid(format string, args ...any) error { return engine.Errorf(ErrInvalid, format, args...) }

func errBadRank(name string, rank, size int) error {
	switch rank {
	case AnySource:
		return invalid("%s cannot be AnySource", name)
	case NoRank:
		return invalid("%s cannot be NoRank", name)
	}
	return invalid("%s is %d, but the ranks are 0 to %d", name, rank, size-1)
}

func errBadTag(tag int) error {
	if tag == AnyTag {
		return invalid("the tag of a send cannot be AnyTag")
	}
	return invalid("tag is %d, but tags are 0 to %d", tag, math.MaxInt32)
}

func errNeedsTCP(nodes int) error {
	return fmt.Errorf("GOMPI_TRANSPORT leaves out tcp, but the job spans %d nodes", nodes)
}

func droppedError(e *OpError) error {
	return fmt.Errorf("%w (the program ignored this error)", e)
}

func hasEnded(cause error) bool {
	return errors.Is(cause, syscall.ECONNREFUSED) || errors.Is(cause, ess.ErrRankFailed)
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
	return netif.ExplainLimit(err)
}
