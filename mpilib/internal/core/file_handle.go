package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A FileHandle is a [File] with what the MPI standard adds: a shared pointer, an atomic mode,
// nonblocking transfers and reads that stop at the end. Views and individual pointers are the binding's.
type FileHandle struct {
	file      *File
	shared    *Window // rank 0's part is the shared pointer, and its lock is that of the atomic mode
	temporary string  // the path to delete on closing, if any

	atomic  atomic.Bool
	locking sync.Mutex // a rank can ask for a window's lock only once at a time

	independent, collective fileQueue
}

// A FileMode says how to open a [FileHandle].
type FileMode struct {
	Flag          int // of os.OpenFile
	Append        bool
	DeleteOnClose bool
	Unique        bool // nothing else has the file open
	Given         int  // the program's own form of those four, on which the ranks must agree
	Perm          fs.FileMode
	Stripe        int // as for SetStripe
}

// OpenFileHandle opens the named file on every rank of c. It returns the byte at which the pointers start.
func (c *Comm) OpenFileHandle(ctx context.Context, op, name string, mode FileMode, mistake error) (h *FileHandle, start int64, err error) {
	h = new(FileHandle)
	if mode.DeleteOnClose {
		h.temporary, err = absolute(name)
	}
	h.shared, err = c.NewWindow(ctx, op, make([]byte, pointerSize), WindowType{}, cmp.Or(mistake, err))
	if err != nil {
		return nil, 0, err
	}
	err = h.shared.c.agreeOnFile(ctx, op, name)
	if err == nil {
		h.file, err = c.openFile(ctx, op, name, mode.Flag, mode.Perm, DefaultStripe, nil, uniform{"the access mode", uint64(mode.Given)})
	}
	if err != nil {
		_ = h.shared.Close(ctx, op) // err says more
		return nil, 0, err
	}
	if !c.IsOnOneNode() || !mode.Unique && !c.session.world.IsOnOneNode() { // ranks may each open it on their own
		err = h.file.bypassNFSCache()
	}
	err = h.SetStripe(ctx, op, mode.Stripe, err)
	if err == nil && mode.Append {
		start, err = h.onFirstRank(ctx, op, func() (int64, error) { return h.seekToEnd(ctx, op) })
	}
	if err != nil {
		_ = h.Close(ctx, op) // err says more
		return nil, 0, err
	}
	return h, start, nil
}

// agreeOnFile checks that the ranks name one file, though perhaps by different paths. It looks
// up the file itself last, since NFS would remember that it was absent once rank 0 has made it.
func (c *Comm) agreeOnFile(ctx context.Context, op, name string) error {
	agree := func(identity uint64) error {
		return c.allOrNone(ctx, op, nil, uniform{"which file to open", identity})
	}
	dir, base := filepath.Split(name)
	err := agree(hashOf([]byte(name)))
	if errors.Is(err, mpierr.ErrMismatch) {
		err = agree(inodeOf(dir+".") ^ hashOf([]byte(base)))
	}
	if errors.Is(err, mpierr.ErrMismatch) {
		err = agree(inodeOf(name))
	}
	return err
}

// inodeOf returns a file's number, or else a hash of its path. Its device has another number on each node.
func inodeOf(path string) uint64 {
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil {
		return hashOf([]byte(path))
	}
	return status.Ino
}

func (h *FileHandle) seekToEnd(ctx context.Context, op string) (int64, error) {
	size, err := h.Size()
	if err == nil {
		_, err = h.AdvanceShared(ctx, op, size)
	}
	return size, err
}

// absolute is filepath.Abs without its cleaning, after which a path through a link and ".." would be another file's.
func absolute(name string) (string, error) {
	if filepath.IsAbs(name) {
		return name, nil
	}
	dir, err := os.Getwd()
	return dir + "/" + name, err
}

func (f *File) pathError(action string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: action, Path: f.file.Name(), Err: err}
}

// DeleteFile is os.Remove that spares a directory.
func DeleteFile(name string) error {
	if err := syscall.Unlink(name); err != nil {
		return fmt.Errorf("delete %s: %w", name, err)
	}
	return nil
}

// Comm returns the file's own communicator, on which to report its errors.
func (h *FileHandle) Comm() *Comm { return h.file.c }

