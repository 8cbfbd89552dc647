package mpi

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

var replaceKernel = reduce.NewUser(func(acc, in []byte) { copy(acc, in) }, false)

// Replace is the operator that keeps its right operand. It makes
// [Window.Accumulate] an atomic store, and [Window.FetchAndOp] a swap.
func Replace[T any]() Reducer[T] { return Reducer[T]{kernel: replaceKernel} }

// Put starts copying src to the region at of the given rank's part. Nothing
// happens if rank is [NoRank], here and in the other calls that take a Region.
func (w *Window[T]) Put(src Buffer, rank int, at Region) {
	w.start(&rma.Transfer{Name: "Window.Put", Target: rank, Action: rma.Write}, nil, &src, at, nil)
}

// Get starts copying the region at of the given rank's part to dst.
func (w *Window[T]) Get(dst Buffer, rank int, at Region) {
	w.start(&rma.Transfer{Name: "Window.Get", Target: rank, Action: rma.Read}, &dst, nil, at, nil)
}

// Accumulate starts combining src into the region at of the given rank's part.
// The operator must be one of this package's, since it runs on the target.
func (w *Window[T]) Accumulate(src Buffer, rank int, at Region, op Op[T]) {
	t, err := combining("Window.Accumulate", rank, op)
	w.start(t, nil, &src, at, err)
}

// GetAccumulate is [Window.Accumulate] that also stores in dst what each
// element was before.
func (w *Window[T]) GetAccumulate(dst, src Buffer, rank int, at Region, op Op[T]) {
	t, err := combining("Window.GetAccumulate", rank, op)
	w.start(t, &dst, &src, at, err)
}

// FetchAndOp combines v into one element of the given rank's part, and returns
// what the element was before. If ctx ends while the answer is awaited, nobody
// can know whether it took effect, so the window is revoked.
func (w *Window[T]) FetchAndOp(ctx context.Context, v T, rank, index int, op Op[T]) (T, error) {
	t, err := combining("Window.FetchAndOp", rank, op)
	return w.fetch(ctx, t, index, err, v)
}

// CompareAndSwap stores new in one element of the given rank's part if the
// element == old. Either way it returns what the element was before.
func (w *Window[T]) CompareAndSwap(ctx context.Context, old, new T, rank, index int) (T, error) {
	return w.fetch(ctx, &rma.Transfer{Name: "Window.CompareAndSwap", Target: rank, Action: rma.CompareAndSwap, Atomic: true}, index, nil, old, new)
}

// Load returns one element of the given rank's part. Unlike Get, it is safe
// while other ranks update that element atomically.
func (w *Window[T]) Load(ctx context.Context, rank, index int) (T, error) {
	return w.fetch(ctx, &rma.Transfer{Name: "Window.Load", Target: rank, Action: rma.Read, Atomic: true}, index, nil)
}

func combining[T any](name string, rank int, op Op[T]) (*rma.Transfer, error) {
	t := &rma.Transfer{Name: name, Target: rank, Action: rma.Combine, Atomic: true}
	switch kernel := kernelOf(op); {
	case kernel == nil:
		return t, invalid("op is nil")
	case kernel == replaceKernel:
		t.Action = rma.Write
	case kernel.IsUser():
		return t, invalid("op is the program's own function, which cannot run on another rank; use Lock, Get and Put")
	default:
		t.Op = kernel.ID()
	}
	return t, nil
}

// builtinFor returns the target's side of what combining sends.
func builtinFor[T any](id reduce.ID, kind reflect.Kind) *reduce.Op {
	if (id == reduce.MinLoc || id == reduce.MaxLoc) && kind == reflect.Struct {
		kind = reflect.TypeFor[T]().Field(0).Type.Kind()
	}
	return reduce.Builtin(id, kind)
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
		w.c.e.Lock()
		w.access.Refuse(fmt.Errorf("%s: %w", t.Name, err))
		w.c.e.Unlock()
		return
	}
	if w.prof != nil {
		defer w.prof.Begin(t.Name, t.Place.Size()).End()
	}
	w.c.e.Lock()
	defer w.c.e.Unlock()
	w.access.Start(t)
}

func (w *Window[T]) prepare(t *rma.Transfer, dst, src *Buffer, at Region) error {
	count := 0
	if dst != nil {
		if err := w.checkBuffer("dst", dst); err != nil {
			return err
		}
		t.Fetch, t.Result, count = true, dst.data, dst.count()
	}
	if src != nil {
		if err := w.checkBuffer("src", src); err != nil {
			return err
		}
		t.Operand, count = src.data, src.count()
		if at.repeats {
			return invalid("the region at has blocks that overlap, so it cannot be written")
		}
	}
	if dst != nil && src != nil && dst.count() != src.count() {
		return invalid("dst has %d elements, but src has %d", dst.count(), src.count())
	}
	return w.locate(t, at, count)
}

func (w *Window[T]) checkBuffer(name string, b *Buffer) error {
	if b.err == nil && b.data.Size() > 0 && b.data.Type != w.element {
		return engine.Errorf(engine.ErrType, "%s holds %v, but the window holds %v", name, b.data.Type, w.element)
	}
	return b.err
}

// locate sets t.Place to count elements of the target's part.
func (w *Window[T]) locate(t *rma.Transfer, at Region, count int) (err error) {
	if err := w.checkTarget(t.Target); err != nil {
		return err
	}
	size := int(w.element.Size)
	if t.Atomic && size > rma.MaxAtomicSize {
		return invalid("the window's elements have %d bytes; atomic access takes at most %d", size, rma.MaxAtomicSize)
	}
	if t.Place, err = at.place(count, size); err != nil {
		return err
	}
	if end := t.Place.Extent() / size; end > w.lengths[t.Target] {
		return invalid("the region at reaches index %d, but rank %d exposes %d elements", end-1, t.Target, w.lengths[t.Target])
	}
	return nil
}

// fetch carries out a transfer of one element, and returns its previous value.
func (w *Window[T]) fetch(ctx context.Context, t *rma.Transfer, index int, err error, operands ...T) (T, error) {
	if w.prof != nil {
		defer w.prof.Begin(t.Name, int(w.element.Size)).End()
	}
	previous := make([]T, 1)
	t.Fetch, t.Result, t.Operand = true, Slice(previous).data, Slice(operands).data
	if err = cmp.Or(err, ctx.Err(), w.checkTarget(t.Target)); err == nil && (index < 0 || index >= w.lengths[t.Target]) {
		err = invalid("index is %d, but rank %d exposes %d elements", index, t.Target, w.lengths[t.Target])
	}
	if err == nil {
		err = w.locate(t, At(index), 1)
	}
	if err == nil {
		w.c.e.Lock()
		err = w.access.Do(ctx, t)
		w.c.e.Unlock()
	}
	if err != nil {
		var zero T
		return zero, w.c.opError(t.Name, t.Target, AnyTag, err)
	}
	return previous[0], nil
}
