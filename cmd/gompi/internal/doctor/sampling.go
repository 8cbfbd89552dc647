package doctor

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/ptracer"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// refusingParanoia is the value of kernel.perf_event_paranoid from which Debian's kernel refuses perf to users.
const refusingParanoia = 3

// sampling says whether a host lets a server find out where the ranks of another MPI wait.
type sampling struct {
	Root            bool // made the attempts, and is allowed more than users are
	SampleError     string
	BreakpointError string
	Paranoia        int // kernel.perf_event_paranoid
	PtraceScope     int // kernel.yama.ptrace_scope
	StallPtrace     bool
}

func trySampling(stallPtrace bool) sampling {
	sampleErr, breakpointErr := pmixsrv.TryPerf()
	return sampling{
		Root: os.Geteuid() == 0, SampleError: kernelsAnswer(sampleErr), BreakpointError: kernelsAnswer(breakpointErr),
		Paranoia: ptracer.PerfParanoia(), PtraceScope: ptracer.Scope(), StallPtrace: stallPtrace,
	}
}

// kernelsAnswer drops an error's guess at the cause, since the doctor makes a better one.
func kernelsAnswer(err error) string {
	if errno, found := errors.AsType[syscall.Errno](err); found {
		return errno.Error()
	}
	return errorText(err)
}

// perfRefusal returns what the kernel refuses to users and how to change that, or nothing.
func (s sampling) perfRefusal() (what, remedy string) {
	switch {
	case s.Paranoia >= refusingParanoia && (s.SampleError != "" || s.Root):
		return fmt.Sprintf("the kernel refuses perf to users (kernel.perf_event_paranoid is %d)", s.Paranoia), "set the sysctl kernel.perf_event_paranoid to 2"
	case s.SampleError != "":
		return "the kernel refuses perf samples (" + s.SampleError + ")", "allow perf_event_open in any seccomp filter or security policy"
	case s.BreakpointError != "":
		return "the kernel refuses perf breakpoints (" + s.BreakpointError + ")", "let a virtual machine use the processor's debug registers"
	}
	return "", ""
}

// judgeSampling gives only notes, since jobs run well without these reports.
func (h *Host) judgeSampling(s sampling) {
	const noReports = ", so Open MPI and MPICH jobs get no stall reports by themselves"
	ptraceWorks := s.PtraceScope <= ptracer.Restricted
	switch what, remedy := s.perfRefusal(); {
	case what == "":
	case !ptraceWorks:
		h.note(checkPerf, what+noReports, remedy)
	case s.StallPtrace:
		h.note(checkPerf, what+", so stall reports for Open MPI and MPICH stop ranks briefly, as GOMPI_STALL_PTRACE allows", remedy)
	default:
		h.note(checkPerf, what+noReports, remedy+", or set GOMPI_STALL_PTRACE=on, which stops ranks briefly")
	}
	if !ptraceWorks {
		h.note(checkPtrace, fmt.Sprintf("kernel.yama.ptrace_scope is %d, so neither gompi inspect nor GOMPI_STALL_PTRACE can use ptrace on Open MPI and MPICH ranks", s.PtraceScope),
			"set the sysctl kernel.yama.ptrace_scope to 1; from 3 that needs a reboot")
	}
}
