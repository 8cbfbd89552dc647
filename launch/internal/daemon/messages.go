package daemon

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// Exit codes of a job whose program does not start, as in the shell.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// A startError says why a rank's process could not be made.
type startError struct {
	rank          int32
	node, program string
	err           error
}

func cannotStart(rank int32, node, program string, err error) error {
	return &startError{rank, node, program, err}
}

func (e *startError) Unwrap() error { return e.err }

func (e *startError) Error() string {
	cause, remedy := e.err, ""
	if errno, ok := errors.AsType[syscall.Errno](e.err); ok {
		cause = errno
		switch errno {
		case syscall.ENOENT:
			remedy = "; the program, and its interpreter if it has one, must exist on every host"
		case syscall.ENOEXEC:
			remedy = "; build it for this host's processor, or start the script with #!"
		case syscall.EMFILE:
			remedy = "; raise ulimit -n, or run fewer ranks on this host"
		case syscall.EAGAIN:
			remedy = "; raise ulimit -u, or run fewer ranks on this host"
		}
	}
	return fmt.Sprintf("rank %d on %s cannot run %q: %v%s", e.rank, e.node, e.program, cause, remedy)
}

func exitCode(err error) int {
	switch _, isStart := errors.AsType[*startError](err); {
	case !isStart:
		return 1
	case errors.Is(err, syscall.ENOENT):
		return exitNotFound
	}
	return exitCannotRun
}

func cannotEnter(node, dir string, err error) error {
	return fmt.Errorf("cannot enter directory %q on %s: %w; choose one that every host has with -wdir", dir, node, err)
}

func outputHeld(ranks []int, node string) string {
	return fmt.Sprintf("gompi: waiting for a process that %s on %s left running, which may still write output; "+
		"end it, or start it with its output and errors redirected", rankset.Phrase(ranks), node)
}

func outputCut(ranks []int, node string) string {
	return fmt.Sprintf("gompi: the output of %s on %s may be incomplete: a process still had it open after the job had failed or was killed",
		rankset.Phrase(ranks), node)
}

func cannotServe(node string, err error) error {
	return fmt.Errorf("cannot start the PMIx server on %s: %w", node, err)
}
