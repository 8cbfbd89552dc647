package server

import (
	"fmt"
	"os"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A process that aborts is stopped at once, and killed with the verdict. It must not run on:
// MPICH returns from MPI_Abort, and other libraries hold only the calling thread. Nor may it die
// yet: its peers could fail before the abort was known, and be blamed. The rest of its rank is
// left running, since a filter in a script may still hold the process's last output.

// Abort acts on a request from the process pid, which is 0 if it is not known.
func (r *Rank) Abort(pid, code int, message string) {
	r.stopAborter(pid)
	r.ReportAbort(code, message)
}

func (r *Rank) stopAborter(pid int) {
	if pid == 0 || pid == os.Getpid() {
		return
	}
	aborter, err := procwatch.Open(pid)
	if err != nil {
		r.Logf(steplog.Debug2, "cannot stop process %d, which aborted: %v", pid, err)
		return
	}
	aborter.Signal(syscall.SIGSTOP)
	r.aborters = append(r.aborters, aborter)
	r.server.mu.After(grace.AbortHold, r.killAborters)
}

func (p *process) killAborters() {
	for _, aborter := range p.aborters {
		aborter.Signal(syscall.SIGKILL)
		aborter.Close()
	}
	p.aborters = nil
}

// ReportAbort ends the job in the rank's name, and stops no process.
func (r *Rank) ReportAbort(code int, message string) {
	if r.accounted {
		return
	}
	r.accounted = true
	fault := &wire.Fault{Kind: wire.Fault_ABORTED, Job: r.job.ID, Ranks: fmt.Sprint(r.Number), ExitCode: int32(code & 0xff)}
	if code != 0 && fault.ExitCode == 0 {
		fault.ExitCode = 1 // a multiple of 256 must not pass for success
	}
	// A Go rank words its own faults. Without its name, those of many ranks can be merged.
	own, named := strings.CutPrefix(message, fmt.Sprintf("rank %d on %s", r.Number, r.server.Config.NodeName))
	switch {
	case r.isGo && named && (strings.HasPrefix(own, " ") || strings.HasPrefix(own, ":")):
		fault.Text = strings.TrimPrefix(own, " ")
	case r.isGo && (strings.HasPrefix(message, "rank ") || strings.HasPrefix(message, "ranks ")):
		fault.Ranks, fault.Text = "", message
	default:
		fault.Text = abortText(code, message)
	}
	fault.Text = steplog.Printable(fault.Text)
	r.server.head.raise(fault)
}

// BadMessage ends the job because a rank that is in MPI has sent what cannot be read.
func (r *Rank) BadMessage(cause error) {
	if r.Running() {
		r.accounted = true
		r.server.head.raise(&wire.Fault{Kind: wire.Fault_DIED, Job: r.job.ID, Ranks: fmt.Sprint(r.Number), Text: badMessageText(cause), ExitCode: 1})
	}
}
