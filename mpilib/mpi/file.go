package mpi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

// A File is one file that all ranks of a communicator have open, on a file
// system that they share.
//
// There is no file pointer. Each read or write takes a byte offset, such as the
// size of a header, and a [Region] of the array that begins there, counted in
// elements of the buffer's type. The file holds elements as memory does.
//
// What one rank writes is visible to another after [File.Sync], where the file
// system keeps its nodes coherent. On NFS, close the file and open it again.
// No failure stays with one rank: collective methods fail on all of them, and
// after a write has failed for any reason, so do Sync and Close.
//
// Collective methods must not overlap. The others are safe for concurrent use,
// so a goroutine is all that it takes to do I/O in the background.
type File core.File

func (f *File) core() *core.File { return (*core.File)(f) }

func (f *File) callError(op string, err error) error {
	return (*Comm)(f.core().Comm()).callError(op, err)
}

// A FileOption changes how a file is accessed. Every rank must give the same ones.
type FileOption struct{ apply func(*fileConfig) }

type fileConfig struct{ stripe int }

// StripeSize sets the size and alignment, in bytes, of the pieces in which
// collective calls read and write. A multiple of a parallel file system's
// stripe size keeps nodes out of each other's way. The default is 4 MiB, and
// the limit 1 GiB.
func StripeSize(bytes int) FileOption { return FileOption{func(c *fileConfig) { c.stripe = bytes }} }

// OpenFile opens the named file on every rank of c, as [os.OpenFile] does. Only
// rank 0 creates or truncates it. Flag may not include [os.O_APPEND].
//
// It is collective over c.
func OpenFile(ctx context.Context, c *Comm, name string, flag int, perm fs.FileMode, opts ...FileOption) (*File, error) {
	const op = "OpenFile"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	config := fileConfig{stripe: core.DefaultStripe}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(&config)
		}
	}
	var mistake error
	switch {
	case flag&os.O_APPEND != 0:
		mistake = invalid("flag has O_APPEND, but every write names its place; start from Size instead")
	case config.stripe < 1 || config.stripe > core.MaxStripe:
		mistake = invalid("StripeSize is %d; it must be from 1 to %d", config.stripe, core.MaxStripe)
	}
	f, err := c.core().OpenFile(ctx, op, name, flag, perm, config.stripe, mistake)
	return (*File)(f), c.callError(op, err)
}

// Write stores src in the region at of the array that begins at offset. It
// involves no other rank, and makes a system call for each run of consecutive
// elements in the file: where those are short, [File.WriteAll] is faster.
func (f *File) Write(ctx context.Context, src Buffer, offset int64, at Region) error {
	return f.independent(ctx, "File.Write", src, offset, at, true)
}

// Read fills dst from the region at of the array that begins at offset. It
// involves no other rank. If the file ends too soon, the error is
// [io.ErrUnexpectedEOF], and holds a [*ShortReadError] with the count.
func (f *File) Read(ctx context.Context, dst Buffer, offset int64, at Region) error {
	return f.independent(ctx, "File.Read", dst.asDestination(), offset, at, false)
}

// ReadAt reads bytes as [io.ReaderAt] does, so it gives [io.EOF] at the end of the file.
// It involves no other rank. A wrong offset does not end the job, since a decoder may
// have taken it from a damaged file.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	const op = "File.ReadAt"
	a, mistake := fileAccessOf(Slice(p), offset, At(0), false)
	n, err := f.core().Access(context.Background(), op, a, mistake)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return n, io.EOF
	}
	return n, (*Comm)(f.core().Comm()).localError(op, err)
}

// WriteAll is [File.Write] by all ranks at once, each with arguments of its own.
// They pass their elements to one rank on each node, which writes large aligned
// pieces and leaves any gaps untouched. The blocks of at must be in increasing
// order. A rank with nothing to write passes the zero Buffer and Region.
//
// It is collective, and fails on every rank if it fails on any.
func (f *File) WriteAll(ctx context.Context, src Buffer, offset int64, at Region) error {
	return f.collective(ctx, "File.WriteAll", src, offset, at, true)
}

