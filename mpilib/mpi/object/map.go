package object

import (
	"context"
	"fmt"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Map calls f once for each of the root's inputs, on whichever rank is free, and
// returns the results on the root, in the order of the inputs. Other ranks'
// inputs are not read, and they get nil. Every rank runs one call at a time,
// the root included, and always on a copy of the input.
//
// Once a call has failed no more are started, and every rank returns an error
// that names the input. Map does not outlive a rank: the farm example shows how
// to do that.
//
// It is collective.
func Map[In, Out any](ctx context.Context, c *Comm, inputs []In, f func(context.Context, In) (Out, error), root int) ([]Out, error) {
	c.checkRoot("Map", root)
	private, err := c.dup(ctx, f != nil)
	if err != nil {
		return nil, c.wrap("Map", err)
	}
	// A broadcast finds a root that is out of range or not the same everywhere.
	if err := wait(ctx, mpi.Ibcast(private.c, []byte{0}, root)); err != nil {
		return nil, c.wrap("Map", private.finish(ctx, err))
	}

	var results []Out
	var verdict []byte
	var dealErr error
	var dealer sync.WaitGroup
	if c.c.Rank() == root {
		dealer.Go(func() {
			results, verdict, dealErr = deal[In, Out](ctx, private, inputs)
			if dealErr != nil {
				private.c.Revoke()
			}
		})
	}
	own, err := work(ctx, private, f, root)
	if err != nil {
		private.c.Revoke()
	}
	dealer.Wait()
	if dealErr != nil {
		err = dealErr
	}
	if err == nil {
		verdict, err = private.bcastFrame(ctx, verdict, root)
	}
	err = private.finish(ctx, err)
	if err != nil {
		return nil, c.wrap("Map", err)
	}
	if verdict[0] != frameValue {
		return nil, c.wrap("Map", &remoteError{string(verdict[1:]), causeOf(verdict, own)})
	}
	return results, nil
}

// causeOf returns what errors.Is finds in a failed Map: this rank's own error
// from f, or else the kind of the verdict.
func causeOf(verdict []byte, own error) error {
	if own != nil {
		return own
	}
	return errorKinds[verdict[0]]
}

const (
	tagInput = iota // an empty one means stop
	tagResult
)

// deal keeps every rank supplied with an input, and returns the results and a
// frame that says whether all went well.
func deal[In, Out any](ctx context.Context, c *Comm, inputs []In) (results []Out, verdict []byte, err error) {
	results = make([]Out, len(inputs))
	holds := make([]int, c.c.Size()) // the input that each rank works on
	next, busy := 0, 0
	var failure error
	supply := func(rank int) error {
		if next == len(inputs) || failure != nil {
			return mpi.Send[byte](ctx, c.c, nil, rank, tagInput)
		}
		frame, _ := encode(c, inputs[next]) // a failure comes back as the result
		holds[rank], next, busy = next, next+1, busy+1
		return mpi.Send(ctx, c.c, frame, rank, tagInput)
	}

	// The root comes last, since its work may hold up this goroutine.
	for i := range holds {
		if err := supply((c.c.Rank() + 1 + i) % len(holds)); err != nil {
			return nil, nil, err
		}
	}
	for ; busy > 0; busy-- {
		frame, status, err := c.recvFrame(ctx, mpi.AnySource, tagResult)
		if err != nil {
			return nil, nil, err
		}
		i := holds[status.Source]
		results[i], err = decode[Out](c, frame, status.Source)
		if err != nil && failure == nil {
			failure = fmt.Errorf("inputs[%d]: %w", i, err)
		}
		if err := supply(status.Source); err != nil {
			return nil, nil, err
		}
	}
	if failure != nil {
		return nil, failureFrame(failure), nil
	}
	return results, []byte{frameValue}, nil
}

// work serves inputs until it is told to stop, and returns any error of f as own.
func work[In, Out any](ctx context.Context, c *Comm, f func(context.Context, In) (Out, error), root int) (own, err error) {
	for {
		frame, status, err := c.recvFrame(ctx, root, tagInput)
		if err != nil || len(frame) == 0 {
			return own, err
		}
		input, failure := decode[In](c, frame, status.Source)
		if failure == nil {
			var result Out
			result, own = f(ctx, input)
			if own == nil {
				frame, _ = encode(c, result)
			}
			failure = own
		}
		if failure != nil {
			frame = failureFrame(failure)
		}
		if err := mpi.Send(ctx, c.c, frame, root, tagResult); err != nil {
			return own, err
		}
	}
}
