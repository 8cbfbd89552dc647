package pmixsrv

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// One fault brings on others within moments, and their reports race to the head.
// The head listens for a short while, and then names only the one that came first.
const (
	faultWindow = 250 * time.Millisecond
	// A step that is cancelled loses ranks and servers on every node, though not at one instant.
	killedWindow = 600 * time.Millisecond
	// If every server is gone and the host has not closed the head by then, it was no cancellation.
	allLostWindow = 2500 * time.Millisecond
	// Ranks that asked to survive failures have this long to give up, before a death is a mere notice.
	casualtyWindow = time.Second
	// inquestLimit is how long the verdict waits for a server that is slow, stopped or cut off.
	inquestLimit = time.Second
	// killLimit is how long a server waits for the ranks that it has killed.
	killLimit = time.Second
)

// headStart is how much later than a rank's plain death a fault may be seen and still be the cause.
var headStart = map[wire.Fault_Kind]time.Duration{
	wire.Fault_SETUP:     time.Minute,
	wire.Fault_NODE_LOST: time.Second,
	wire.Fault_KILLED:    500 * time.Millisecond,
	wire.Fault_ABORTED:   -100 * time.Millisecond,
}

// judge is the head's state on the way to a verdict.
type judge struct {
	faults      digest
	firstFault  time.Time
	casualties  digest // failures that the other ranks may survive, not yet shown
	unsurvived  bool   // no rank has finalized since the last of them
	signalled   []uint32
	cancelled   bool
	decided     bool
	exitCode    int
	termination *wire.Message
	held        []func()      // what waits for the verdict
	ended       chan struct{} // closed when the verdict has been carried out
}

// Fail ends the job for a reason that only the host knows, such as a time limit.
// The reason has no "gompi: " prefix.
func (h *Head) Fail(reason string, exitCode int) {
	h.locked(func() { h.decide(printable(reason), exitCode) })
}

// Cancel says that the job is being ended on purpose: no fault is reported from now on.
func (h *Head) Cancel() {
	h.locked(func() {
		h.cancelled = true
		h.releaseHeld()
	})
}

func (h *Head) judging() bool { return !h.decided && !h.cancelled && !h.closed }

func (h *Head) raise(f *wire.Fault) {
	if !h.judging() {
		return
	}
	if h.faults.empty() {
		h.firstFault = time.Now()
		after(&h.mu, faultWindow, h.deliberate)
	}
	h.faults.addFault(f)
}

// raiseNodeTrouble leaves the text of a loss open, so that nodes lost together are named together.
func (h *Head) raiseNodeTrouble(n *node) {
	if mismatch, ok := errors.AsType[*hello.MismatchError](n.trouble); ok {
		h.raise(&wire.Fault{Text: mismatch.Error(), ExitCode: 1})
	} else {
		h.raise(&wire.Fault{Kind: wire.Fault_NODE_LOST, ExitCode: 1})
	}
}

// weigh follows the failures that need not end the job.
func (h *Head) weigh(e *wire.Ending) {
	switch {
	case e.How == wire.Ending_FINALIZED:
		h.unsurvived = false
	case e.How == wire.Ending_FAILED && !e.Expected:
		if h.casualties.empty() {
			after(&h.mu, casualtyWindow, h.showCasualties)
		}
		h.unsurvived = true
		h.casualties.addFault(&wire.Fault{Kind: faultKind(e), Job: e.Job, Ranks: e.Ranks, Text: e.Cause, ExitCode: e.ExitCode})
	}
}

func (h *Head) showCasualties() {
	if !h.judging() || !h.faults.empty() {
		return
	}
	for _, f := range h.casualties.faults {
		h.report(casualtyText(h.faultText(f)))
		h.exitCode = cmp.Or(h.exitCode, int(f.ExitCode))
	}
	h.casualties = digest{}
}

// excuseSignalled withdraws the deaths that a signal to the whole job explains. Such a signal
// goes from process to process, so a rank can die of it before its server has had it.
func (h *Head) excuseSignalled() {
	h.faults.faults = slices.DeleteFunc(h.faults.faults, func(f *fault) bool {
		if f.Signal == 0 || !slices.Contains(h.signalled, f.Signal) {
			return false
		}
		h.onEnding(&wire.Ending{
			Job: f.Job, Ranks: rankset.Format(f.ranks), How: wire.Ending_FAILED, Cause: f.Text, ExitCode: f.ExitCode, Expected: true,
		})
		return true
	})
}

