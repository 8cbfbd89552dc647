package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// planRun is a run in progress.
type planRun struct {
	plan    *Plan
	request *engine.Request // nil between runs
	parts   []planPart
	left    int
	err     error
	// cancelled makes the next run skip the parts that succeeded, if this one fails.
	cancelled bool
}

type planPart struct {
	run           *planRun
	request       *engine.Request // nil once done
	succeeded     bool
	checksPattern bool // it is a receive of a neighbour collective
}

// prepare returns why a run cannot start, or nil.
func (p *Plan) prepare() error {
	switch {
	case p.closed:
		return errPlanClosed
	case p.run.request != nil:
		return errPlanRunning
	case p.err != nil:
		return p.err
	}
	if err := p.follow(); err != nil {
		return err
	}
	if !p.apart {
		p.checkApart()
	}
	return p.err
}

func (p *Plan) start() *engine.Request {
	err := p.prepare()
	if err != nil {
		p.skipRun(err)
	}
	if err != nil || len(p.steps) == 0 {
		return p.c.doneRequest(p.op, err)
	}
	run := &p.run
	if !run.cancelled || run.err == nil {
		run.parts = run.parts[:0]
	}
	for len(run.parts) < len(p.steps) {
		run.parts = append(run.parts, planPart{run: run})
	}
	run.request, run.left = p.c.p2p.NewRequest(p.op, run), len(p.steps)
	run.err, run.cancelled = nil, false
	for i := range run.parts {
		if run.parts[i].succeeded {
			run.left--
		}
	}
	request := run.request
	for i, step := range p.steps {
		if run.parts[i].succeeded {
			continue
		}
		r := step.start()
		run.parts[i].request = r
		run.parts[i].checksPattern = p.pattern != 0 && isServiceRecv(step)
		r.Op = cmp.Or(r.Op, p.op)
		r.Expose() // the run may never complete
		r.OnDone(&run.parts[i])
	}
	return request
}

// skipRun keeps the other ranks from taking this rank's next run for one that has
// failed before it started. The lock is held.
func (p *Plan) skipRun(cause error) {
	cause = errFailedAlone(p.op, cause)
	if p.collective || p.hasCalls {
		p.c.p2p.Revoke(cause)
	}
	if p.run.request != nil {
		return
	}
	for _, step := range p.steps {
		if call, ok := step.(*callStep); ok {
			call.skip(cause)
		}
	}
}

func (part *planPart) Completed(r *engine.Request) {
	run := part.run
	if r.Err == nil && part.checksPattern && r.Status.Source != NoRank {
		r.Err = run.plan.checkPattern(r.Status)
	}
	if r.Err != nil && run.err == nil {
		run.err = r.Err
		run.request.Describe(r.Target())
	}
	part.succeeded = r.Err == nil
	r.Release()
	part.request = nil
	run.left--
	if run.left == 0 {
		run.request.Complete(run.outcome())
		run.request = nil
	}
}

func isServiceRecv(step planStep) bool {
	transfer, ok := step.(*transferStep)
	return ok && !transfer.sending && transfer.lane == engine.Service
}

func (p *Plan) checkPattern(sent engine.Status) error {
	if sent.Stamp == uint64(p.pattern) {
		return nil
	}
	return mpierr.Errorf(mpierr.ErrMismatch, "ranks disagree on a neighbour collective: rank %d is in %v, but this rank is in %v",
		sent.Source, Pattern(sent.Stamp), p.pattern)
}

// outcome is the run's error, which says so if the next run will only finish this one.
func (run *planRun) outcome() error {
	if run.err != nil && run.cancelled && slices.ContainsFunc(run.parts, func(part planPart) bool { return part.succeeded }) {
		return fmt.Errorf("%w; some transfers have completed, and the next run does only the rest", causeOf(run.err))
	}
	return run.err
}

func (run *planRun) Cancel(cause error) {
	unfinished := run.Blocking() != nil
	run.cancelled = true
	begun := slices.ContainsFunc(run.parts, func(part planPart) bool {
		return part.succeeded || part.request != nil && part.request.Matched()
	})
	for i := range run.parts {
		switch r := run.parts[i].request; {
		case r == nil:
		case begun:
			r.Conclude(cause)
		default:
			r.Cancel(cause)
		}
	}
	if p := run.plan; unfinished && p.paired {
		p.c.p2p.Revoke(errors.New("it cancelled " + p.op + ": " + cause.Error()))
	}
}

func (run *planRun) Blocking() *engine.Request {
	for i := range run.parts {
		if r := run.parts[i].request; r != nil && !r.Done() {
			return r
		}
	}
	return nil
}
