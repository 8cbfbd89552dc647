package core

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// A Window lets every rank of a communicator access memory on every other.
type Window struct {
	c       *Comm // private, so that the window has a service lane to itself
	profile *profile.Recorder
	access  *rma.Window
	sizes   perRank // of each rank's part, in bytes
	units   perRank // each rank's WindowType.Unit, if they have one
	local   []byte

	segment *engine.Segment // nil unless shared
	mapped  []rma.Part
	closed  atomic.Bool
}

// perRank is a number for each rank. Most windows have the same on all, and keep it once.
type perRank struct {
	common int
	each   []int // nil unless they differ
}

func (p *perRank) of(rank int) int {
	if p.each == nil {
		return p.common
	}
	return p.each[rank]
}

// A WindowType is what a binding's windows hold. With the zero value, each
// access brings its own type, and CompareAndSwap compares bytes.
type WindowType struct {
	Element datatype.Type // which all ranks must agree on
	Equal   func(a, b []byte) bool

	Operators []*reduce.Op // besides the built-in ones, each numbered by its place; the same on all ranks
	Unit      int          // of displacements into this rank's part; 0 on all ranks or on none
	Padding   int          // each part of a shared window begins at a multiple of it, unless it is 0

	dynamic bool
}

// NewWindow exposes local to the ranks of c.
func (c *Comm) NewWindow(ctx context.Context, op string, local []byte, t WindowType, mistake error) (*Window, error) {
	return c.newWindow(ctx, op, len(local), t, mistake, func(w *Window) error {
		w.local = local
		return nil
	})
}

// NewDynamicWindow is NewWindow for memory that each rank exposes later, and that accesses name by its address.
func (c *Comm) NewDynamicWindow(ctx context.Context, op string, t WindowType) (*Window, error) {
	t.dynamic = true
	return c.NewWindow(ctx, op, nil, t, nil)
}

// newWindow returns once every rank is ready to be accessed. provide sets w.local.
func (c *Comm) newWindow(ctx context.Context, op string, size int, t WindowType, mistake error, provide func(*Window) error) (*Window, error) {
	w := &Window{profile: c.profile}
	uniforms := []uniform{{"the element type", uint64(t.Element.Code)<<32 | uint64(t.Element.Size)}}
	if t.Operators != nil {
		uniforms = append(uniforms, uniform{"the library's list of operators", uint64(len(t.Operators))})
	}
	err := c.onDup(ctx, op, "", mistake, func(dup *Comm) (err error) {
		w.c = dup
		if err := dup.allOrNone(ctx, op, mistake, uniforms...); err != nil {
			return err
		}
		if err := w.describeParts(ctx, size, t.Unit); err != nil {
			return err
		}
		err = provide(w)
		w.attach(rma.Memory{Bytes: w.local, Equal: t.Equal, Operators: t.Operators, Dynamic: t.dynamic})
		err = dup.allOrNone(ctx, op, err)
		if err != nil {
			_ = w.detach(op) // err says more
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// describeParts tells every rank of this rank's size and unit.
func (w *Window) describeParts(ctx context.Context, size, unit int) (err error) {
	w.sizes, err = w.gather(ctx, size)
	if err != nil || unit == 0 {
		return err
	}
	w.units, err = w.gather(ctx, unit)
	return err
}

func (w *Window) gather(ctx context.Context, own int) (perRank, error) {
	each := make([]int, w.c.Size())
	if err := w.c.Collective(ctx, callOf(signature.Allgather, each, []int{own}, 1)); err != nil {
		return perRank{}, err
	}
	if slices.Min(each) == slices.Max(each) {
		return perRank{common: own}, nil
	}
	return perRank{each: each}, nil
}

func (w *Window) attach(memory rma.Memory) {
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access = w.c.session.windows.Attach(w.c.p2p, memory, w.mapped)
}

func (w *Window) detach(op string) error {
	w.closed.Store(true)
	w.c.e.Lock()
	w.access.Detach(op, errWindowClosed)
	w.c.e.Unlock()
	if w.segment == nil {
		return nil
	}
	return w.segment.Close()
}

// Comm returns the window's own communicator, on which to report its errors.
func (w *Window) Comm() *Comm { return w.c }

// Size returns the length of a rank's part, in bytes.
func (w *Window) Size(rank int) int { return w.sizes.of(rank) }

// Unit returns a rank's WindowType.Unit.
func (w *Window) Unit(rank int) int { return w.units.of(rank) }

// SetName sets what stall reports call the window.
func (w *Window) SetName(name string) { w.c.SetName(name) }

// Expose adds memory that is not Go's to a dynamic window.
func (w *Window) Expose(address uintptr, size int) error {
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.Expose(address, size)
}

// Withdraw undoes an Expose.
func (w *Window) Withdraw(address uintptr) error {
	w.c.e.Lock()
	defer w.c.e.Unlock()
	return w.access.Withdraw(address)
}

// Local returns this rank's part.
func (w *Window) Local() []byte { return w.local }

// Err returns nil unless the window is closed.
func (w *Window) Err() error {
	if w.closed.Load() {
		return errWindowClosed
	}
	return nil
}

// Close does a last fence and ends access to this rank's part, even if it returns an error.
func (w *Window) Close(ctx context.Context, op string) error {
	if w.closed.Swap(true) {
		return errWindowClosed
	}
	var mistake error
	w.c.e.Lock()
	w.access.EndLockFree()
	if rank, held := w.access.ReleaseAll(); held {
		mistake = mpierr.Invalid("the lock of rank %d is still held", rank)
	}
	w.c.e.Unlock()
	err := w.fence(ctx, op, mistake)
	if err != nil && len(w.c.Failed()) > 0 {
		w.c.Revoke() // the fence did not wait for the others, whose access would go unanswered
	}
	return cmp.Or(err, w.detach(op), w.c.Close())
}
