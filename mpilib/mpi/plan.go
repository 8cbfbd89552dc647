package mpi

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// PlanOption adjusts [Comm.NewPlan]. There are none yet.
type PlanOption struct{ _ [0]func() }

// Plan is a set of transfers that is described once and run many times, such as a
// halo exchange. They all start together, in the order that they were added, so a
// run cannot deadlock against itself. A run allocates nothing.
//
// A mistake in adding to a plan surfaces in Run or in the wait for Start. A plan
// runs once at a time, and must not be added to meanwhile.
type Plan struct {
	c     *Comm
	op    string // what errors, stall reports and profiles call a run
	steps []planStep
	bytes int
	err   error
	// together says that peers run matching plans, which a cancelled run would leave hanging.
	together bool
	closed   bool
	run      planRun
}

// planStep is one operation of a plan. start is called with the lock held, and
// the plan releases the request.
type planStep interface{ start() *engine.Request }

// NewPlan returns an empty plan.
func (c *Comm) NewPlan(opts ...PlanOption) *Plan {
	p := &Plan{c: c, op: "Plan.Run"}
	p.run.plan = p
	return p
}

// Send adds a send of b.
func (p *Plan) Send(b Buffer, to, tag int) { p.send(engine.User, b, to, tag) }

// Recv adds a receive into b.
func (p *Plan) Recv(b Buffer, from, tag int) { p.recv(engine.User, b, from, tag) }

type transferStep struct {
	c         *engine.Comm
	lane      engine.Lane
	data      engine.Data
	rank, tag int
	sending   bool
}

func (s *transferStep) start() *engine.Request {
	if s.sending {
		return s.c.PostSend(s.lane, &s.data, s.rank, s.tag, 0, 0)
	}
	return s.c.PostRecv(s.lane, &s.data, s.rank, s.tag)
}

func (p *Plan) send(lane engine.Lane, b Buffer, to, tag int) {
	p.addTransfer("Plan.Send", &transferStep{p.c.c, lane, b.data, to, tag, true}, b.err, p.c.checkSend(to, tag))
}

func (p *Plan) recv(lane engine.Lane, b Buffer, from, tag int) {
	p.addTransfer("Plan.Recv", &transferStep{p.c.c, lane, b.data, from, tag, false}, b.err, p.c.checkRecv(from, tag))
}

func (p *Plan) addTransfer(op string, s *transferStep, bufferErr, argumentErr error) {
	err := cmp.Or(bufferErr, argumentErr)
	if err == nil && s.lane == engine.User && p.clashes(s) {
		err = invalid("b overlaps another buffer of the plan, and one of the two is received into")
	}
	if err != nil {
		p.fail(p.c.opError(op, s.rank, s.tag, err))
		return
	}
	p.together = p.together || s.lane != engine.User
	p.bytes += s.data.Size()
	p.add(s)
}

// clashes looks only at contiguous buffers: interleaved ones, such as two columns
// of a grid, span the same memory without sharing any.
func (p *Plan) clashes(s *transferStep) bool {
	solid := func(s *transferStep) bool { return s.data.Layout == nil && s.rank != NoRank }
	return solid(s) && slices.ContainsFunc(p.steps, func(step planStep) bool {
		other, ok := step.(*transferStep)
		return ok && solid(other) && (!s.sending || !other.sending) && overlap(s.data.Bytes, other.data.Bytes)
	})
}

// add and fail are called without the lock.
func (p *Plan) add(step planStep) {
	p.c.e.Lock()
	defer p.c.e.Unlock()
	if p.run.request != nil {
		p.err = cmp.Or(p.err, invalid("the plan was added to while it ran"))
		return
	}
	p.steps = append(p.steps, step)
}

func (p *Plan) fail(err error) {
	p.c.e.Lock()
	defer p.c.e.Unlock()
	p.err = cmp.Or(p.err, err)
}

// Start begins a run. Its request completes once every transfer has, with the
// first error among them.
func (p *Plan) Start() Request {
	c := p.c
	if c.prof != nil {
		defer c.prof.Begin("Plan.Start", p.bytes).End()
	}
	c.e.Lock()
	defer c.e.Unlock()
	return c.newRequest(p.start())
}

// Run is Start and a wait. If ctx ends first, it cancels what is left of the run.
func (p *Plan) Run(ctx context.Context) error {
	c := p.c
	if err := ctx.Err(); err != nil {
		return c.opError(p.op, NoRank, AnyTag, err)
	}
	if c.prof != nil {
		defer c.prof.Begin(p.op, p.bytes).End()
	}
	var o outcome
	c.e.Lock()
	r := p.start()
	c.settle(ctx, p.op, r)
	c.newRequest(r).consume(p.op, &o)
	c.e.Unlock()
	return o.error()
}

// Close lets go of the plan's buffers. A plan that is running gives [ErrInvalid].
// One that is never closed is simply collected.
func (p *Plan) Close() error {
	var err error
	p.c.e.Lock()
	if p.run.request != nil {
		err = errPlanRunning
	} else {
		p.closed, p.steps = true, nil
	}
	p.c.e.Unlock()
	return p.c.opError("Plan.Close", NoRank, AnyTag, err)
}

// planRun is a run in progress. Its methods keep the engine's callbacks out of Plan's API.
type planRun struct {
	plan    *Plan
	request *engine.Request // nil between runs
	parts   []planPart
	left    int
	err     error
}

type planPart struct {
	run     *planRun
	request *engine.Request // nil once done
}

func (p *Plan) start() *engine.Request {
	err := p.err
	if p.closed {
		err = errPlanClosed
	} else if p.run.request != nil {
		err = errPlanRunning
	}
	if err != nil || len(p.steps) == 0 {
		r := p.c.c.NewRequest(p.op, nil)
		r.Complete(err)
		return r
	}
	run := &p.run
	run.request, run.left, run.err = p.c.c.NewRequest(p.op, run), len(p.steps), nil
	run.parts = slices.Grow(run.parts[:0], len(p.steps))[:len(p.steps)]
	for i, step := range p.steps {
		run.parts[i] = planPart{run, step.start()}
		run.parts[i].request.OnDone(&run.parts[i])
	}
	return run.request
}

func (part *planPart) Completed(r *engine.Request) {
	run := part.run
	if r.Err != nil && run.err == nil {
		run.err = r.Err
		run.request.Describe(r.Target())
	}
	r.Release()
	part.request = nil
	if run.left--; run.left == 0 {
		run.request.Complete(run.err)
		run.request = nil
	}
}

func (run *planRun) Cancel(cause error) {
	unfinished := run.Blocking() != nil
	for i := range run.parts {
		if r := run.parts[i].request; r != nil {
			r.Cancel(cause)
		}
	}
	if p := run.plan; unfinished && p.together {
		p.c.c.Revoke(errors.New("it cancelled " + p.op + ": " + cause.Error()))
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
