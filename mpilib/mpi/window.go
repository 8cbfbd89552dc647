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
// failures; until then its buffers belong to the library.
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
	const op = "NewWindow"
	w, err := startWindow[T](ctx, c, op, len(local))
	if err != nil {
		return nil, err
	}
	w.local = local
	return w.expose(ctx, op, nil)
}

// NewSharedWindow allocates n zeroed elements for this rank in memory that all
// ranks of c share, so that [Window.Shared] gives each a plain slice of any
// other's part. The ranks must be on one node, as after [Comm.SplitNode]. The
// parts lie one after another in rank order.
//
// It is collective over c.
func NewSharedWindow[T any](ctx context.Context, c *Comm, n int, _ ...WindowOption) (*Window[T], error) {
	const op = "NewSharedWindow"
	w, err := startWindow[T](ctx, c, op, n)
	if err != nil {
		return nil, err
	}
	return w.expose(ctx, op, w.mapSegment(ctx, op))
}

func startWindow[T any](ctx context.Context, c *Comm, op string, n int) (*Window[T], error) {
	if c == nil {
		return nil, looseError(op, errNilComm)
	}
	element, err := engine.TypeOf[T]()
	switch {
	case err != nil:
	case element.Size == 0:
		err = invalid("the element type %v has no size", reflect.TypeFor[T]())
	case n < 0:
		err = invalid("n is %d; it must not be negative", n)
	}
	if err := c.concur(ctx, op, err, fact{"the element type", uint64(element.Code)<<32 | uint64(element.Size)}); err != nil {
		return nil, err
	}
	w := &Window[T]{prof: c.prof, element: element, lengths: make([]int, c.Size())}
	if err := Allgather(ctx, c, w.lengths, []int{n}); err != nil {
		return nil, relabel(op, err)
	}
	if w.c, err = c.private(ctx); err != nil {
		return nil, relabel(op, err)
	}
	return w, nil
}

// private returns a duplicate for the library's own traffic, which a profile
// counts under the call that caused it.
func (c *Comm) private(ctx context.Context) (*Comm, error) {
	dup, err := c.Dup(ctx)
	if err == nil {
		dup.prof = nil
	}
	return dup, err
}

// mapSegment has rank 0 make the memory, and the others open it. All ranks
// reach the broadcast, whatever goes wrong.
func (w *Window[T]) mapSegment(ctx context.Context, op string) (err error) {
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

// expose returns once every rank is ready to be accessed.
func (w *Window[T]) expose(ctx context.Context, op string, err error) (*Window[T], error) {
	kind := reflect.TypeFor[T]().Kind()
	memory := rma.Memory{
		Bytes:    engine.BytesOf(w.local),
		Element:  w.element,
		Operator: func(id reduce.ID) *reduce.Op { return builtinFor[T](id, kind) },
		Equal:    func(a, b []byte) bool { return any(elementsOf[T](a)[0]) == any(elementsOf[T](b)[0]) },
	}
	w.c.e.Lock()
	w.access = w.c.s.windows.Attach(w.c.c, memory, w.mapped)
	w.c.e.Unlock()
	if err := w.c.concur(ctx, op, err); err != nil {
		return nil, cmp.Or(err, w.release(ctx))
	}
	return w, nil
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
	return cmp.Or(err, relabel(op, w.release(ctx)))
}

func (w *Window[T]) release(ctx context.Context) error {
	w.closed.Store(true)
	w.c.e.Lock()
	w.access.Detach(w.checkOpen())
	w.c.e.Unlock()
	err := w.c.Close(context.WithoutCancel(ctx))
	if w.segment != nil {
		err = cmp.Or(err, w.segment.Close())
	}
	return err
}
