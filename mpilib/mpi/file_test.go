package mpi_test

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func createFile(t *testing.T, c *mpi.Comm, name string, opts ...mpi.FileOption) *mpi.File {
	t.Helper()
	f, err := mpi.OpenFile(t.Context(), c, name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600, opts...)
	mustWork(t, err)
	return f
}

func TestFileMistakesNameTheArgument(t *testing.T) {
	name := filepath.Join(t.TempDir(), "data")
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, two := t.Context(), mpi.Slice([]int32{1, 2})
		open := func(name string, flag int, opts ...mpi.FileOption) error {
			return errorOf(mpi.OpenFile(ctx, c, name, flag, 0o600, opts...))
		}
		refused(t, open(name, os.O_RDONLY), fs.ErrNotExist, name)

		f := createFile(t, c, name)
		refused(t, f.Write(ctx, two, -1, mpi.At(0)), mpi.ErrInvalid, "offset is -1")
		refused(t, f.Write(ctx, two, math.MaxInt64, mpi.At(0)), mpi.ErrInvalid, "offset is")
		refused(t, f.Write(ctx, two, 0, mpi.At(math.MaxInt)), mpi.ErrInvalid, "region at reaches past")
		refused(t, f.Write(ctx, two, 0, mpi.Blocks([]int{0, 0}, nil)), mpi.ErrInvalid, "overlap")
		refused(t, f.WriteAll(ctx, two, 0, onRank(c, 2, mpi.Blocks([]int{1, 0}, nil), mpi.At(0))), mpi.ErrInvalid, "increasing order")
		refused(t, f.ReadAll(ctx, two, 0, onRank(c, 1, mpi.Blocks([]int{0}, nil), mpi.At(0))), mpi.ErrInvalid, "region at has 1")
		refused(t, f.Truncate(ctx, -1), mpi.ErrInvalid, "size is -1")
		refused(t, f.Truncate(ctx, int64(c.Rank())), mpi.ErrMismatch, "disagree on size")
		refused(t, onRank(c, 0, f.ReadAll, f.WriteAll)(ctx, two, 0, mpi.At(0)), mpi.ErrMismatch, "which collective call")
		mustWork(t, f.Truncate(ctx, 12))
		refused(t, f.Read(ctx, two, 0, mpi.At(2)), io.ErrUnexpectedEOF, "fewer than 16 bytes")
		refused(t, f.ReadAll(ctx, two, 0, mpi.At(c.Rank())), io.ErrUnexpectedEOF, "fewer than 16 bytes")
		refused(t, f.Close(ctx), mpi.ErrInvalid, "a write has failed: offset is -1")
		refused(t, f.Read(ctx, two, 0, mpi.At(0)), mpi.ErrClosed, name)
		refused(t, errorOf(f.Size()), mpi.ErrClosed, name)
		refused(t, f.Close(ctx), mpi.ErrClosed, name)

		refused(t, open(name, os.O_RDWR|os.O_CREATE|os.O_EXCL), fs.ErrExist, name)
		refused(t, open(name, os.O_RDWR|os.O_APPEND), mpi.ErrInvalid, "flag has O_APPEND")
		refused(t, open(name, os.O_RDWR, mpi.StripeSize(0)), mpi.ErrInvalid, "StripeSize is 0")
		refused(t, open(onRank(c, 1, name+"2", name), os.O_RDWR|os.O_TRUNC), mpi.ErrMismatch, "disagree on name")
		f, err := mpi.OpenFile(ctx, c, name, os.O_RDONLY, 0)
		mustWork(t, err)
		if size, err := f.Size(); size != 12 || err != nil {
			t.Errorf("after refused calls the size is %d, %v", size, err)
		}
		refused(t, f.WriteAll(ctx, two, 0, mpi.At(0)), mpi.ErrInvalid, "O_RDONLY")
		refused(t, f.Close(ctx), mpi.ErrInvalid, "a write has failed")
	}, mpitest.Nodes(2), expectMistakes)
}

func TestFullDiskFailsOnEveryRank(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, c *mpi.Comm) {
		ctx, data := t.Context(), mpi.Slice(make([]byte, 100))
		f, err := mpi.OpenFile(ctx, c, "/dev/full", os.O_WRONLY, 0)
		mustWork(t, err)
		refused(t, f.WriteAll(ctx, data, 0, mpi.At(100*c.Rank())), syscall.ENOSPC, "no space left")
		refused(t, f.Close(ctx), syscall.ENOSPC, "a write has failed")

		// Even if the one rank that wrote drops its error.
		f, err = mpi.OpenFile(ctx, c, "/dev/full", os.O_WRONLY, 0)
		mustWork(t, err)
		if c.Rank() == 3 {
			refused(t, f.Write(ctx, data, 0, mpi.At(0)), syscall.ENOSPC, "File.Write")
		}
		refused(t, f.Close(ctx), syscall.ENOSPC, onRank(c, 3, "a write has failed", "rank 3 reports"))
	}, mpitest.Nodes(2))
}

// One rank's context ends at each point of a session in turn, and it leaves.
// Whichever call that falls in, the others must not wait for it.
func TestCancellationBetweenStepsLeavesNobodyWaiting(t *testing.T) {
	name := filepath.Join(t.TempDir(), "data")
	session := func(ctx context.Context, c *mpi.Comm) error {
		f, err := mpi.OpenFile(ctx, c, name, os.O_RDWR|os.O_CREATE, 0o600, mpi.StripeSize(8))
		if err != nil {
			return err
		}
		return errors.Join(f.WriteAll(ctx, mpi.Slice([]int64{1, 2}), 0, mpi.At(2*c.Rank())), f.Close(ctx))
	}
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		for checks, failed := 1, true; failed; checks++ {
			ctx, cancel := context.WithCancel(t.Context())
			err := session(onRank[context.Context](c, 1, &fusedContext{ctx, cancel, checks}, ctx), c)
			cancel()
			if err != nil && !errors.Is(err, context.Canceled) && !errors.Is(err, mpi.ErrRevoked) {
				t.Errorf("after %d checks: %v", checks, err)
			}
			failed, err = mpi.AllreduceValue(t.Context(), c, err != nil, mpi.Any)
			mustWork(t, err)
		}
	})
}

// A fusedContext ends once it has been checked a number of times.
type fusedContext struct {
	context.Context
	cancel func()
	checks int
}

func (c *fusedContext) Err() error {
	c.checks--
	if c.checks == 0 {
		c.cancel()
	}
	return c.Context.Err()
}

// A round for every stripe of the hole would take minutes.
func TestCollectiveIOSkipsHoles(t *testing.T) {
	name := filepath.Join(t.TempDir(), "sparse")
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, offset := t.Context(), int64(c.Rank())<<33
		f := createFile(t, c, name, mpi.StripeSize(3))
		mustWork(t, f.WriteAll(ctx, mpi.Slice([]int64{offset + 1}), offset, mpi.At(0)))
		got := []int64{0}
		mustWork(t, f.ReadAll(ctx, mpi.Slice(got), 1<<33-offset, mpi.At(0)))
		if got[0] != 1<<33-offset+1 {
			t.Errorf("read %d", got[0])
		}
		mustWork(t, f.Close(ctx))
	}, mpitest.Nodes(2))
}
