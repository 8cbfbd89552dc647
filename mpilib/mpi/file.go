package mpi

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/layout"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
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
// after a failed [File.Write], so do Sync and Close.
//
// Collective methods must not overlap. The others are safe for concurrent use,
// so a goroutine is all that it takes to do I/O in the background.
type File struct {
	c           *Comm // private
	prof        *profile.Recorder
	file        *os.File
	readable    bool
	writable    bool
	stripe      int
	aggregators []int // the ranks that do the I/O of collective calls

	mu     sync.Mutex
	lost   error // the first failed write
	closed bool
}

// A FileOption changes how a file is accessed. Every rank must give the same ones.
type FileOption struct{ apply func(*File) }

// StripeSize sets the size and alignment, in bytes, of the pieces in which
// collective calls read and write. A multiple of a parallel file system's
// stripe size keeps nodes out of each other's way. The default is 4 MiB, and
// the limit 1 GiB.
func StripeSize(bytes int) FileOption { return FileOption{func(f *File) { f.stripe = bytes }} }

const (
	defaultStripe = 4 << 20
	maxStripe     = 1 << 30
	// maxFileOffset leaves room for a round of stripes beyond it.
	maxFileOffset = math.MaxInt64 / 2
	// stagingSize bounds the copy through which a layout is read or written.
	stagingSize = 1 << 20
)

// OpenFile opens the named file on every rank of c, as [os.OpenFile] does. Only
// rank 0 creates or truncates it. Flag may not include [os.O_APPEND].
//
// It is collective over c.
func OpenFile(ctx context.Context, c *Comm, name string, flag int, perm fs.FileMode, opts ...FileOption) (*File, error) {
	const op = "OpenFile"
	access := flag & (os.O_RDONLY | os.O_WRONLY | os.O_RDWR)
	f := &File{stripe: defaultStripe, readable: access != os.O_WRONLY, writable: access != os.O_RDONLY}
	for _, opt := range opts {
		if opt.apply != nil {
			opt.apply(f)
		}
	}
	err := c.onDup(ctx, op, nil, func(dup *Comm) error {
		f.c, f.prof = dup, c.prof
		return f.open(ctx, op, name, flag, perm)
	})
	if err != nil {
		_ = f.file.Close() // if it was opened; nothing has been written
		return nil, err
	}
	return f, nil
}

func (f *File) open(ctx context.Context, op, name string, flag int, perm fs.FileMode) (err error) {
	c := f.c
	switch {
	case flag&os.O_APPEND != 0:
		err = invalid("flag has O_APPEND, but every write names its place; start from Size instead")
	case f.stripe < 1 || f.stripe > maxStripe:
		err = invalid("StripeSize is %d; it must be from 1 to %d", f.stripe, maxStripe)
	}
	// Agree first, so that a mistaken call truncates nothing.
	if err := c.concur(ctx, op, err, fact{"name", digest([]byte(name))}, fact{"flag", uint64(flag)}, fact{"StripeSize", uint64(f.stripe)}); err != nil {
		return err
	}
	if c.Rank() == 0 {
		f.file, err = os.OpenFile(name, flag, perm)
	}
	if err := c.concur(ctx, op, err); err != nil {
		return err
	}
	if c.Rank() != 0 {
		if f.file, err = os.OpenFile(name, flag&^(os.O_CREATE|os.O_EXCL|os.O_TRUNC), 0); os.IsNotExist(err) {
			err = fmt.Errorf("%w, though rank 0 has it open; use a file system that all nodes share", err)
		}
	}
	if err := c.concur(ctx, op, err); err != nil {
		return err
	}

	first := 0
	for !c.onThisNode(first) {
		first++
	}
	var mine []int
	if first == c.Rank() {
		mine = []int{first}
	}
	f.aggregators, err = AppendAllgather(ctx, c, nil, mine)
	return err
}

// A fileAccess pairs the bytes of a buffer with their places in the file.
type fileAccess struct {
	data   engine.Data
	offset int64
	place  *layout.Layout
	write  bool
}

func (f *File) prepare(b Buffer, offset int64, at Region, write bool) (fileAccess, error) {
	if err := cmp.Or(f.checkOpen(), b.err); err != nil {
		return fileAccess{}, err
	}
	place, err := at.place(b.count(), int(b.data.Type.Size))
	switch {
	case err != nil:
	case offset < 0 || offset > maxFileOffset-int64(place.Extent()):
		err = invalid("offset is %d; it must not be negative, nor put the region past the largest file", offset)
	case write && at.repeats:
		err = invalid("the region at has blocks that overlap, so it cannot be written")
	case write && !f.writable:
		err = invalid("%s was opened with flag O_RDONLY", f.file.Name())
	case !write && !f.readable:
		err = invalid("%s was opened with flag O_WRONLY", f.file.Name())
	}
	return fileAccess{b.data, offset, place, write}, err
}

