package mpi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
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
// Collective methods must not overlap. The others are safe for concurrent use.
type Window[T any] struct {
	c       *Comm // private, so that the window has a service lane to itself
	prof    *profile.Recorder
	access  *rma.Window
	element engine.Type
	lengths []int
	local   []T

	segment *engine.Segment // nil unless shared
	mapped  [][]byte
	closed  atomic.Bool
}

// A WindowOption changes how a window is made. There are none yet.
type WindowOption struct{ _ func() }

// NewWindow exposes local to the ranks of c until the window is closed. Lengths
// may differ between ranks, and may be zero.
//
// It is collective over c.
func NewWindow[T any](ctx context.Context, c *Comm, local []T, _ ...WindowOption) (*Window[T], error) {
	return newWindow(ctx, c, "NewWindow", len(local), func(w *Window[T]) error {
		w.local = local
		return nil
	})
}

// NewSharedWindow allocates n zeroed elements for this rank in memory that all
// ranks of c share, so that [Window.Shared] gives each a plain slice of any
// other's part. The ranks must be on one node, as after [Comm.SplitNode]. The
// parts lie one after another in rank order.
//
// It is collective over c.
func NewSharedWindow[T any](ctx context.Context, c *Comm, n int, _ ...WindowOption) (*Window[T], error) {
	return newWindow(ctx, c, "NewSharedWindow", n, func(w *Window[T]) error { return w.mapSegment(ctx) })
}

// newWindow returns once every rank is ready to be accessed. provide sets w.local.
func newWindow[T any](ctx context.Context, c *Comm, op string, n int, provide func(*Window[T]) error) (*Window[T], error) {
	element, mistake := engine.TypeOf[T]()
	switch {
	case mistake != nil:
	case element.Size == 0:
		mistake = invalid("the element type %v has no size", reflect.TypeFor[T]())
	case n < 0:
		mistake = invalid("n is %d; it must not be negative", n)
	}
	w := &Window[T]{element: element}
	err := c.onDup(ctx, op, nil, func(dup *Comm) error {
		w.c, w.prof, w.lengths = dup, c.prof, make([]int, c.Size())
		if err := dup.concur(ctx, op, mistake, fact{"the element type", uint64(element.Code)<<32 | uint64(element.Size)}); err != nil {
			return err
		}
		if err := Allgather(ctx, dup, w.lengths, []int{n}); err != nil {
			return err
		}
		err := provide(w)
		w.attach()
		if err = dup.concur(ctx, op, err); err != nil {
			return cmp.Or(err, w.detach())
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

// mapSegment has rank 0 make the memory, and the others open it. All ranks
// reach the broadcast, whatever goes wrong.
func (w *Window[T]) mapSegment(ctx context.Context) (err error) {
	c, size, total := w.c, int(w.element.Size), 0
	for rank, n := range w.lengths {
		if n > (math.MaxInt-total)/size {
			return invalid("n is %d on rank %d, which makes the window larger than an int can count", n, rank)
		}
		total += n * size
	}
	var offer [1]struct {
		made   bool
		ticket uint64
	}
	if c.Rank() == 0 {
		if w.segment, err = c.e.NewSegment(max(total, 1)); err == nil {
			offer[0].made, offer[0].ticket = true, w.segment.Ticket
		}
	}
	if err := cmp.Or(err, Bcast(ctx, c, offer[:], 0)); err != nil || !offer[0].made {
		return err
	}
	if c.Rank() != 0 {
		if !c.onThisNode(0) {
			return invalid("c has ranks 0 and %d on different nodes; make the window on the result of SplitNode", c.Rank())
		}
		if w.segment, err = c.e.OpenSegment(ctx, c.c.Peer(0), offer[0].ticket); err != nil {
			return fmt.Errorf("cannot share memory with rank 0: %w", err)
		}
	}
	rest := w.segment.Bytes
	for _, n := range w.lengths {
		w.mapped, rest = append(w.mapped, rest[:n*size]), rest[n*size:]
	}
	w.local = elementsOf[T](w.mapped[c.Rank()])
	return nil
}

func (c *Comm) onThisNode(rank int) bool {
	c.e.Lock()
	defer c.e.Unlock()
	return rank == c.Rank() || c.e.Local(c.c.Peer(rank))
}

func (w *Window[T]) attach() {
	kind := reflect.TypeFor[T]().Kind()
	memory := rma.Memory{
		Bytes:    engine.BytesOf(w.local),
		Element:  w.element,
		Operator: func(id reduce.ID) *reduce.Op { return builtinFor[T](id, kind) },
		Equal:    func(a, b []byte) bool { return any(elementsOf[T](a)[0]) == any(elementsOf[T](b)[0]) },
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access = w.c.s.windows.Attach(w.c.c, memory, w.mapped)
}

func (w *Window[T]) detach() error {
	w.closed.Store(true)
	w.c.e.Lock()
	w.access.Detach(w.checkOpen())
	w.c.e.Unlock()
	if w.segment == nil {
		return nil
	}
	return w.segment.Close()
}

func elementsOf[T any](b []byte) []T {
	var zero T
	n := len(b) / int(unsafe.Sizeof(zero))
	if n == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

// Local returns this rank's part of the window.
func (w *Window[T]) Local() []T {
	if w.closed.Load() {
		return nil
	}
	return w.local
}

// Shared returns any rank's part of a window made by [NewSharedWindow]. Like a
// mapped file, the slice must not be touched once the window is closed.
func (w *Window[T]) Shared(rank int) ([]T, error) {
	err := w.checkTarget(rank)
	if err == nil && w.segment == nil {
		err = invalid("the window was not made by NewSharedWindow")
	}
	if err != nil {
		return nil, w.c.opError("Window.Shared", NoRank, AnyTag, err)
	}
	return elementsOf[T](w.mapped[rank]), nil
}

func (w *Window[T]) checkOpen() error {
	if w.closed.Load() {
		return engine.Errorf(engine.ErrClosed, "the window is closed")
	}
	return nil
}

func (w *Window[T]) checkTarget(rank int) error {
	if rank < 0 || rank >= len(w.lengths) {
		return invalid("rank is %d, but the window has ranks 0 to %d", rank, len(w.lengths)-1)
	}
	return w.checkOpen()
}

// Close does a last [Window.Fence] and ends access to this rank's part, even if
// it returns an error. It is collective.
func (w *Window[T]) Close(ctx context.Context) error {
	const op = "Window.Close"
	if w.closed.Swap(true) {
		return w.c.opError(op, NoRank, AnyTag, w.checkOpen())
	}
	var mistake error
	w.c.e.Lock()
	if rank, held := w.access.ReleaseAll(); held {
		mistake = invalid("the lock of rank %d is still held", rank)
	}
	w.c.e.Unlock()
	err := w.fence(ctx, op, mistake)
	if err != nil && len(w.c.Failed()) > 0 {
		w.c.Revoke() // the fence did not wait for the others, whose access would go unanswered
	}
	return cmp.Or(err, w.c.opError(op, NoRank, AnyTag, w.detach()), relabel(op, w.c.Close(ctx)))
}
