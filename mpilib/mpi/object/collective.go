package object

import (
	"context"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Bcast returns the root's v on every rank. The root gets v itself, not a copy.
func Bcast[T any](ctx context.Context, c *Comm, v T, root int) (T, error) {
	c.checkRoot("Bcast", root)
	var frame []byte
	var encodeErr error
	if c.c.Rank() == root {
		frame, encodeErr = encode(c, v)
	}
	frame, err := c.bcastFrame(ctx, frame, root)
	if err == nil && c.c.Rank() == root {
		err = encodeErr
	} else if err == nil {
		v, err = decode[T](c, frame, root)
	}
	return v, c.wrap("Bcast", err)
}

// checkRoot records a bad root at once. The step that would refuse it is not the
// call's first, and may never be reached.
func (c *Comm) checkRoot(op string, root int) {
	if root < 0 || root >= c.c.Size() {
		c.record("object."+op, fmt.Errorf("root is %d, but the ranks are 0 to %d: %w", root, c.c.Size()-1, mpi.ErrInvalid))
	}
}

func (c *Comm) bcastFrame(ctx context.Context, frame []byte, root int) ([]byte, error) {
	size, err := c.agreeOnSizes(ctx, frame)
	if err != nil {
		return nil, err
	}
	if c.c.Rank() != root {
		frame = make([]byte, size)
	}
	return frame, wait(ctx, mpi.Ibcast(c.c, frame, root))
}

// agreeOnSizes returns the size of the largest of all ranks' frames. If that is
// too large for any rank, it fails on all, before any allocates.
func (c *Comm) agreeOnSizes(ctx context.Context, frames ...[]byte) (int, error) {
	most := []int{0, -c.limit}
	for _, frame := range frames {
		most[0] = max(most[0], len(frame))
	}
	if err := mpi.Allreduce(ctx, c.c, most, most, mpi.Max); err != nil {
		return 0, err
	}
	if strictest := (Comm{limit: -most[1]}); strictest.exceeds(most[0]) {
		return 0, strictest.tooLarge(most[0] - 1)
	}
	return most[0], nil
}

// Gather returns every rank's v, in rank order, on the root, and nil elsewhere.
func Gather[T any](ctx context.Context, c *Comm, v T, root int) ([]T, error) {
	c.checkRoot("Gather", root)
	frame, encodeErr := encode(c, v)
	_, err := c.agreeOnSizes(ctx, frame)
	var sizes []int
	if c.c.Rank() == root {
		sizes = make([]int, c.c.Size())
	}
	if err == nil {
		err = wait(ctx, mpi.Igather(c.c, sizes, []int{len(frame)}, root))
	}
	var all []byte
	if err == nil {
		all = roomFor(sizes)
		err = wait(ctx, mpi.Igatherv(c.c, all, frame, sizes, root))
	}
	return decodeAll[T](c, "Gather", all, sizes, err, encodeErr)
}

// Allgather returns every rank's v, in rank order, on every rank.
func Allgather[T any](ctx context.Context, c *Comm, v T) ([]T, error) {
	frame, encodeErr := encode(c, v)
	_, err := c.agreeOnSizes(ctx, frame)
	sizes := make([]int, c.c.Size())
	if err == nil {
		err = wait(ctx, mpi.Iallgather(c.c, sizes, []int{len(frame)}))
	}
	var all []byte
	if err == nil {
		all = roomFor(sizes)
		err = wait(ctx, mpi.Iallgatherv(c.c, all, frame, sizes))
	}
	return decodeAll[T](c, "Allgather", all, sizes, err, encodeErr)
}

// Scatter returns the root's values[r] on each rank r. Only the root's values
// are read.
func Scatter[T any](ctx context.Context, c *Comm, values []T, root int) (v T, err error) {
	c.checkRoot("Scatter", root)
	var frames [][]byte
	var encodeErr error
	if c.c.Rank() == root {
		frames, encodeErr = encodeAll(c, values)
	}
	_, err = c.agreeOnSizes(ctx, frames...)
	sizes, size := sizesOf(frames), []int{0}
	if err == nil {
		err = wait(ctx, mpi.Iscatter(c.c, size, sizes, root))
	}
	var frame []byte
	if err == nil {
		frame = roomFor(size)
		err = wait(ctx, mpi.Iscatterv(c.c, frame, slices.Concat(frames...), sizes, root))
	}
	if err == nil {
		err = encodeErr
	}
	if err == nil {
		v, err = decode[T](c, frame, root)
	}
	return v, c.wrap("Scatter", err)
}

// Alltoall sends values[r] to each rank r, and returns what each rank sent here.
func Alltoall[T any](ctx context.Context, c *Comm, values []T) ([]T, error) {
	frames, encodeErr := encodeAll(c, values)
	_, err := c.agreeOnSizes(ctx, frames...)
	outSizes, inSizes := sizesOf(frames), make([]int, c.c.Size())
	if err == nil {
		err = wait(ctx, mpi.Ialltoall(c.c, inSizes, outSizes))
	}
	var all []byte
	if err == nil {
		all = roomFor(inSizes)
		err = wait(ctx, mpi.Ialltoallv(c.c, all, slices.Concat(frames...), inSizes, outSizes))
	}
	return decodeAll[T](c, "Alltoall", all, inSizes, err, encodeErr)
}

// Allreduce returns on every rank the combination of all ranks' v by f, which
// must be associative. Its left argument comes from lower ranks than its right,
// and it may change and return the left.
func Allreduce[T any](ctx context.Context, c *Comm, v T, f func(left, right T) T) (T, error) {
	var zero T
	private, err := c.dup(ctx, f != nil)
	if err != nil {
		return zero, c.wrap("Allreduce", err)
	}
	frame, err := reduceFrames(ctx, private, v, f)
	if err == nil {
		frame, err = private.bcastFrame(ctx, frame, 0)
	}
	err = private.finish(ctx, err)
	if err != nil {
		return zero, c.wrap("Allreduce", err)
	}
	v, err = decode[T](c, frame, 0)
	return v, c.wrap("Allreduce", err)
}

// reduceFrames combines along a binomial tree, and returns the result on rank 0.
// A codec's failure travels up the tree in place of a value.
func reduceFrames[T any](ctx context.Context, c *Comm, v T, f func(left, right T) T) ([]byte, error) {
	rank := c.c.Rank()
	frame, failure := encode(c, v)
	if failure == nil {
		v, failure = decode[T](c, frame, rank) // a copy, which f may change
	}
	step := 1
	for ; rank&step == 0 && step < c.c.Size(); step *= 2 {
		if rank+step >= c.c.Size() {
			continue
		}
		frame, _, err := c.recvFrame(ctx, rank+step, 0)
		if err != nil {
			return nil, err
		}
		if failure == nil {
			var right T
			right, failure = decode[T](c, frame, rank+step)
			if failure == nil {
				v = f(v, right)
			}
		}
	}
	if failure == nil {
		frame, _ = encode(c, v)
	} else {
		frame = failureFrame(failure)
	}
	if rank == 0 {
		return frame, nil
	}
	return nil, mpi.Send(ctx, c.c, frame, rank-step, 0)
}

// dup returns a Comm whose messages cannot meet the program's, for a call that
// needs a function f. It refuses a call without one only after the Dup, so that
// the call still has its place among c's collectives.
func (c *Comm) dup(ctx context.Context, hasFunc bool) (*Comm, error) {
	private := *c
	var err error
	private.c, err = c.c.Dup(ctx)
	if hasFunc {
		return &private, err
	}
	mistake := fmt.Errorf("f is nil: %w", mpi.ErrInvalid)
	if err == nil {
		_ = private.finish(ctx, mistake) // which it returns
	}
	return nil, mistake
}

// finish closes the result of dup. After an error in communication it first
// revokes it, since other ranks may be waiting for this one.
func (c *Comm) finish(ctx context.Context, err error) error {
	if err != nil {
		c.c.Revoke()
	}
	if closeErr := c.c.Close(context.WithoutCancel(ctx)); err == nil {
		return closeErr
	}
	return err
}

// encodeAll always returns a frame for each rank.
func encodeAll[T any](c *Comm, values []T) (frames [][]byte, first error) {
	if len(values) != c.c.Size() {
		first = fmt.Errorf("values has %d entries, but there are %d ranks: %w", len(values), c.c.Size(), mpi.ErrInvalid)
		return slices.Repeat([][]byte{c.refuse(first)}, c.c.Size()), first
	}
	for _, v := range values {
		frame, err := encode(c, v)
		frames = append(frames, frame)
		if first == nil {
			first = err
		}
	}
	return frames, first
}

// decodeAll returns the first of errs, or else a value for each of sizes.
func decodeAll[T any](c *Comm, op string, frames []byte, sizes []int, errs ...error) ([]T, error) {
	for _, err := range errs {
		if err != nil {
			return nil, c.wrap(op, err)
		}
	}
	var values []T
	for rank, size := range sizes {
		v, err := decode[T](c, frames[:size], rank)
		if err != nil {
			return nil, c.wrap(op, err)
		}
		values, frames = append(values, v), frames[size:]
	}
	return values, nil
}

func sizesOf(frames [][]byte) (sizes []int) {
	for _, frame := range frames {
		sizes = append(sizes, len(frame))
	}
	return sizes
}

func roomFor(sizes []int) []byte {
	total := 0
	for _, size := range sizes {
		total += size
	}
	return make([]byte, total)
}
