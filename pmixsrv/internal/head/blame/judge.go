// Package blame chooses the one fault that the user is told of.
//
// One fault brings on others within moments, and their reports race to the head. So a [Judge]
// listens for a short while after the first, has every server report what it can find, and then
// names the fault that began first. That is the verdict, and there is at most one. The periods
// are in package grace, and testdata holds examples.
//
// A judge does no I/O, starts no goroutine and reads only the [Clock] that it is given. Whether a
// rank's end is a fault at all is decided by its server, and the head words and carries out the verdict.
package blame

import (
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Clock is a judge's time. It calls f under the same lock as the judge's methods.
type Clock interface {
	Now() time.Time
	After(delay time.Duration, f func())
}

// Step is what a judge sees of the step, and what it can have done.
type Step interface {
	Nodes() Nodes
	// QueryFaults has every server send the faults that it can find, and then calls done.
	QueryFaults(done func())
	// Excuse turns a death that was reported as a fault into an expected ending.
	Excuse(*wire.Ending)
	// Survived tells the user of a death after which the other ranks go on.
	Survived(*report.Fault)
	// Blame ends the job.
	Blame(*report.Fault)
}

// Nodes is the state of a step's servers.
type Nodes struct {
	Count    int
	SomeDied bool // a server hung up without leaving
	AllGone  bool // every server has left or is lost, and none left ranks behind
}

// lead is how much later than a rank's plain death a fault may be seen and still be the cause.
var lead = map[wire.Fault_Kind]time.Duration{
	wire.Fault_SETUP:     grace.SetupLead,
	wire.Fault_NODE_LOST: grace.NodeLostLead,
	wire.Fault_KILLED:    grace.KilledLead,
	wire.Fault_ABORTED:   grace.AbortLead,
}

// Judge is the state on the way to a verdict. It is not safe for concurrent use.
type Judge struct {
	clock Clock
	step  Step

	reported   report.Batch
	firstHeard time.Time
	survivable report.Batch // deaths that the other ranks may survive, not yet shown
	unsurvived bool         // no rank has finalized since the last of them
	signals    []uint32     // sent to the whole job
	closed     bool
	waiting    []func() // see AfterVerdict
}

// New returns a judge that has heard nothing.
func New(clock Clock, step Step) *Judge { return &Judge{clock: clock, step: step} }

// Open reports whether a verdict may still come.
func (j *Judge) Open() bool { return !j.closed }

// Close rules out any verdict from now on: the job is cancelled, or is ended for another reason.
func (j *Judge) Close() {
	j.closed = true
	j.resumeWaiting()
}

// Fault takes a report that ends the job, unless a signal turns out to explain it.
func (j *Judge) Fault(f *wire.Fault) {
	if j.closed {
		return
	}
	if j.reported.Empty() {
		j.firstHeard = j.clock.Now()
		j.clock.After(grace.FaultWindow, j.endWindow)
	}
	j.reported.AddFault(f, j.clock.Now())
}

// Ending follows the deaths that need not end the job.
func (j *Judge) Ending(e *wire.Ending) {
	switch {
	case e.How == wire.Ending_FINALIZED:
		j.unsurvived = false
	case e.How == wire.Ending_FAILED && !e.Expected:
		if j.survivable.Empty() {
			j.clock.After(grace.SurvivorWindow, j.showSurvived)
		}
		j.unsurvived = true
		j.survivable.AddFault(&wire.Fault{Kind: e.FaultKind(), Job: e.Job, Ranks: e.Ranks, Text: e.Cause, ExitCode: e.ExitCode}, j.clock.Now())
	}
}

// Signalled says that a signal was sent to the whole job.
func (j *Judge) Signalled(signal uint32) { j.signals = append(j.signals, signal) }

// AfterVerdict calls f as soon as no fault is being judged.
func (j *Judge) AfterVerdict(f func()) {
	j.waiting = append(j.waiting, f)
	if j.closed || j.reported.Empty() {
		j.resumeWaiting()
	}
}

// Conclude gives the verdict that is due when the ranks are all gone.
// It reports whether the faults show instead that the step was cancelled.
func (j *Judge) Conclude() (cancelled bool) {
	j.excuseSignalled()
	switch {
	case j.closed:
	case !j.reported.Empty() && j.looksCancelled():
		j.Close()
		return true
	case !j.reported.Empty() || j.unsurvived && !j.survivable.Empty():
		j.decide()
	default:
		j.showSurvived()
	}
	return false
}

// endWindow stops listening, unless what has been heard calls for a longer window.
func (j *Judge) endWindow() {
	if !j.hasCase() {
		return
	}
	if left := j.window() - j.clock.Now().Sub(j.firstHeard); left > 0 {
		j.clock.After(left, j.endWindow)
		return
	}
	j.step.QueryFaults(func() {
		if j.hasCase() {
			j.decide()
		}
	})
}

func (j *Judge) window() time.Duration {
	cause := j.firstCause()
	switch {
	case j.looksCancelled() && j.step.Nodes().Count > 1:
		return grace.AllLostWindow
	case cause.Kind == wire.Fault_KILLED || cause.Kind == wire.Fault_NODE_LOST || cause.Signal != 0:
		return grace.KilledWindow
	}
	return grace.FaultWindow
}

// hasCase withdraws what a signal explains, and reports whether a fault is left to judge.
// If none is, nothing waits for the verdict any longer.
func (j *Judge) hasCase() bool {
	j.excuseSignalled()
	if j.closed || j.reported.Empty() {
		j.resumeWaiting()
		return false
	}
	return true
}

// excuseSignalled withdraws the deaths that a signal to the whole job explains. Such a signal
// goes from process to process, so a rank can die of it before its server has had it.
func (j *Judge) excuseSignalled() {
	var kept []*report.Fault
	for _, f := range j.reported.Faults {
		if f.Signal == 0 || !slices.Contains(j.signals, f.Signal) {
			kept = append(kept, f)
			continue
		}
		j.step.Excuse(&wire.Ending{
			Job: f.Job, Ranks: rankset.Format(f.Culprits), How: wire.Ending_FAILED, Cause: f.Text, ExitCode: f.ExitCode, Expected: true,
		})
	}
	j.reported.Faults = kept
}

func (j *Judge) firstCause() *report.Fault {
	// Once servers die too, the kills may be the answer to a fault, as with srun --kill-on-bad-exit.
	serversDied := j.step.Nodes().SomeDied
	began := func(f *report.Fault) time.Time {
		if serversDied && mayBeCancellation(f) {
			return f.FirstSeen
		}
		return f.FirstSeen.Add(-lead[f.Kind])
	}
	all := slices.Concat(j.reported.Faults, j.survivable.Faults)
	return slices.MinFunc(all, func(a, b *report.Fault) int { return began(a).Compare(began(b)) })
}

func mayBeCancellation(f *report.Fault) bool {
	return f.Kind == wire.Fault_KILLED && f.Text != wire.OutOfMemory || f.Kind == wire.Fault_NODE_LOST && f.Text == ""
}

// looksCancelled reports whether the step seems to have been killed as a whole, servers and all.
func (j *Judge) looksCancelled() bool {
	nodes := j.step.Nodes()
	return nodes.AllGone && nodes.SomeDied && mayBeCancellation(j.firstCause())
}

func (j *Judge) decide() {
	j.step.Blame(j.firstCause())
	j.Close()
}

func (j *Judge) showSurvived() {
	if j.closed || !j.reported.Empty() {
		return
	}
	for _, f := range j.survivable.Faults {
		j.step.Survived(f)
	}
	j.survivable = report.Batch{}
}

func (j *Judge) resumeWaiting() {
	for _, f := range j.waiting {
		f()
	}
	j.waiting = nil
}
