package head

import (
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// After SIGTERM in a Slurm job, the ranks that outlast another may be saving their work, and Slurm
// may be about to kill them. Or they wait for it, and no kill will come. So the head names the rank
// at once, but ends the job only when Slurm's kill is overdue.

func (h *Head) onFault(f *wire.Fault) {
	if f.Waiters == "" || !h.hadSigterm || h.cfg.KillDelay == nil {
		h.judge.Fault(f)
		return
	}
	if h.postponed.Empty() {
		h.mu.After(grace.FaultWindow, func() { go h.announcePostponed() })
	}
	h.postponed.AddFault(f, time.Now())
}

// announcePostponed blocks.
func (h *Head) announcePostponed() {
	delay := h.cfg.KillDelay()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed || !h.judge.Open() {
		return
	}
	first := *h.postponed.Faults[0]
	first.HeldUp = nil // they may be at work, not waiting
	h.log.Report(postponedText(h.faultText(&first), delay))
	h.afterTicks(delay, h.judge.Open, func() { judgedStep{h}.Blame(h.postponed.Faults[0]) })
}
