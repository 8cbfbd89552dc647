package mpi_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestFileIsAReaderAt(t *testing.T) {
	name, text := filepath.Join(t.TempDir(), "text"), []byte("read by every rank")
	mustWork(t, os.WriteFile(name, text, 0o600))
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		f, err := mpi.OpenFile(t.Context(), c, name, os.O_RDONLY, 0)
		mustWork(t, err)
		mustWork(t, iotest.TestReader(io.NewSectionReader(f, 0, int64(len(text))), text))
		p := make([]byte, 10)
		for offset, want := range map[int64]string{14: "rank", 18: "", 99: ""} {
			if n, err := f.ReadAt(p, offset); string(p[:n]) != want || err != io.EOF { //nolint:errorlint // readers compare so
				t.Errorf("at %d: got %q, %v; want %q, EOF", offset, p[:n], err, want)
			}
		}
		refused(t, errorOf(f.ReadAt(p, -1)), mpi.ErrInvalid, "offset is -1") // and the job goes on
		mustWork(t, f.Close(t.Context()))
		refused(t, errorOf(f.ReadAt(p, 0)), mpi.ErrClosed, name)
	})
}

func TestAShortReadGivesItsCount(t *testing.T) {
	name := filepath.Join(t.TempDir(), "numbers")
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		f := createFile(t, c, name, mpi.StripeSize(8))
		mustWork(t, f.WriteAll(ctx, mpi.Slice(onRank(c, 0, []int32{10, 11, 12, 13, 14, 15, 16}, nil)), 0, mpi.At(0)))
		mustWork(t, f.Truncate(ctx, 6*4+2)) // in the middle of an element
		got := make([]int32, 4)
		expect := func(err error, want ...int32) {
			t.Helper()
			short, ok := errors.AsType[*mpi.ShortReadError](err)
			if !ok || !errors.Is(err, io.ErrUnexpectedEOF) || !slices.Equal(got[:short.Count], want) {
				t.Errorf("got %v and %v (%#v), want %v", got, err, short, want)
			}
			if last := got[3]; len(want) < 3 && last != 0 {
				t.Errorf("got %d from beyond the end of the file", last)
			}
			clear(got)
		}
		expect(f.Read(ctx, mpi.Slice(got), 4, mpi.At(2)), 13, 14, 15)
		expect(f.Read(ctx, mpi.Slice(got), 0, mpi.Blocks([]int{0, 4, 8, 12}, nil)), 10, 14)
		expect(f.Read(ctx, mpi.Slice(got), 0, mpi.At(9)))
		shares := [][]int32{{10, 11, 12, 13}, {14, 15}, {}}
		expect(f.ReadAll(ctx, mpi.Slice(got), 0, mpi.At(4*c.Rank())), shares[c.Rank()]...)
		mustWork(t, f.Close(ctx))
	}, mpitest.Nodes(2))
}
