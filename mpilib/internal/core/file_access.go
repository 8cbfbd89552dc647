package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

const (
	// MaxFileOffset leaves room for a round of stripes beyond it.
	MaxFileOffset = math.MaxInt64 / 2
	// stagingSize bounds the copy through which a layout is read or written.
	stagingSize = 1 << 20
	// maxPiece bounds what is moved between two looks at the context.
	maxPiece = 64 << 20
)

// A FileAccess pairs the bytes of a buffer with their places in the file.
type FileAccess struct {
	Buffer datatype.Buffer
	Offset int64
	Place  *datatype.Layout // counted from Offset
	Write  bool
}

func (f *File) checkMode(write bool) error {
	switch {
	case write && !f.writable:
		return mpierr.Invalid("%s was opened with flag O_RDONLY", f.file.Name())
	case !write && !f.readable:
		return mpierr.Invalid("%s was opened with flag O_WRONLY", f.file.Name())
	}
	return nil
}

// Access reads or writes, and involves no other rank. It returns how many bytes it has
// moved. A write with a mistake counts as failed.
func (f *File) Access(ctx context.Context, op string, a FileAccess, mistake error) (moved int, err error) {
	if f.profile != nil {
		defer f.profile.Begin(op, a.Buffer.Size()).End()
	}
	return f.access(ctx, a, mistake)
}

func (f *File) access(ctx context.Context, a FileAccess, mistake error) (moved int, err error) {
	f.transfers.RLock()
	defer f.transfers.RUnlock()
	err = cmp.Or(f.checkOpen(), mistake, f.checkMode(a.Write), ctx.Err())
	if err == nil {
		moved, err = f.transfer(ctx, a)
	}
	if a.Write {
		_ = f.noteWrite(err)
	}
	return moved, err
}

func (f *File) transfer(ctx context.Context, a FileAccess) (moved int, err error) {
	size := a.Buffer.Size()
	var staging []byte
	if a.Buffer.Layout != nil {
		staging = make([]byte, min(size, stagingSize))
	}
	s := sieve{file: f, access: a}
	for moved < size && err == nil {
		if err := ctx.Err(); err != nil {
			return moved, err
		}
		piece := staging[:min(size-moved, len(staging))]
		if staging == nil {
			piece = a.Buffer.Bytes[moved:][:min(size-moved, maxPiece)]
		} else if a.Write {
			a.Buffer.Pack(piece, moved)
		}
		var n int
		n, err = f.transferPiece(a, &s, piece, moved)
		if staging != nil && !a.Write {
			a.Buffer.Unpack(piece[:n], moved)
		}
		moved += n
	}
	return moved, err
}

// transferPiece makes a system call for each run that holds a part of piece, which starts at position from,
// unless the sieve has it.
func (f *File) transferPiece(a FileAccess, s *sieve, piece []byte, from int) (moved int, err error) {
	a.Place.Runs(from, len(piece), func(offset, length int) bool {
		run, n := piece[moved:][:length], length
		if a.Write || !s.read(run, offset) {
			n, err = f.systemCall(run, a.Offset+int64(offset), a.Write)
		}
		moved += n
		return err == nil
	})
	return moved, err
}

// systemCall moves all of b, or returns an error.
func (f *File) systemCall(b []byte, offset int64, write bool) (int, error) {
	defer f.systemCalls.Add(1)
	if write {
		return f.file.WriteAt(b, offset)
	}
	n, err := f.file.ReadAt(b, offset)
	if errors.Is(err, io.EOF) {
		err = fmt.Errorf("read %s: the file has fewer than %d bytes: %w", f.file.Name(), offset+int64(len(b)), io.ErrUnexpectedEOF)
	}
	return n, err
}
