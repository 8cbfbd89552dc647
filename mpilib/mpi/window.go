package mpi

import (
	"context"
	"math"
	"reflect"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// A Window lets every rank of a communicator read and update a slice on every
// other, without the owner taking part: access goes on while it computes.
//
// No epoch has to be opened. Put, Get, Accumulate and GetAccumulate only start
// an access. It has taken effect at the target after the next [Window.Flush],
// [Window.Fence] or [Window.Unlock], which also reports its mistakes and
// failures; until then its buffers belong to the library. A rank that has
// started many thousands waits for them before it starts more.
//
// Accumulate, GetAccumulate, FetchAndOp, CompareAndSwap and Load are atomic for
// each element, and those that one goroutine aims at one rank apply in order.
// Put, Get and plain use of the slice are neither: order them against
// conflicting access with Fence, with locks, or with Flush and a message.
//
// A buffer may lie in the window. If src overlaps the region or dst, it is read
// before any of them changes. dst must not overlap the region.
//
// Collective methods must not overlap. The others are safe for concurrent use.
type Window[T any] struct {
	_       [0]func()
	core    *core.Window
	c       *Comm // the window's own
	element datatype.Type
	local   []T

	lockFree *rma.LockFree
}

// A WindowOption changes how a window is made. There are none yet.
type WindowOption struct{ _ func() }

// NewWindow exposes local to the ranks of c until the window is closed. Lengths
// may differ between ranks, and may be zero.
//
// It is collective over c.
func NewWindow[T any](ctx context.Context, c *Comm, local []T, _ ...WindowOption) (*Window[T], error) {
	const op = "NewWindow"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	element, mistake := elementOf[T]()
	w, err := c.core().NewWindow(ctx, op, datatype.BytesOf(local), windowType[T](element), mistake)
	if w == nil {
		return nil, c.callError(op, err)
	}
	return newWindow(w, element, local), c.callError(op, err)
}

// NewSharedWindow allocates n zeroed elements for this rank in memory that all
// ranks of c share, so that [Window.Shared] gives each a plain slice of any
// other's part. The ranks must be on one node, as after [Comm.SplitNode]. The
// parts lie one after another in rank order.
//
// It is collective over c.
func NewSharedWindow[T any](ctx context.Context, c *Comm, n int, _ ...WindowOption) (*Window[T], error) {
	const op = "NewSharedWindow"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	element, mistake := elementOf[T]()
	size := int(element.Size)
	switch {
	case mistake != nil:
	case n < 0:
		mistake = invalid("n is %d; it must not be negative", n)
	case n > math.MaxInt/size:
		mistake = invalid("n is %d, which makes the window larger than an int can count", n)
	}
	w, err := c.core().NewSharedWindow(ctx, op, n*size, windowType[T](element), mistake)
	if w == nil {
		return nil, c.callError(op, err)
	}
	return newWindow(w, element, datatype.ElementsOf[T](w.Local())), c.callError(op, err)
}

// elementOf returns the type of a window's elements, or why a window cannot hold a T.
func elementOf[T any]() (datatype.Type, error) {
	element, err := datatype.TypeOf[T]()
	if err == nil && element.Size == 0 {
		err = invalid("the element type %v has no size", reflect.TypeFor[T]())
	}
	return element, err
}

func windowType[T any](element datatype.Type) core.WindowType {
	if kind := datatype.KindOf[T](); kind >= datatype.Int8 && kind <= datatype.Uint64 {
		return core.WindowType{Element: element} // comparing their bytes is quicker
	}
	return core.WindowType{Element: element, Equal: equal[T]}
}

// equal is CompareAndSwap's comparison. Unlike that of bytes, it ignores padding and follows IEEE 754.
func equal[T any](a, b []byte) bool {
	x, y := datatype.ElementsOf[T](a), datatype.ElementsOf[T](b)
	return len(x) == 1 && any(x[0]) == any(y[0])
}

func newWindow[T any](w *core.Window, element datatype.Type, local []T) *Window[T] {
	return &Window[T]{core: w, c: (*Comm)(w.Comm()), element: element, local: local, lockFree: w.LockFree()}
}

// length returns the number of elements in a rank's part.
func (w *Window[T]) length(rank int) int {
	var element T
	return w.core.Size(rank) / int(unsafe.Sizeof(element)) // a constant, unlike w.element.Size
}

// Local returns this rank's part of the window.
func (w *Window[T]) Local() []T {
	if w.core.Err() != nil {
		return nil
	}
	return w.local
}

// Shared returns any rank's part of a window made by [NewSharedWindow]. Like a
// mapped file, the slice must not be touched once the window is closed.
func (w *Window[T]) Shared(rank int) ([]T, error) {
	const op = "Window.Shared"
	if err := w.checkTarget(rank); err != nil {
		return nil, w.c.localError(op, err)
	}
	part, shared := w.core.Shared(rank)
	if !shared {
		return nil, w.c.localError(op, invalid("the window was not made by NewSharedWindow"))
	}
	return datatype.ElementsOf[T](part), nil
}

func (w *Window[T]) checkTarget(rank int) error {
	if rank < 0 || rank >= w.c.Size() {
		return invalid("rank is %d, but the window has ranks 0 to %d", rank, w.c.Size()-1)
	}
	return w.core.Err()
}

// Close does a last [Window.Fence] and ends access to this rank's part, even if
// it returns an error. It is collective.
func (w *Window[T]) Close(ctx context.Context) error {
	const op = "Window.Close"
	return w.c.callError(op, w.core.Close(ctx, op))
}
