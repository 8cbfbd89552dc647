package object_test

import (
	"context"
	"encoding/json"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// The results of correct use are checked by package modelcheck.

func refused(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q that mentions %q", err, kind, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func roundTrip[T any](t *testing.T, sender, receiver *object.Comm, v T) (got T, sendErr, recvErr error) {
	sent := make(chan error)
	go func() { sent <- object.Send(t.Context(), sender, v, 0, 0) }()
	got, _, recvErr = object.Recv[T](t.Context(), receiver, 0, 0)
	return got, <-sent, recvErr
}

func TestSendAndRecvFailTogether(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		c, strict := object.New(world), object.New(world, object.Limit(100))
		_, sendErr, recvErr := roundTrip(t, c, c, func() {})
		refused(t, sendErr, object.ErrCodec, "func()")
		refused(t, recvErr, object.ErrCodec, "from rank 0")

		_, sendErr, recvErr = roundTrip(t, strict, c, make([]byte, 200))
		refused(t, sendErr, object.ErrTooLarge, "the limit is 100")
		refused(t, recvErr, object.ErrTooLarge, "the limit is 100")
		for _, size := range []int{200, 1 << 20} {
			_, sendErr, recvErr = roundTrip(t, c, strict, make([]byte, size))
			if sendErr != nil {
				t.Error(sendErr)
			}
			refused(t, recvErr, object.ErrTooLarge, "object.Limit")
		}

		_, _, recvErr = roundTrip(t, c, object.New(world, object.Codec(json.Marshal, json.Unmarshal)), 1)
		refused(t, recvErr, object.ErrCodec, "decode a int")
		_, sendErr, _ = roundTrip(t, object.New(world, object.Limit(0)), c, 1)
		refused(t, sendErr, mpi.ErrInvalid, "Limit is 0")
		_, _, recvErr = roundTrip(t, c, object.New(world, object.Codec(nil, nil)), 1)
		refused(t, recvErr, mpi.ErrInvalid, "Codec")

		if got, sendErr, recvErr := roundTrip[*int](t, c, c, nil); got != nil || sendErr != nil || recvErr != nil {
			t.Errorf("a nil pointer gave %v, %v, %v", got, sendErr, recvErr)
		}
		if got, status, err := object.Recv[string](t.Context(), c, mpi.NoRank, 0); got != "" || status.Count != 0 || err != nil {
			t.Errorf("NoRank gave %q, %+v, %v", got, status, err)
		}
	}, mpitest.ExpectErrors(object.ErrCodec, mpi.ErrInvalid))
}

func TestOneRanksBadValueLeavesNobodyWaiting(t *testing.T) {
	mpitest.Run(t, 4, func(t *testing.T, world *mpi.Comm) {
		ctx, c, v := t.Context(), object.New(world, object.Limit(100)), "small"
		if world.Rank() == 3 {
			v = strings.Repeat("large", 100)
		}
		tooLarge := func(err error) { t.Helper(); refused(t, err, object.ErrTooLarge, "the limit is 100") }
		tooLarge(errorOf(object.Bcast(ctx, c, v, 3)))
		tooLarge(errorOf(object.Allgather(ctx, c, v)))
		tooLarge(errorOf(object.Scatter(ctx, c, slices.Repeat([]string{v}, 4), 3)))
		tooLarge(errorOf(object.Alltoall(ctx, c, slices.Repeat([]string{v}, 4))))
		tooLarge(errorOf(object.Allreduce(ctx, c, v, func(a, _ string) string { return a })))
		if _, err := object.Gather(ctx, c, v, 0); world.Rank()%3 == 0 {
			tooLarge(err)
		}
		refused(t, errorOf(object.Scatter(ctx, c, []int{1}, 0)), mpi.ErrInvalid, "values has 1 entries")
		refused(t, errorOf(object.Bcast(ctx, c, 1, 4)), mpi.ErrInvalid, "root")

		// A rank with a lower limit allocates nothing, and the others hear of it.
		mixed := object.New(world, object.Limit(100+world.Rank()<<20))
		tooLarge(errorOf(object.Bcast(ctx, mixed, make([]byte, 5000), 2)))
	}, mpitest.ExpectErrors(object.ErrCodec, mpi.ErrInvalid))
}

// The first input is held until all the others are done, which no fixed division
// of the work could survive.
func TestMapGivesWorkToFreeRanks(t *testing.T) {
	const inputs = 30
	var done atomic.Int32
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		square := func(ctx context.Context, i int) (int, error) {
			for i == 0 && done.Load() < inputs-1 && ctx.Err() == nil {
				runtime.Gosched()
			}
			done.Add(1)
			return i * i, nil
		}
		var in, want []int
		for i := 0; i < inputs && world.Rank() == 1; i++ {
			in, want = append(in, i), append(want, i*i)
		}
		if got, err := object.Map(t.Context(), object.New(world), in, square, 1); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v, %v", got, err)
		}
		if got, err := object.Map(t.Context(), object.New(world), nil, square, 0); err != nil || len(got) > 0 {
			t.Errorf("no inputs gave %v, %v", got, err)
		}
	})
	if done.Load() != inputs {
		t.Errorf("f ran %d times", done.Load())
	}
}

func TestMapStopsAtTheFirstError(t *testing.T) {
	errOdd := errors.New("seven is odd")
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		inputs, failedHere := make([]int, 20), false
		inputs[7] = 7
		_, err := object.Map(t.Context(), object.New(world), inputs, func(_ context.Context, i int) (int, error) {
			if i == 7 {
				failedHere = true
				return 0, errOdd
			}
			return 0, nil
		}, 0)
		if err == nil || !strings.Contains(err.Error(), "inputs[7]") || !strings.Contains(err.Error(), "seven is odd") || errors.Is(err, errOdd) != failedHere {
			t.Errorf("got %v", err)
		}
	})
}

func TestMapEndsWhenARankDies(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, world *mpi.Comm) {
		_, err := object.Map(t.Context(), object.New(world), make([]int, 20), func(context.Context, int) (int, error) {
			if world.Rank() == 2 {
				mpitest.Kill(t)
			}
			return 0, nil
		}, 0)
		if !errors.Is(err, mpi.ErrRankFailed) && !errors.Is(err, mpi.ErrRevoked) {
			t.Errorf("got %v", err)
		}
	})
}

func TestFrameVectors(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, world *mpi.Comm) {
		ctx, c := t.Context(), object.New(world, object.Codec(json.Marshal, json.Unmarshal))
		for frame, kind := range map[string]error{
			"\x00[1,2]": nil, "\x01why": object.ErrTooLarge, "\x02why": object.ErrCodec, "\x03why": mpi.ErrInvalid,
			"": object.ErrCodec, "\x05": object.ErrCodec, "\x00[1,": object.ErrCodec,
		} {
			send := mpi.Isend(world, []byte(frame), 0, 0)
			got, _, err := object.Recv[[]int](ctx, c, 0, 0)
			if !errors.Is(err, kind) || err == nil && !slices.Equal(got, []int{1, 2}) || mpi.WaitAll(ctx, send) != nil {
				t.Errorf("frame %q gave %v, %v", frame, got, err)
			}
		}
	}, mpitest.ExpectErrors(object.ErrCodec, mpi.ErrInvalid))
}
