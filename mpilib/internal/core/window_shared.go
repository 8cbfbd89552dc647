package core

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// NewSharedWindow is NewWindow for size zeroed bytes that all ranks of c map. They
// must be on one node. The parts lie one after another in rank order.
func (c *Comm) NewSharedWindow(ctx context.Context, op string, size int, t WindowType, mistake error) (*Window, error) {
	return c.newWindow(ctx, op, size, t, mistake, func(w *Window) error { return w.mapSegment(ctx, max(t.Padding, 1)) })
}

// NewWindowSharedIfPossible is NewSharedWindow for as many bytes as local has, or NewWindow if the ranks cannot share memory.
func (c *Comm) NewWindowSharedIfPossible(ctx context.Context, op string, local []byte, t WindowType) (*Window, error) {
	if !c.IsOnOneNode() || c.Size() == 1 {
		return c.NewWindow(ctx, op, local, t, nil)
	}
	return c.newWindow(ctx, op, len(local), t, nil, func(w *Window) error {
		shared, err := w.tryToMap(ctx, max(t.Padding, 1))
		if !shared {
			w.local = local
		}
		return err
	})
}

// tryToMap is mapSegment that leaves the window unshared on every rank if any of them fails.
func (w *Window) tryToMap(ctx context.Context, padding int) (shared bool, err error) {
	anyFails := func(fails bool) bool {
		var vote [1]uint64
		if fails {
			vote[0] = 1
		}
		err = allreduce(ctx, w.c, vote[:], reduce.Max)
		return vote[0] != 0 || err != nil
	}
	if anyFails(!w.c.e.SharesMemory()) {
		return false, err
	}
	if !anyFails(w.mapSegment(ctx, padding) != nil) {
		return true, nil
	}
	if w.segment != nil {
		err = cmp.Or(err, w.segment.Close())
	}
	w.segment, w.mapped = nil, nil
	return false, err
}

// FirstToShareMemory returns the lowest rank that can be in a shared window with this one.
func (c *Comm) FirstToShareMemory() int {
	if !c.e.SharesMemory() {
		return c.Rank()
	}
	return c.FirstOnThisNode()
}

// IsOnOneNode reports whether all ranks of c are on this node.
func (c *Comm) IsOnOneNode() bool {
	for rank := range c.Size() {
		if !c.onThisNode(rank) {
			return false
		}
	}
	return true
}

// mapSegment has rank 0 make the memory, and the others open it. All ranks
// reach the broadcast, whatever goes wrong.
func (w *Window) mapSegment(ctx context.Context, padding int) (err error) {
	c, total := w.c, 0
	allLocks := c.Size() * rma.SpinLockSize
	for rank := range c.Size() {
		size := w.Size(rank)
		if size > math.MaxInt-total-(padding-1)-allLocks-rma.SpinLockSize {
			return mpierr.Invalid("the part of rank %d makes the window larger than an int can count", rank)
		}
		total += roundUp(size, padding)
	}
	total = roundUp(total, rma.SpinLockSize) // the locks follow the parts, so that those begin on a page
	var offer [1]struct {
		made   bool
		ticket uint64
	}
	if c.Rank() == 0 {
		w.segment, err = c.e.NewSegment(total + allLocks)
	}
	if w.segment != nil {
		offer[0].made, offer[0].ticket = true, w.segment.Ticket
	}
	if err := cmp.Or(err, bcast(ctx, c, offer[:], 0)); err != nil || !offer[0].made {
		return err
	}
	if c.Rank() != 0 {
		if !c.onThisNode(0) {
			return mpierr.Invalid("c has ranks 0 and %d on different nodes; make the window on the result of SplitNode", c.Rank())
		}
		w.segment, err = c.e.OpenSegment(ctx, c.p2p.Peer(0), offer[0].ticket)
		if err != nil {
			return fmt.Errorf("cannot share memory with rank 0: %w", err)
		}
	}
	rest, locks := w.segment.Bytes[:total], w.segment.Bytes[total:]
	for rank := range c.Size() {
		size := w.Size(rank)
		w.mapped = append(w.mapped, rma.NewPart(rest[:size], locks[rank*rma.SpinLockSize:]))
		rest = rest[roundUp(size, padding):]
	}
	w.local = w.mapped[c.Rank()].Bytes
	return nil
}

func roundUp(size, unit int) int { return size + (unit-size%unit)%unit }

// IsShared reports whether every rank has mapped every part.
func (w *Window) IsShared() bool { return w.segment != nil }

// Shared returns any rank's part, if the window is shared.
func (w *Window) Shared(rank int) (part []byte, shared bool) {
	if !w.IsShared() {
		return nil, false
	}
	return w.mapped[rank].Bytes, true
}