// Size returns the length of the file in bytes. It involves no other rank.
func (h *FileHandle) Size() (int64, error) {
	return h.file.file.Seek(0, io.SeekEnd) // over NFS, Stat would answer from a cache
}

// Atomic reports whether each transfer excludes those of other ranks.
func (h *FileHandle) Atomic() bool { return h.atomic.Load() }

// Buffering returns the stripe size of collective transfers, and how many ranks do their I/O.
func (h *FileHandle) Buffering() (stripe, aggregators int) {
	return h.file.stripe, len(h.file.aggregators)
}

// The methods below are collective. Each first waits for the rank's nonblocking transfers.

// SetStripe adopts the largest stripe size that any rank asks for. A rank with no wish passes 0.
func (h *FileHandle) SetStripe(ctx context.Context, op string, stripe int, mistake error) error {
	if err := h.agree(ctx, op, mistake); err != nil {
		return err
	}
	largest := []int64{int64(min(stripe, MaxStripe))}
	err := allreduce(ctx, h.file.c, largest, reduce.Max)
	if err == nil && largest[0] > 0 {
		h.file.stripe = int(largest[0])
	}
	return err
}

// SetAtomic turns the atomic mode on or off.
func (h *FileHandle) SetAtomic(ctx context.Context, op string, on bool) error {
	err := h.agree(ctx, op, nil, uniform{"the flag", hashOf([]bool{on})})
	if err == nil {
		h.atomic.Store(on)
	}
	return err
}

// Truncate sets the length of the file.
func (h *FileHandle) Truncate(ctx context.Context, op string, size int64, mistake error) error {
	h.drain(ctx, op)
	return h.file.Truncate(ctx, op, size, mistake)
}

// Preallocate reserves storage for the first bytes of the file, and lengthens it if it is shorter.
func (h *FileHandle) Preallocate(ctx context.Context, op string, size int64, mistake error) error {
	if err := h.agree(ctx, op, mistake, uniform{"size", uint64(size)}); err != nil {
		return err
	}
	_, err := h.onFirstRank(ctx, op, func() (int64, error) { return 0, h.allocate(size) })
	return err
}

func (h *FileHandle) allocate(size int64) error {
	if size == 0 {
		return nil
	}
	err := h.file.reserve(size)
	if !errors.Is(err, errors.ErrUnsupported) {
		return h.file.pathError("preallocate", err)
	}
	// Some parallel file systems, and NFS before 4.2, reserve only what is written.
	end, err := h.Size()
	zeros := make([]byte, stagingSize)
	for ; err == nil && end < size; end += stagingSize {
		_, err = h.file.systemCall(zeros[:min(stagingSize, size-end)], end, true)
	}
	return err
}

// Sync is [File.Sync].
func (h *FileHandle) Sync(ctx context.Context, op string) error {
	h.drain(ctx, op)
	return h.file.Sync(ctx, op)
}

// Close is [File.Close] that waits for stable storage, since a file system may find only then that a write has failed.
func (h *FileHandle) Close(ctx context.Context, op string) error {
	h.drain(ctx, op)
	if h.temporary == "" {
		_ = h.file.noteWrite(h.file.flush())
	}
	closed := h.file.Close(ctx, op)
	var deleted error
	if h.temporary != "" {
		if h.shared.c.Rank() == 0 {
			deleted = DeleteFile(h.temporary)
		}
		deleted = h.shared.c.allOrNone(ctx, op, deleted)
	}
	return cmp.Or(closed, deleted, h.shared.Close(ctx, op))
}

// agree is the first step of a collective call.
func (h *FileHandle) agree(ctx context.Context, op string, mistake error, uniforms ...uniform) error {
	h.drain(ctx, op)
	return h.file.c.allOrNone(ctx, op, mistake, uniforms...)
}

// onFirstRank is a step that rank 0 does for all. They get its result.
func (h *FileHandle) onFirstRank(ctx context.Context, op string, step func() (int64, error)) (int64, error) {
	c := h.file.c
	var outcome [1]struct {
		value  int64
		failed bool
	}
	var local error
	if c.Rank() == 0 {
		outcome[0].value, local = step()
		outcome[0].failed = local != nil
	}
	if err := bcast(ctx, c, outcome[:], 0); err != nil || !outcome[0].failed {
		return outcome[0].value, err
	}
	return 0, c.shareError(ctx, op, local, 0)
}