func (h *Head) deliberate() {
	if h.excuseSignalled(); !h.judging() || h.faults.empty() {
		h.releaseHeld()
		return
	}
	cause, window := h.firstCause(), faultWindow
	switch {
	case h.looksCancelled() && len(h.nodes) > 1:
		window = allLostWindow
	case cause.Kind == wire.Fault_KILLED || cause.Kind == wire.Fault_NODE_LOST || cause.Signal != 0:
		window = killedWindow
	}
	if left := window - time.Since(h.firstFault); left > 0 {
		after(&h.mu, left, h.deliberate)
		return
	}
	h.ask(h.present(), &wire.Message{Body: &wire.Message_Inquest{Inquest: &wire.Inquest{}}}, inquestLimit, func(map[*node]*wire.Reply) {
		if h.excuseSignalled(); h.faults.empty() {
			h.releaseHeld()
			return
		}
		cause := h.firstCause()
		h.decide(h.faultText(cause), int(cause.ExitCode))
	})
}

func (h *Head) firstCause() *fault {
	// Once servers die too, the kills may be the answer to a fault, as with srun --kill-on-bad-exit.
	serversDied := len(h.lostNodes(true)) > 0
	began := func(f *fault) time.Time {
		if serversDied && f.mayBeCancellation() {
			return f.firstSeen
		}
		return f.firstSeen.Add(-headStart[f.Kind])
	}
	return slices.MinFunc(slices.Concat(h.faults.faults, h.casualties.faults), func(a, b *fault) int { return began(a).Compare(began(b)) })
}

func (f *fault) mayBeCancellation() bool {
	return f.Kind == wire.Fault_KILLED && f.Text != outOfMemoryText || f.Kind == wire.Fault_NODE_LOST && f.Text == ""
}

// looksCancelled reports whether the step seems to have been killed as a whole, servers and all.
func (h *Head) looksCancelled() bool {
	return h.firstCause().mayBeCancellation() && h.departed == len(h.nodes) && len(h.lostNodes(true)) > 0 &&
		!slices.ContainsFunc(h.nodes, func(n *node) bool { return n.left && n.live > 0 })
}

func (h *Head) lostNodes(died bool) []*node {
	return slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool {
		return n.link == nil || n.trouble == nil || socket.HungUp(n.trouble) != died
	})
}

// conclude gives the verdict that is due when the ranks are all gone.
func (h *Head) conclude() {
	switch h.excuseSignalled(); {
	case !h.judging():
	case !h.faults.empty() && h.looksCancelled():
		h.log.printf(debug, "every server was killed, so the step was cancelled")
		h.cancelled = true
	case !h.faults.empty() || h.unsurvived && !h.casualties.empty():
		cause := h.firstCause()
		h.decide(h.faultText(cause), int(cause.ExitCode))
	default:
		h.showCasualties()
	}
}

// decide tells the user, has the servers log the verdict and clear their nodes,
// and only then lets the host kill the servers themselves.
func (h *Head) decide(cause string, exitCode int) {
	if !h.judging() {
		return
	}
	headline, details, more := strings.Cut(cause, "\n")
	text := verdictText(headline, h.cfg.Job.Label)
	if more {
		text += "\n" + details
	}
	h.decided, h.exitCode = true, exitCode
	h.termination = &wire.Message{Body: &wire.Message_Terminate{Terminate: &wire.Terminate{Text: text}}}
	h.report(text)
	reachable := slices.DeleteFunc(slices.Clone(h.nodes), func(n *node) bool { return n.link == nil })
	h.ask(reachable, h.termination, killLimit+2*tick, func(map[*node]*wire.Reply) {
		stranded := slices.ContainsFunc(h.nodes, func(n *node) bool { return n.trouble != nil && n.link != nil })
		h.host.post(func() {
			defer close(h.ended)
			if h.cfg.Kill != nil {
				h.cfg.Kill(exitCode, stranded)
			}
		})
	})
	h.releaseHeld()
}

func (h *Head) afterVerdict(f func()) {
	if h.held = append(h.held, f); !h.judging() || h.faults.empty() {
		h.releaseHeld()
	}
}

func (h *Head) releaseHeld() {
	for _, f := range h.held {
		f()
	}
	h.held = nil
}
