package mpi

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A fact is an argument, or its digest, that must be the same on every rank.
type fact struct {
	name  string
	value uint64
}

// maxFacts gives every concur one length, so that ranks in different calls
// still meet, and can be told so.
const maxFacts = 4

// concur ends a step of the collective call op in the same way on every rank.
// If any rank brings an error, all return that of the lowest such rank; if the
// facts differ, all return ErrMismatch. So no rank goes on to wait for one
// that has left.
func (c *Comm) concur(ctx context.Context, op string, local error, facts ...fact) error {
	// The maxima of v and ^v are complements only if v is the same everywhere.
	var votes [1 + 2*(1+maxFacts)]uint64
	if local != nil {
		votes[0] = ^uint64(c.Rank())
	}
	facts = append([]fact{{"which collective call comes next", digest([]byte(op))}}, facts...)
	for i, f := range facts {
		votes[1+2*i], votes[2+2*i] = f.value, ^f.value
	}
	if err := Allreduce(ctx, c, votes[:], votes[:], Max); err != nil {
		return relabel(op, err)
	}
	if votes[0] != 0 {
		return c.shareError(ctx, op, local, int(^votes[0]))
	}
	for i, f := range facts {
		if votes[1+2*i] != ^votes[2+2*i] {
			return c.opError(op, NoRank, AnyTag, mismatchf("ranks disagree on %s", f.name))
		}
	}
	return nil
}

// sharedKinds are the errors that errors.Is still finds on another rank,
// besides those of the system.
var sharedKinds = []error{
	engine.ErrInvalid, engine.ErrMismatch, engine.ErrType, engine.ErrTruncated, engine.ErrClosed,
	engine.ErrRankFailed, engine.ErrRevoked, io.ErrUnexpectedEOF, io.ErrShortWrite,
}

// shareError returns on every rank the error of rank culprit.
func (c *Comm) shareError(ctx context.Context, op string, local error, culprit int) error {
	report := make([]struct {
		kind, errno, length int32
		text                [1000]byte
	}, 1)
	r := &report[0]
	if c.Rank() == culprit {
		var errno syscall.Errno
		errors.As(local, &errno)
		r.errno = int32(errno)
		r.kind = int32(slices.IndexFunc(sharedKinds, func(kind error) bool { return errors.Is(plain(local), kind) }))
		r.length = int32(copy(r.text[:], local.Error()))
	}
	if err := Bcast(ctx, c, report, culprit); err != nil {
		return c.midway(ctx, op, err)
	}
	if local == nil {
		var kind error = syscall.Errno(r.errno)
		if r.kind >= 0 && int(r.kind) < len(sharedKinds) {
			kind = sharedKinds[r.kind]
		}
		local = &remoteError{fmt.Sprintf("rank %d reports: %s", culprit, r.text[:r.length]), kind}
	}
	return c.opError(op, NoRank, AnyTag, local)
}

type remoteError struct {
	text string
	kind error
}

func (e *remoteError) Error() string { return e.text }
func (e *remoteError) Unwrap() error { return e.kind }

func digest[T int | bool | byte](values []T) uint64 {
	sum := sha256.Sum256(engine.BytesOf(values))
	return binary.LittleEndian.Uint64(sum[:])
}

// midway returns the error of a later step of the collective call op. If ctx
// ended between two steps, the later one never started, and the other ranks
// would wait in it for ever.
func (c *Comm) midway(ctx context.Context, op string, err error) error {
	if err != nil && ctx.Err() != nil {
		c.Revoke()
	}
	return relabel(op, err)
}

// onDup runs the steps of the collective call op on a duplicate of c, and closes
// that if they fail. A profile counts them under op.
func (c *Comm) onDup(ctx context.Context, op string, opts []CommOption, steps func(dup *Comm) error) error {
	if c != nil && c.prof != nil {
		defer c.prof.Begin(op, 0).End()
	}
	dup, err := c.Dup(ctx, opts...)
	if err != nil {
		return relabel(op, err)
	}
	dup.prof = nil
	if err = dup.midway(ctx, op, steps(dup)); err != nil {
		_ = dup.Close(ctx) // err says more
	}
	return err
}

// relabel names the call that the program made in the error of a call that the
// library made for it.
func relabel(op string, err error) error {
	if inner, ok := err.(*OpError); ok { //nolint:errorlint // only the library's own, unwrapped error is renamed
		renamed := *inner
		renamed.Op = op
		return &renamed
	}
	return err
}

func mismatchf(format string, args ...any) error {
	return engine.Errorf(engine.ErrMismatch, format, args...)
}

// misuse returns the ErrInvalid of a call that has no peer or tag.
func (c *Comm) misuse(op, format string, args ...any) error {
	return c.opError(op, NoRank, AnyTag, invalid(format, args...))
}
