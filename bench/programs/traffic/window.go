package main

import (
	"context"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// An access is rank 0's use of rank 1's part of a window. Rank 1 waits in a barrier meanwhile.
type access struct {
	*traffic
	window  *mpi.Window[int64]
	local   []int64 // what rank 0 puts or gets
	part    []int64 // this rank's part, before the window opens and after it closes
	count   int64   // of the iterations so far
	skipped bool    // an atomic call returned something other than count
}

func wordsOf(data []byte) []int64 {
	return unsafe.Slice((*int64)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/8)
}

// operation repeats step on a window over the program's own memory, or on a shared one.
func (a *access) operation(shared bool, step func(context.Context) error, check func() bool) operation {
	return operation{
		open: func(ctx context.Context) (err error) {
			if shared {
				a.window, err = mpi.NewSharedWindow[int64](ctx, a.comm, len(a.part))
			} else {
				a.window, err = mpi.NewWindow(ctx, a.comm, a.part)
			}
			if err != nil {
				return err
			}
			copy(a.window.Local(), a.part)
			return a.window.Fence(ctx)
		},
		run: func(ctx context.Context, n int) (err error) {
			for i := 0; i < n && err == nil; i++ {
				if a.rank == 0 {
					err = step(ctx)
				}
				a.count++
			}
			return err
		},
		close: func(ctx context.Context) error {
			copy(a.part, a.window.Local())
			return a.window.Close(ctx)
		},
		check: func(int) bool { return check() },
	}
}

// newAccess fills the local buffer and the part with different patterns, and returns their bytes too.
func (t *traffic) newAccess(bytes int) (a *access, local, part []byte) {
	local, part = t.ownBlock(bytes), t.in.take(bytes)
	fill(part, t.seed(t.rank, 1))
	return &access{traffic: t, local: wordsOf(local), part: wordsOf(part)}, local, part
}

func (t *traffic) put(bytes int, shared bool) operation {
	a, _, part := t.newAccess(bytes)
	step := func(ctx context.Context) error {
		a.window.Put(mpi.Slice(a.local), 1, mpi.At(0))
		return a.window.Flush(ctx)
	}
	return a.operation(shared, step, func() bool { return t.rank != 1 || filled(part, t.seed(0, 0)) })
}

func (t *traffic) get(bytes int, shared bool) operation {
	a, local, _ := t.newAccess(bytes)
	step := func(ctx context.Context) error {
		a.window.Get(mpi.Slice(a.local), 1, mpi.At(0))
		return a.window.Flush(ctx)
	}
	return a.operation(shared, step, func() bool { return t.rank != 0 || filled(local, t.seed(1, 1)) })
}

// counter has rank 0 count in rank 1's first word with increment, which returns the value before.
func (t *traffic) counter(shared bool, increment func(*access, context.Context) (int64, error)) operation {
	a, _, _ := t.newAccess(8)
	a.part[0] = 0
	step := func(ctx context.Context) error {
		before, err := increment(a, ctx)
		a.skipped = a.skipped || before != a.count
		return err
	}
	return a.operation(shared, step, func() bool { return !a.skipped && (t.rank != 1 || a.part[0] == a.count) })
}

func (a *access) fetchAdd(ctx context.Context) (int64, error) {
	return a.window.FetchAndOp(ctx, 1, 1, 0, mpi.Sum)
}

func (a *access) compareSwap(ctx context.Context) (int64, error) {
	return a.window.CompareAndSwap(ctx, a.count, a.count+1, 1, 0)
}
