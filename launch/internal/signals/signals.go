// Package signals makes one signal to a job reach each rank once.
//
// Which processes Slurm signals depends on the request and on the site's ProctrackType:
// only the step's task, which is the guard, or every process of the step, and perhaps
// the console as well. A daemon therefore hears of one signal by up to three routes. A
// Merger takes them as one, and a sentinel process tells it whether the ranks already have it.
package signals

import (
	"os"
	"slices"
	"syscall"
)

// ForRanks are the signals that the launcher's processes pass on instead of acting on them.
//
// That is all but those of job control, CHLD, PIPE and XFSZ, which are about the launcher's
// own children and writes, and 32 and 33, which C libraries keep for themselves.
var ForRanks = slices.Concat(Common, Rare, reserved, []os.Signal{syscall.SIGWINCH})

// rtMin is SIGRTMIN as glibc numbers it.
const rtMin = syscall.Signal(34)

// reserved are those of [ForRanks] that package os/signal cannot catch.
var reserved = []os.Signal{syscall.SIGURG, syscall.SIGPROF, rtMin}

// IsHarmless reports whether a signal for the ranks is ignored by a process that does not catch it.
func IsHarmless(sig syscall.Signal) bool { return sig == syscall.SIGURG || sig == syscall.SIGWINCH }

// Common are those of [ForRanks] that people and Slurm usually send.
var Common = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGTERM, syscall.SIGXCPU,
}

// Rare are the others that end a process and that package os/signal can catch.
var Rare = append([]os.Signal{
	syscall.SIGVTALRM, syscall.SIGIO, syscall.SIGPWR, syscall.SIGSTKFLT,
	// Go passes these on only if another process sent them.
	syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS,
}, realTime()...)

func realTime() (all []os.Signal) {
	const first, last = rtMin + 1, syscall.Signal(64)
	for sig := first; sig <= last; sig++ {
		all = append(all, sig)
	}
	return all
}

// InSlurmJob reports whether Slurm may signal this process and its relatives.
func InSlurmJob() bool { return os.Getenv("SLURM_JOB_ID") != "" }