// Write stores src in the region at of the array that begins at offset. It
// involves no other rank, and makes a system call for each run of consecutive
// elements in the file: where those are short, [File.WriteAll] is faster.
func (f *File) Write(ctx context.Context, src Buffer, offset int64, at Region) error {
	return f.independent(ctx, "File.Write", src, offset, at, true)
}

// Read fills dst from the region at of the array that begins at offset. It
// involves no other rank. If the file ends too soon, the error is
// [io.ErrUnexpectedEOF].
func (f *File) Read(ctx context.Context, dst Buffer, offset int64, at Region) error {
	return f.independent(ctx, "File.Read", dst, offset, at, false)
}

func (f *File) independent(ctx context.Context, op string, b Buffer, offset int64, at Region, write bool) error {
	if f.prof != nil {
		defer f.prof.Begin(op, b.data.Size()).End()
	}
	a, err := f.prepare(b, offset, at, write)
	if err = cmp.Or(err, ctx.Err()); err == nil {
		if err = f.transfer(ctx, a); write {
			_ = f.noteLoss(err)
		}
	}
	return f.c.opError(op, NoRank, AnyTag, err)
}

func (f *File) transfer(ctx context.Context, a fileAccess) (err error) {
	size := a.data.Size()
	var staging []byte
	if a.data.Layout != nil {
		staging = make([]byte, min(size, stagingSize))
	}
	for from := 0; from < size && err == nil; {
		if err := ctx.Err(); err != nil {
			return err
		}
		var piece []byte
		if staging == nil {
			piece = a.data.Bytes[from:][:min(size-from, 64*stagingSize)]
		} else if piece = staging[:min(size-from, stagingSize)]; a.write {
			a.data.Pack(piece, from)
		}
		rest := piece
		a.place.Runs(from, len(piece), func(offset, length int) bool {
			err, rest = f.systemCall(rest[:length], a.offset+int64(offset), a.write), rest[length:]
			return err == nil
		})
		if staging != nil && !a.write && err == nil {
			a.data.Unpack(piece, from)
		}
		from += len(piece)
	}
	return err
}

// systemCall moves all of b, or returns an error.
func (f *File) systemCall(b []byte, offset int64, write bool) error {
	if write {
		_, err := f.file.WriteAt(b, offset)
		return err
	}
	if _, err := f.file.ReadAt(b, offset); err != io.EOF {
		return err
	}
	return fmt.Errorf("read %s: the file has fewer than %d bytes: %w", f.file.Name(), offset+int64(len(b)), io.ErrUnexpectedEOF)
}

// noteLoss remembers err if it is the first, and returns the first.
func (f *File) noteLoss(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lost == nil && err != nil {
		f.lost = fmt.Errorf("a write has failed: %w", err)
	}
	return f.lost
}

func (f *File) checkOpen() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return engine.Errorf(engine.ErrClosed, "%s is closed", f.file.Name())
	}
	return nil
}

// Size returns the length of the file in bytes. It involves no other rank.
func (f *File) Size() (int64, error) {
	info, err := f.file.Stat()
	if err = cmp.Or(f.checkOpen(), err); err != nil {
		return 0, f.c.opError("File.Size", NoRank, AnyTag, err)
	}
	return info.Size(), nil
}

// Truncate sets the length of the file. It is collective.
func (f *File) Truncate(ctx context.Context, size int64) error {
	const op = "File.Truncate"
	err := f.checkOpen()
	if err != nil {
		return f.c.opError(op, NoRank, AnyTag, err)
	}
	if size < 0 {
		err = invalid("size is %d; it must not be negative", size)
	}
	if err := f.c.concur(ctx, op, err, fact{"size", uint64(size)}); err != nil {
		return err
	}
	if f.c.Rank() == 0 {
		err = f.file.Truncate(size)
	}
	return f.c.midway(ctx, op, f.c.concur(ctx, op, err))
}

// Sync returns once all that any rank has written is on stable storage. If any
// write has failed since the file was opened, it fails on every rank.
//
// It is collective.
func (f *File) Sync(ctx context.Context) error {
	const op = "File.Sync"
	if f.prof != nil {
		defer f.prof.Begin(op, 0).End()
	}
	if err := cmp.Or(f.checkOpen(), ctx.Err()); err != nil {
		return f.c.opError(op, NoRank, AnyTag, err)
	}
	var err error
	if f.writable {
		err = f.file.Sync()
	}
	return f.c.midway(ctx, op, f.c.concur(ctx, op, f.noteLoss(err)))
}

// Close closes the file, even if it returns an error. If any write has failed
// since the file was opened, it fails on every rank. Like [os.File.Close], it
// does not wait for stable storage.
//
// It is collective.
func (f *File) Close(ctx context.Context) error {
	const op = "File.Close"
	if f.prof != nil {
		defer f.prof.Begin(op, 0).End()
	}
	if err := f.checkOpen(); err != nil {
		return f.c.opError(op, NoRank, AnyTag, err)
	}
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	err := f.c.midway(ctx, op, f.c.concur(ctx, op, f.noteLoss(f.file.Close())))
	return cmp.Or(err, relabel(op, f.c.Close(ctx)))
}
