package server

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Everything that a server says to a user about a fault.

const (
	finishedText     = "finalized and exited"
	closedSocketText = "exited with status 15 before calling init, as MPICH does when a wrapper such as Python's subprocess or a container runtime " +
		"has closed PMI_FD; if so, set GOMPI_PMI_PORT=on"
	pythonFailedText = `exited with status 1 before calling init; if MPICH printed "Bad file descriptor", Python's subprocess ` +
		"has closed PMI_FD, so set GOMPI_PMI_PORT=on"
	tooManyPairsText = "the ranks put more than 128 MiB through PMI before one barrier; use an MPI library that speaks PMIx"
)

// deathText completes "rank 3 on n2 ...".
func deathText(p *process, started, outOfMemory bool) string {
	when := "before calling init"
	if started {
		when = "without finalizing"
	}
	switch {
	case outOfMemory:
		return wire.OutOfMemory
	case p.statusKnown && p.status.Signaled():
		text := fmt.Sprintf("was killed by signal %d (%s)", p.status.Signal(), unix.SignalName(p.status.Signal()))
		if !started {
			text += " " + when
		}
		return text
	case p.statusKnown && p.status.ExitStatus() != 0:
		return fmt.Sprintf("exited with status %d %s", p.status.ExitStatus(), when)
	case p.statusKnown || !started:
		return "exited " + when
	default:
		return "exited or was killed " + when
	}
}

func abortText(code int, message string) string {
	text := fmt.Sprintf("aborted with code %d", code)
	message = strings.TrimSpace(message)
	if message != "" && message != "N/A" { // what Open MPI always says
		text += ": " + message
	}
	return text
}

func headLostText(node string, err error, timeout time.Duration) string {
	if socket.HungUp(err) {
		return fmt.Sprintf("gompi: the step's head died; ending the ranks on %s", node)
	}
	return fmt.Sprintf("gompi: node %s is cut off from the step's head: %s; ending its ranks", node, link.LossText(err, timeout))
}

func noWayToRankText(rank int) string {
	return fmt.Sprintf("rank %d cannot be found: Slurm has killed srun, and that rank's node or one on the way to it has finished", rank)
}

func cannotJoinText(node string, err error, timeout time.Duration) string {
	if mismatch, ok := errors.AsType[*hello.MismatchError](err); ok {
		return "gompi: " + mismatch.Error()
	}
	return fmt.Sprintf("gompi: gompid on %s cannot join the step's head, which may have failed to start (check ulimit -v): %s",
		node, link.LossText(err, timeout))
}

func cannotListenText(node string, err error) string {
	return fmt.Sprintf("gompid on %s cannot listen for the other nodes: %v", node, err)
}

func badMessageText(err error) string {
	return steplog.Printable("sent its server a bad message: " + err.Error())
}

func cannotStartText(command, node string, err error) string {
	return fmt.Sprintf("cannot start %s on %s: %v", command, node, err)
}
