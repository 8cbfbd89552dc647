package mpi

import (
	"cmp"
	"context"
	"math"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

var (
	replaceKernel = reduce.NewUser(func(dst, _, b []byte) { copy(dst, b) }, false)

	sumOfInt64, sumOfUint64 = Sum[int64]().kernel, Sum[uint64]().kernel
)

// Replace is the operator that keeps its right operand. It makes
// [Window.Accumulate] an atomic store, and [Window.FetchAndOp] a swap.
func Replace[T any]() Reducer[T] { return Reducer[T]{kernel: replaceKernel} }

// Put starts copying src to the region at of the given rank's part. Nothing
// happens if rank is [NoRank], here and in the other calls that take a Region.
func (w *Window[T]) Put(src Buffer, rank int, at Region) {
	const op = "Window.Put"
	if w.tryCopy(op, rma.Write, &src, rank, &at) {
		return
	}
	w.start(&rma.Transfer{Name: op, Target: rank, Action: rma.Write}, nil, &src, at, nil)
}

// Get starts copying the region at of the given rank's part to dst.
func (w *Window[T]) Get(dst Buffer, rank int, at Region) {
	const op = "Window.Get"
	if w.tryCopy(op, rma.Read, &dst, rank, &at) {
		return
	}
	w.start(&rma.Transfer{Name: op, Target: rank, Action: rma.Read}, &dst, nil, at, nil)
}

// Accumulate starts combining src into the region at of the given rank's part.
// The operator must be one of this package's, since it runs on the target.
func (w *Window[T]) Accumulate(src Buffer, rank int, at Region, op Op[T]) {
	call, err := combining("Window.Accumulate", kernelOf(op))
	w.start(call.transferTo(rank), nil, &src, at, err)
}

// GetAccumulate is [Window.Accumulate] that also stores in dst what each
// element was before.
func (w *Window[T]) GetAccumulate(dst, src Buffer, rank int, at Region, op Op[T]) {
	call, err := combining("Window.GetAccumulate", kernelOf(op))
	w.start(call.transferTo(rank), &dst, &src, at, err)
}

// FetchAndOp combines v into one element of the given rank's part, and returns
// what the element was before. If ctx ends while the answer is awaited, nobody
// can know whether it took effect, so the window is revoked. On a shared window
// there is no such doubt: a call that ends with ctx has had no effect.
func (w *Window[T]) FetchAndOp(ctx context.Context, v T, rank, index int, op Op[T]) (T, error) {
	kernel := kernelOf(op)
	if (kernel == sumOfInt64 || kernel == sumOfUint64) && uint(index) <= math.MaxInt/8 && ctx.Err() == nil {
		word := (*uint64)(unsafe.Pointer(&v))
		if previous, done := w.lockFree.Add(rank, 8*index, *word); done {
			*word = previous
			return v, nil
		}
	}
	call, err := combining("Window.FetchAndOp", kernel)
	return w.fetch(ctx, call, rank, index, err, v)
}

// CompareAndSwap stores new in one element of the given rank's part if the
// element == old. Either way it returns what the element was before.
func (w *Window[T]) CompareAndSwap(ctx context.Context, old, new T, rank, index int) (T, error) {
	return w.fetch(ctx, atomicCall{name: "Window.CompareAndSwap", action: rma.CompareAndSwap}, rank, index, nil, old, new)
}

// Load returns one element of the given rank's part. Unlike Get, it is safe
// while other ranks update that element atomically.
func (w *Window[T]) Load(ctx context.Context, rank, index int) (T, error) {
	return w.fetch(ctx, atomicCall{name: "Window.Load", action: rma.Read}, rank, index, nil)
}

// An atomicCall is what a call does to each element.
type atomicCall struct {
	name   string
	action rma.Action
	op     *reduce.Op
}

func (c atomicCall) transferTo(rank int) *rma.Transfer {
	return &rma.Transfer{Name: c.name, Target: rank, Action: c.action, Op: c.op, Atomic: true}
}

func combining(name string, kernel *reduce.Op) (atomicCall, error) {
	call := atomicCall{name: name, action: rma.Combine}
	switch {
	case kernel == nil:
		return call, invalid("op is nil")
	case kernel == replaceKernel:
		call.action = rma.Write
	case kernel.IsUser():
		return call, invalid("op is the program's own function, which cannot run on another rank; use Lock, Get and Put")
	default:
		call.op = kernel
	}
	return call, nil
}

// start begins a transfer that has a dst, a src or both.
func (w *Window[T]) start(t *rma.Transfer, dst, src *Buffer, at Region, err error) {
	if t.Target == NoRank && err == nil {
		return
	}
	if err == nil {
		err = w.prepare(t, dst, src, at)
	}
	if err != nil {
		w.core.Refuse(t.Name, err)
		return
	}
	w.core.Start(t)
}

func (w *Window[T]) prepare(t *rma.Transfer, dst, src *Buffer, at Region) error {
	count := 0
	if dst != nil {
		if err := w.checkBuffer("dst", new(dst.asDestination())); err != nil {
			return err
		}
		t.Fetch, t.Result = true, dst.data
		count = dst.data.Count()
	}
	if src != nil {
		if err := w.checkBuffer("src", src); err != nil {
			return err
		}
		t.Operand, count = src.data, src.data.Count()
		if at.repeats {
			return errRegionRepeats
		}
	}
	if dst != nil && src != nil && dst.data.Count() != src.data.Count() {
		return invalid("dst has %d elements, but src has %d", dst.data.Count(), src.data.Count())
	}
	return w.locate(t, at, count)
}

func (w *Window[T]) checkBuffer(name string, b *Buffer) error {
	if b.err == nil && b.data.Size() > 0 && b.data.Type != w.element {
		return mpierr.Errorf(mpierr.ErrType, "%s holds %v, but the window holds %v", name, b.data.Type, w.element)
	}
	return b.err
}

// locate sets t.Place to count elements of the target's part.
func (w *Window[T]) locate(t *rma.Transfer, at Region, count int) (err error) {
	if err := w.checkTarget(t.Target); err != nil {
		return err
	}
	size := int(w.element.Size)
	t.Unit = size
	if t.Atomic && size > rma.MaxAtomicSize {
		return invalid("the window's elements have %d bytes; atomic access takes at most %d", size, rma.MaxAtomicSize)
	}
	t.Place, err = at.place(count, size)
	if err != nil {
		return err
	}
	if end := t.Place.Extent() / size; end > w.length(t.Target) {
		return invalid("the region at reaches index %d, but rank %d exposes %d elements", end-1, t.Target, w.length(t.Target))
	}
	return nil
}

// fetch carries out a call on one element, and returns its previous value. The short way
// allocates nothing, and leaves all that is unusual, mistakes included, to a transfer.
func (w *Window[T]) fetch(ctx context.Context, call atomicCall, rank, index int, err error, operands ...T) (T, error) {
	var previous [1]T
	size := int(unsafe.Sizeof(previous))
	if err != nil || size > rma.MaxAtomicSize || uint(index) > uint(math.MaxInt/size) || ctx.Err() != nil {
		return w.fetchByTransfer(ctx, call, rank, index, err, operands)
	}
	var a rma.Access
	a.Set(call.name, call.action, call.op, rank, index*size)
	if w.lockFree.Update(&a, datatype.BytesOf(operands), datatype.BytesOf(previous[:])) {
		return previous[0], nil
	}
	if !w.holds(rank, index, 1) {
		return w.fetchByTransfer(ctx, call, rank, index, nil, operands)
	}
	tried, err := w.core.TryAtomic(ctx, &a, datatype.BytesOf(operands), datatype.BytesOf(previous[:]))
	switch {
	case !tried:
		return w.fetchByTransfer(ctx, call, rank, index, nil, operands)
	case err != nil:
		var zero T
		return zero, w.c.opError(call.name, rank, AnyTag, err)
	}
	return previous[0], nil
}

func (w *Window[T]) fetchByTransfer(ctx context.Context, call atomicCall, rank, index int, err error, operands []T) (T, error) {
	// One copy holds the operands and the result, so that the short way allocates nothing.
	values := make([]T, 1+len(operands))
	copy(values[1:], operands)
	t := call.transferTo(rank)
	t.Fetch = true
	t.Result = Slice(values[:1]).data
	t.Operand = Slice(values[1:]).data
	err = cmp.Or(err, w.checkTarget(rank))
	if err == nil && (index < 0 || index >= w.length(rank)) {
		err = invalid("index is %d, but rank %d exposes %d elements", index, rank, w.length(rank))
	}
	if err == nil {
		err = w.locate(t, At(index), 1)
	}
	if err == nil {
		err = w.core.Do(ctx, t)
	}
	if err != nil {
		var zero T
		return zero, w.c.opError(call.name, rank, AnyTag, err)
	}
	return values[0], nil
}

// holds reports whether a rank's part has count elements from index on.
func (w *Window[T]) holds(rank, index, count int) bool {
	return uint(rank) < uint(w.c.Size()) && index >= 0 && index <= w.length(rank)-count
}

// tryCopy is the short way for a slice and consecutive elements. It leaves all else, mistakes included, to start.
func (w *Window[T]) tryCopy(op string, action rma.Action, b *Buffer, rank int, at *Region) bool {
	var element T
	size := int(unsafe.Sizeof(element))
	plainBuffer := b.err == nil && !b.repeats && b.data.Layout == nil && b.data.Type == w.element
	plainRegion := at.err == nil && at.elements == nil
	if !plainBuffer || !plainRegion || at.origin > math.MaxInt/size {
		return false
	}
	if w.lockFree.Copy(action, rank, at.origin*size, b.data.Bytes) {
		return true
	}
	if !w.holds(rank, at.origin, len(b.data.Bytes)/size) {
		return false
	}
	var a rma.Access
	a.Set(op, action, nil, rank, at.origin*size)
	return w.core.TryCopy(&a, b.data.Bytes)
}