// ReadAll is [File.Read] by all ranks at once, as [File.WriteAll] is to Write.
// The regions of different ranks may overlap. If the file ends too soon for any
// rank, every rank gets a [*ShortReadError] with a count of its own.
func (f *File) ReadAll(ctx context.Context, dst Buffer, offset int64, at Region) error {
	return f.collective(ctx, "File.ReadAll", dst.asDestination(), offset, at, false)
}

func (f *File) independent(ctx context.Context, op string, b Buffer, offset int64, at Region, write bool) error {
	a, mistake := fileAccessOf(b, offset, at, write)
	moved, err := f.core().Access(ctx, op, a, mistake)
	return f.callError(op, withCount(err, b, moved))
}

func (f *File) collective(ctx context.Context, op string, b Buffer, offset int64, at Region, write bool) error {
	a, mistake := fileAccessOf(b, offset, at, write)
	if mistake == nil && at.unordered {
		mistake = invalid("the region at must have its blocks in increasing order, without overlap")
	}
	moved, err := f.core().AccessAll(ctx, op, a, mistake)
	return f.callError(op, withCount(err, b, moved))
}

// A ShortReadError says that a file ended before a read did. Find it with
// [errors.AsType]. It matches [io.ErrUnexpectedEOF].
type ShortReadError struct {
	Count int // the elements at the start of the buffer that were read; the rest may have changed
	cause error
}

// Error says how long the file would have had to be.
func (e *ShortReadError) Error() string { return e.Unwrap().Error() }

// Unwrap returns an error that matches [io.ErrUnexpectedEOF].
func (e *ShortReadError) Unwrap() error { return cmp.Or(e.cause, io.ErrUnexpectedEOF) }

// withCount makes a ShortReadError of err if the file ended after moved bytes of b.
func withCount(err error, b Buffer, moved int) error {
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	return &ShortReadError{Count: moved / int(max(b.data.Type.Size, 1)), cause: err}
}

func fileAccessOf(b Buffer, offset int64, at Region, write bool) (core.FileAccess, error) {
	if b.err != nil {
		return core.FileAccess{Write: write}, b.err
	}
	place, err := at.place(b.data.Count(), int(b.data.Type.Size))
	switch {
	case err != nil:
	case offset < 0 || offset > core.MaxFileOffset-int64(place.Extent()):
		err = invalid("offset is %d; it must not be negative, nor put the region past the largest file", offset)
	case write && at.repeats:
		err = errRegionRepeats
	}
	return core.FileAccess{Buffer: b.data, Offset: offset, Place: place, Write: write}, err
}

// Size returns the length of the file in bytes. It involves no other rank.
func (f *File) Size() (int64, error) {
	size, err := f.core().Size()
	return size, f.callError("File.Size", err)
}

// Truncate sets the length of the file. It is collective.
func (f *File) Truncate(ctx context.Context, size int64) error {
	const op = "File.Truncate"
	var mistake error
	if size < 0 {
		mistake = invalid("size is %d; it must not be negative", size)
	}
	return f.callError(op, f.core().Truncate(ctx, op, size, mistake))
}

// Sync returns once all that any rank has written is on stable storage. If any
// write has failed since the file was opened, it fails on every rank.
//
// It is collective.
func (f *File) Sync(ctx context.Context) error {
	const op = "File.Sync"
	return f.callError(op, f.core().Sync(ctx, op))
}

// Close closes the file, even if it returns an error. If any write has failed
// since the file was opened, it fails on every rank. Like [os.File.Close], it
// does not wait for stable storage.
//
// It is collective.
func (f *File) Close(ctx context.Context) error {
	const op = "File.Close"
	return f.callError(op, f.core().Close(ctx, op))
}
