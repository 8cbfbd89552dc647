package core

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// A uniform is an argument, or its hash, that must be the same on every rank.
type uniform struct {
	name  string
	value uint64
}

// maxUniforms gives every allOrNone one length, so that ranks in different calls
// still meet, and can be told so.
const maxUniforms = 4

// allOrNone ends a step of the collective call op in the same way on every rank.
// If any rank brings an error, all return that of the lowest such rank. If the
// uniforms differ, all return ErrMismatch. So no rank goes on to wait for one
// that has left.
func (c *Comm) allOrNone(ctx context.Context, op string, local error, uniforms ...uniform) error {
	c.reportEarly(op, local)
	// The maxima of v and ^v are complements only if v is the same everywhere.
	var votes [1 + 2*(1+maxUniforms)]uint64
	if local != nil {
		votes[0] = ^uint64(c.Rank())
	}
	uniforms = append([]uniform{{"which collective call comes next", hashOf([]byte(op))}}, uniforms...)
	for i, u := range uniforms {
		votes[1+2*i], votes[2+2*i] = u.value, ^u.value
	}
	if err := allreduce(ctx, c, votes[:], reduce.Max); err != nil {
		return err
	}
	if votes[0] != 0 {
		return c.shareError(ctx, op, local, int(^votes[0]))
	}
	for i, u := range uniforms {
		if votes[1+2*i] != ^votes[2+2*i] {
			return mpierr.Errorf(mpierr.ErrMismatch, "ranks disagree on %s", u.name)
		}
	}
	return nil
}

// sharedClasses are the errors that errors.Is still finds on another rank,
// besides those of the system.
var sharedClasses = []error{
	mpierr.ErrInvalid, mpierr.ErrMismatch, mpierr.ErrType, mpierr.ErrTruncated, mpierr.ErrClosed,
	mpierr.ErrRankFailed, mpierr.ErrRevoked, io.ErrUnexpectedEOF, io.ErrShortWrite, errors.ErrUnsupported,
}

// classIndex returns the place of err's class in sharedClasses, or -1.
func classIndex(err error) int {
	return slices.IndexFunc(sharedClasses, func(class error) bool { return errors.Is(err, class) })
}

// shareError returns on every rank the error of the given rank, unless it has one of its own.
func (c *Comm) shareError(ctx context.Context, op string, local error, from int) error {
	report := make([]struct {
		class, errno, length int32
		text                 [1000]byte
	}, 1)
	r := &report[0]
	if c.Rank() == from {
		errno, _ := errors.AsType[syscall.Errno](local)
		r.errno = int32(errno)
		r.class = int32(classIndex(local))
		r.length = int32(copy(r.text[:], causeOf(local).Error()))
	}
	if err := bcast(ctx, c, report, from); err != nil {
		return c.revokeIfCancelled(ctx, op, err)
	}
	if local != nil {
		return local
	}
	var class error = syscall.Errno(r.errno)
	if r.class >= 0 && int(r.class) < len(sharedClasses) {
		class = sharedClasses[r.class]
	}
	return mpierr.Errorf(class, "rank %d reports: %s", from, r.text[:r.length])
}

func hashOf[T int | bool | byte](values []T) uint64 {
	sum := sha256.Sum256(datatype.BytesOf(values))
	return binary.LittleEndian.Uint64(sum[:])
}

// revokeIfCancelled returns the error of a later step of the collective call op. If ctx
// has ended, the call is half done, which revokes c like any cancelled collective.
func (c *Comm) revokeIfCancelled(ctx context.Context, op string, err error) error {
	if err != nil && ctx.Err() != nil {
		c.RevokeFor(op, err)
	}
	return err
}
