package probe

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/ptracer"
)

var (
	errArch     = refused("stacks cannot be read on " + runtime.GOARCH)
	errNoPtrace = refused("ptrace is not allowed")
)

func refused(cause string) error { return fmt.Errorf("%w: %s", ErrRefused, cause) }

// explainProc turns a failure to read a file of /proc/PID into one of the package's errors.
func explainProc(err error) error {
	switch {
	case isGone(err):
		return ErrGone
	case errors.Is(err, fs.ErrPermission):
		return refused(fmt.Sprintf("%v (%s)", err, ptraceCause(ptracer.Scope())))
	}
	return err
}

// explainSeize does the same for a failure to attach.
func explainSeize(t Thread, err error) error {
	if t.stateNow() == Gone {
		return ErrGone
	}
	status, _ := readStatus(t)
	if status.tracer != 0 {
		return refused(fmt.Sprintf("process %d already traces the thread", status.tracer))
	}
	return refused(fmt.Sprintf("ptrace: %v (%s)", err, ptraceCause(ptracer.Scope())))
}

const otherCauses = "seccomp or a security module forbids it, or the process is set-user-ID or another user's"

func ptraceCause(scope int) string {
	if scope > 0 {
		return fmt.Sprintf("kernel.yama.ptrace_scope is %d", scope)
	}
	return otherCauses
}

// explainPerf does the same for a failure of perf_event_open.
func explainPerf(err error, paranoid int) error {
	var cause string
	switch {
	case errors.Is(err, unix.ESRCH):
		return ErrGone
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		return fmt.Errorf("perf_event_open: %w", err)
	case errors.Is(err, fs.ErrPermission) && paranoid > 2:
		cause = fmt.Sprintf("kernel.perf_event_paranoid is %d, and must be at most 2", paranoid)
	case errors.Is(err, fs.ErrPermission):
		cause = otherCauses
	case errors.Is(err, unix.ENOSYS):
		cause = "the kernel lacks perf, or seccomp hides it"
	case errors.Is(err, unix.ENOSPC):
		cause = "no debug register is free"
	default:
		cause = "the kernel or the processor lacks this event"
	}
	return fmt.Errorf("%w: perf_event_open: %w (%s)", ErrRefused, err, cause)
}
