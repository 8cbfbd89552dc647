package mpi

import (
	"cmp"
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// PlanOption adjusts [Comm.NewPlan]. There are none yet.
type PlanOption struct{ _ [0]func() }

// Plan is a set of transfers that is described once and run many times, such as a
// halo exchange. They all start together, in the order that they were added, so a
// run cannot deadlock against itself. A run allocates nothing.
//
// No element that a plan receives into may be in another of its buffers.
// A mistake in adding to a plan surfaces in Run or in the wait for Start. A plan
// runs once at a time, and must not be added to meanwhile.
type Plan core.Plan

func (p *Plan) core() *core.Plan { return (*core.Plan)(p) }
func (p *Plan) comm() *Comm      { return (*Comm)(p.core().Comm()) }

// NewPlan returns an empty plan.
func (c *Comm) NewPlan(opts ...PlanOption) *Plan { return (*Plan)(c.core().NewPlan("Plan.Run")) }

// Send adds a send of b.
func (p *Plan) Send(b Buffer, to, tag int) {
	if err := cmp.Or(b.err, p.comm().checkSend(to, tag)); err != nil {
		_ = p.core().Fail("Plan.Send", to, tag, err)
		return
	}
	p.core().Send(b.data, to, tag)
}

// Recv adds a receive into b.
func (p *Plan) Recv(b Buffer, from, tag int) {
	if err := cmp.Or(b.asDestination().err, p.comm().checkRecv(from, tag)); err != nil {
		_ = p.core().Fail("Plan.Recv", from, tag, err)
		return
	}
	p.core().Recv(b.data, from, tag)
}

// Add adds any nonblocking operation, which each run begins by calling start.
// That is how a collective is made persistent:
//
//	p.Add(func() mpi.Request { return mpi.Iallreduce(c, dst, src, mpi.Sum) })
//
// The plan waits for the request, so start must not keep it. Collectives take
// their place in their communicator's order as each run starts them. So a plan with
// such an operation starts even if the context of Run is done, and is cancelled at
// once. If the plan has a mistake, its communicator is revoked.
func (p *Plan) Add(start func() Request) {
	var call func() core.Request
	if start != nil {
		call = func() core.Request { return core.Request(start()) }
	}
	p.core().Add("Plan.Add", call)
}

// Start begins a run. Its request completes once every transfer has, with the
// first error among them.
func (p *Plan) Start() Request { return Request(p.core().Start("Plan.Start")) }

// Run is Start and a wait. If ctx ends first, it cancels what is left of the run.
// The next run then does only that, so no message is lost or sent twice.
func (p *Plan) Run(ctx context.Context) error { return p.runError(p.core().Run(ctx)) }

// Close lets go of the plan's buffers. A plan that is running gives [ErrInvalid].
// One that is never closed is simply collected.
func (p *Plan) Close() error { return p.comm().localError("Plan.Close", p.core().Close()) }

func (p *Plan) runOnce(ctx context.Context) error { return p.runError(p.core().RunOnce(ctx)) }

func (p *Plan) runError(err error) error { return p.comm().callError(p.core().Op(), err) }

// fail has every run return a mistake in making the plan.
func (p *Plan) fail(err error) { _ = p.core().Fail(p.core().Op(), NoRank, AnyTag, err) }
