package core

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// A Plan is a set of operations that is described once and run many times. They
// all start together, in the order that they were added. A run allocates nothing.
type Plan struct {
	c       *Comm
	op      string  // what errors, stall reports and profiles call a run
	tag     int     // of a collective plan's messages
	pattern Pattern // of a neighbour collective, which its messages carry
	steps   []planStep
	bytes   int
	err     error
	// paired says that peers run matching plans, which a cancelled run would leave hanging.
	paired bool
	// collective says that every rank runs it, so that a run must not fail on one alone.
	collective bool
	// apart says that the buffers are known not to overlap, or that err says they do.
	apart    bool
	hasCalls bool // Add has been called
	closed   bool
	run      planRun

	following *following // nil unless Follow has been called
}

// planStep is one operation of a plan. start is called with the lock held, and
// the plan releases the request.
type planStep interface {
	start() *engine.Request
	access() datatype.Access
}

// NewPlan returns an empty plan, whose runs are called op.
func (c *Comm) NewPlan(op string) *Plan {
	p := &Plan{c: c, op: op}
	p.run.plan = p
	return p
}

// newCollectivePlan returns an empty plan that every rank of c runs.
func (c *Comm) newCollectivePlan(op string) *Plan {
	p := c.NewPlan(op)
	p.paired = true
	p.collective = true
	return p
}

// Comm returns the plan's communicator.
func (p *Plan) Comm() *Comm { return p.c }

// Op returns what the plan's runs are called.
func (p *Plan) Op() string { return p.op }

// Send adds a send of b.
func (p *Plan) Send(b datatype.Buffer, to, tag int) {
	p.add(&transferStep{p.c.p2p, engine.User, b, to, tag, true, 0}, b.Size())
}

// Recv adds a receive into b.
func (p *Plan) Recv(b datatype.Buffer, from, tag int) {
	p.add(&transferStep{p.c.p2p, engine.User, b, from, tag, false, 0}, b.Size())
}

// CollectiveSend adds a send to a plan that every rank runs. It never meets the program's receives.
func (p *Plan) CollectiveSend(b datatype.Buffer, to int) {
	p.add(&transferStep{p.c.p2p, engine.Service, b, to, p.tag, true, uint64(p.pattern)}, b.Size())
}

// CollectiveRecv adds the receive of a CollectiveSend, which must fill b.
func (p *Plan) CollectiveRecv(b datatype.Buffer, from int) {
	p.add(&transferStep{p.c.p2p, engine.Service, b, from, p.tag, false, 0}, b.Size())
}

type transferStep struct {
	c         *engine.Comm
	lane      engine.Lane
	data      datatype.Buffer
	rank, tag int
	sending   bool
	stamp     uint64
}

func (s *transferStep) start() *engine.Request {
	if s.sending {
		return s.c.PostSend(s.lane, &s.data, s.rank, s.tag, s.stamp, 0)
	}
	return s.c.PostRecv(s.lane, &s.data, s.rank, s.tag)
}

func (s *transferStep) access() datatype.Access { return accessOf(&s.data, s.rank, s.sending) }

// accessOf returns the memory that a transfer with the given peer touches.
func accessOf(d *datatype.Buffer, peer int, sending bool) datatype.Access {
	switch {
	case peer == NoRank:
		return datatype.Access{}
	case sending:
		return d.Read()
	}
	return d.Written()
}

// checkApart refuses a plan whose result would depend on the order in which its transfers advance.
func (p *Plan) checkApart() {
	p.apart = true
	accesses := make([]datatype.Access, len(p.steps))
	for i, step := range p.steps {
		accesses[i] = step.access()
	}
	if i, j, found := datatype.Conflict(accesses); found {
		p.err = mpierr.Invalid("buffers %d and %d of the plan overlap, and one of the two is received into", i, j)
	}
}

// AssumeApart spares the buffers added so far the check for overlap.
func (p *Plan) AssumeApart() { p.apart = true }

func (p *Plan) add(step planStep, bytes int) {
	p.c.e.Lock()
	defer p.c.e.Unlock()
	if p.run.request != nil {
		p.err = cmp.Or(p.err, mpierr.Invalid("the plan was added to while it ran"))
		return
	}
	p.steps = append(p.steps, step)
	p.bytes += bytes
	p.apart = false
}

// Fail reports a mistake in the call op that adds to the plan, and has every run return it.
func (p *Plan) Fail(op string, peer, tag int, err error) *Error {
	reported := p.c.Report(op, peer, tag, err)
	p.c.e.Lock()
	defer p.c.e.Unlock()
	p.err = cmp.Or[error](p.err, reported)
	return reported
}

// Start begins a run. Its request completes once every operation has, with the
// first error among them.
func (p *Plan) Start(op string) Request {
	c := p.c
	if c.profile != nil {
		defer c.profile.Begin(op, p.bytes).End()
	}
	c.e.Lock()
	defer c.e.Unlock()
	defer c.e.HastenBackground()
	return c.newRequest(p.start())
}

// Run is Start and a wait. If ctx ends first, it cancels what is left of the run,
// and the next run does only that.
func (p *Plan) Run(ctx context.Context) error {
	c := p.c
	// Only starting a call step shows whether it is a collective, which must take its place in the order.
	if err := ctx.Err(); err != nil && !p.hasCalls {
		c.e.Lock()
		defer c.e.Unlock()
		err = cmp.Or(p.err, err)
		p.skipRun(err)
		return err
	}
	if c.profile != nil {
		defer c.profile.Begin(p.op, p.bytes).End()
	}
	var f failure
	c.e.Lock()
	r := p.start()
	c.awaitOrCancel(ctx, p.op, r)
	c.newRequest(r).consume(p.op, &f)
	c.e.Unlock()
	if f.err != nil {
		return f.report()
	}
	return nil
}

// RunOnce runs the plan and closes it.
func (p *Plan) RunOnce(ctx context.Context) error {
	err := p.Run(ctx)
	return cmp.Or(err, p.Close())
}

// Close lets go of the plan's buffers, unless it is running.
func (p *Plan) Close() error {
	p.c.e.Lock()
	defer p.c.e.Unlock()
	if p.run.request != nil {
		return errPlanRunning
	}
	p.closed = true
	p.steps = nil
	p.following = nil
	return nil
}
