package core

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A FileTransfer is a read or write through a [FileHandle].
type FileTransfer struct {
	FileAccess
	Collective bool
	Ascends    bool  // each run of Place lies beyond the one before it
	Mistake    error // of a collective, for which the other ranks must not wait in vain

	Moved int // the result, in bytes. A read stops at the end of the file.
}

// op is the same for every form of a call, so that ranks may mix them.
func (t *FileTransfer) op() string {
	op := "File_read"
	if t.Write {
		op = "File_write"
	}
	if t.Collective {
		op += "_all"
	}
	return op
}

// Transfer carries out t.
func (h *FileHandle) Transfer(ctx context.Context, t *FileTransfer) error {
	if h.file.profile != nil {
		defer h.file.profile.Begin(t.op(), t.Buffer.Size()).End()
	}
	if t.Collective {
		h.collective.drain(ctx, h.file, t.op())
	}
	return h.transfer(ctx, t)
}

// StartTransfer carries out t in the background, after the earlier ones of its kind. If it fails, the request has what explain makes of the error.
func (h *FileHandle) StartTransfer(t *FileTransfer, explain func(error) error) Request {
	if h.file.profile != nil {
		defer h.file.profile.Begin(t.op(), t.Buffer.Size()).End()
	}
	queue := &h.independent
	if t.Collective {
		queue = &h.collective
	}
	return queue.start(h.file, t.op(), func(ctx context.Context) error {
		if err := h.transfer(ctx, t); err != nil {
			return explain(err)
		}
		return nil
	})
}

// drain waits for the nonblocking transfers. Their requests keep their errors.
func (h *FileHandle) drain(ctx context.Context, op string) {
	h.independent.drain(ctx, h.file, op)
	h.collective.drain(ctx, h.file, op)
}

func (h *FileHandle) transfer(ctx context.Context, t *FileTransfer) error {
	if !t.Collective {
		return h.transferAlone(ctx, t)
	}
	if err := h.file.c.allOrNone(ctx, t.op(), t.Mistake); err != nil {
		return err
	}
	err := h.transferTogether(ctx, t)
	if t.Write {
		_ = h.file.noteWrite(err)
	}
	return err
}

// transferTogether uses two phases only if they can join the short runs of some rank.
func (h *FileHandle) transferTogether(ctx context.Context, t *FileTransfer) error {
	c, op := h.file.c, t.op()
	joinable := t.Ascends && !h.Atomic() // two phases cannot go back in the file, and would mix ranks that overlap
	scattered := []int64{0}
	if joinable && !t.Place.OneRun() {
		scattered[0] = 1
	}
	if err := allreduce(ctx, c, scattered, reduce.Max); err != nil {
		return err
	}
	if scattered[0] == 0 {
		return c.allOrNone(ctx, op, h.transferAlone(ctx, t))
	}

	phases := twoPhase{File: h.file, FileAccess: t.FileAccess, op: op}
	if !joinable {
		phases.failure = h.transferAlone(ctx, t)
		phases.shorten(0)
	}
	if !t.Write {
		size, err := h.onFirstRank(ctx, op, h.Size)
		if err != nil {
			return err
		}
		phases.shorten(phases.Place.Before(int(size - t.Offset)))
	}
	if err := phases.complete(ctx); err != nil {
		return err
	}
	t.Moved += phases.Buffer.Size()
	return nil
}

// shorten keeps the first n bytes of a.
func (a *FileAccess) shorten(n int) { a.Buffer, a.Place = a.Buffer.Part(0, n), a.Place.Range(0, n) }

func (h *FileHandle) transferAlone(ctx context.Context, t *FileTransfer) (err error) {
	if h.Atomic() && t.Buffer.Size() > 0 {
		h.locking.Lock()
		defer h.locking.Unlock()
		if err := h.shared.Lock(ctx, t.op(), 0, t.Write); err != nil {
			return err
		}
		defer func() { err = cmp.Or(err, h.shared.Unlock(ctx, t.op(), 0)) }()
	}
	t.Moved, err = h.file.access(ctx, t.FileAccess, nil)
	if !t.Write && errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}
