package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
)

// The sizes of the pieces in which collective calls read and write.
const (
	DefaultStripe = 4 << 20
	MaxStripe     = 1 << 30
)

// A File is one file that all ranks of a communicator have open. Collective methods
// fail on all ranks if they fail on any, and after any failed write so do Sync and Close.
type File struct {
	c           *Comm // private
	profile     *profile.Recorder
	file        *os.File
	readable    bool
	writable    bool
	stripe      int
	aggregators []int // the ranks that do the I/O of collective calls

	transfers   sync.RWMutex  // Close waits for the reads and writes that are under way
	systemCalls atomic.Uint64 // that have read or written

	mu       sync.Mutex
	writeErr error // of the first failed write
	closed   bool
}

// OpenFile opens the named file on every rank of c. Only rank 0 creates or truncates it.
func (c *Comm) OpenFile(ctx context.Context, op, name string, flag int, perm fs.FileMode, stripe int, mistake error) (*File, error) {
	uniforms := []uniform{{"name", hashOf([]byte(name))}, {"flag", uint64(flag)}, {"StripeSize", uint64(stripe)}}
	return c.openFile(ctx, op, name, flag, perm, stripe, mistake, uniforms...)
}

func (c *Comm) openFile(ctx context.Context, op, name string, flag int, perm fs.FileMode, stripe int, mistake error, uniforms ...uniform) (*File, error) {
	access := flag & (os.O_RDONLY | os.O_WRONLY | os.O_RDWR)
	f := &File{profile: c.profile, stripe: stripe, readable: access != os.O_WRONLY, writable: access != os.O_RDONLY}
	err := c.onDup(ctx, op, "", mistake, func(dup *Comm) error {
		f.c = dup
		// Agree first, so that a mistaken call truncates nothing.
		if err := dup.allOrNone(ctx, op, mistake, uniforms...); err != nil {
			return err
		}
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
	if c.Rank() == 0 {
		f.file, err = os.OpenFile(name, flag, perm)
	}
	if err := c.allOrNone(ctx, op, err); err != nil {
		return err
	}
	if c.Rank() != 0 {
		f.file, err = os.OpenFile(name, flag&^(os.O_CREATE|os.O_EXCL|os.O_TRUNC), 0)
	}
	if os.IsNotExist(err) {
		err = fmt.Errorf("%w, though rank 0 has it open; use a file system that all nodes share", err)
	}
	if err := c.allOrNone(ctx, op, err); err != nil {
		return err
	}
	var own []int
	if c.FirstOnThisNode() == c.Rank() {
		own = []int{c.Rank()}
	}
	f.aggregators, err = allgather(ctx, c, own)
	return err
}

// Comm returns the file's own communicator, on which to report its errors.
func (f *File) Comm() *Comm { return f.c }

// noteWrite remembers err if it is the first, and returns the first.
func (f *File) noteWrite(err error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.writeErr == nil && err != nil {
		f.writeErr = fmt.Errorf("a write has failed: %w", causeOf(err))
	}
	return f.writeErr
}

func (f *File) checkOpen() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return mpierr.Errorf(mpierr.ErrClosed, "%s is closed", f.file.Name())
	}
	return nil
}

// Size returns the length of the file in bytes. It involves no other rank.
func (f *File) Size() (int64, error) {
	info, err := f.file.Stat()
	if err := cmp.Or(f.checkOpen(), err); err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Truncate sets the length of the file.
func (f *File) Truncate(ctx context.Context, op string, size int64, mistake error) error {
	if err := f.checkOpen(); err != nil {
		return err
	}
	if err := f.c.allOrNone(ctx, op, mistake, uniform{"size", uint64(size)}); err != nil {
		return err
	}
	var err error
	if f.c.Rank() == 0 {
		err = f.file.Truncate(size)
	}
	return f.c.revokeIfCancelled(ctx, op, f.c.allOrNone(ctx, op, err))
}

// Sync returns once all that any rank has written is on stable storage.
func (f *File) Sync(ctx context.Context, op string) error {
	if f.profile != nil {
		defer f.profile.Begin(op, 0).End()
	}
	if err := cmp.Or(f.checkOpen(), ctx.Err()); err != nil {
		return f.c.SkipCollective(op, err)
	}
	return f.c.revokeIfCancelled(ctx, op, f.c.allOrNone(ctx, op, f.noteWrite(f.flush())))
}

func (f *File) flush() error {
	if !f.writable {
		return nil
	}
	err := f.file.Sync()
	if errors.Is(err, syscall.EINVAL) { // a device such as /dev/null has no storage
		return nil
	}
	return err
}

// Close closes the file, even if it returns an error.
func (f *File) Close(ctx context.Context, op string) error {
	if f.profile != nil {
		defer f.profile.Begin(op, 0).End()
	}
	if err := f.checkOpen(); err != nil {
		return err
	}
	f.transfers.Lock()
	f.mu.Lock()
	f.closed = true
	f.mu.Unlock()
	f.transfers.Unlock()
	local := f.noteWrite(f.file.Close())
	err := f.c.revokeIfCancelled(ctx, op, f.c.allOrNone(ctx, op, local))
	return cmp.Or(err, f.c.Close())
}
