package core

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

// AccessAll is [File.Access] by all ranks at once, each with a place of its own
// whose runs ascend. They pass their bytes through one rank on each node. If the
// file ends too soon for any rank, each gets the error, and as much as there is for it.
func (f *File) AccessAll(ctx context.Context, op string, a FileAccess, mistake error) (moved int, err error) {
	if f.profile != nil {
		defer f.profile.Begin(op, a.Buffer.Size()).End()
	}
	err = f.accessAll(ctx, op, a, mistake)
	switch {
	case err == nil:
		return a.Buffer.Size(), nil
	case a.Write:
		_ = f.noteWrite(err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		// The rounds stop at the first stripe that is short, and do not say who lacks what.
		moved, own := f.access(ctx, a, nil)
		return moved, cmp.Or(own, err)
	}
	return 0, err
}

func (f *File) accessAll(ctx context.Context, op string, a FileAccess, mistake error) error {
	if err := f.checkOpen(); err != nil {
		return err
	}
	if err := f.c.allOrNone(ctx, op, cmp.Or(mistake, f.checkMode(a.Write))); err != nil {
		return err
	}
	t := twoPhase{File: f, FileAccess: a, op: op}
	return t.complete(ctx)
}

// A twoPhase is a collective read or write. Stripe s of the file belongs to
// aggregator s mod A, and each round handles A consecutive stripes, from the
// first that any rank still needs. So memory is bounded by one stripe on each
// aggregator and the lists of runs, and holes in the file cost no rounds.
type twoPhase struct {
	*File
	FileAccess
	*stripeBuffer
	op      string
	done    int   // bytes of this rank's buffer
	failure error // of this rank's system calls
}

// A stripeBuffer is an aggregator's memory.
type stripeBuffer struct {
	staging []byte   // its stripe
	covered coverage // of staging
}

// stripeBuffers saves each call from clearing a new stripe and faulting it in.
var stripeBuffers = sync.Pool{New: func() any { return new(stripeBuffer) }}

// A stripeRun is count runs of bytes within one stripe, at equal distances. The
// runs of a box take few of these.
type stripeRun struct{ offset, length, count, stride int32 }

func (r stripeRun) end() int32 { return r.offset + (r.count-1)*r.stride + r.length }

func appendStripeRun(runs []stripeRun, offset, length int32) []stripeRun {
	if len(runs) > 0 && runs[len(runs)-1].length == length {
		last := &runs[len(runs)-1]
		if last.count == 1 {
			last.stride = offset - last.offset
		}
		if offset-last.offset == last.count*last.stride {
			last.count++
			return runs
		}
	}
	return append(runs, stripeRun{offset, length, 1, 0})
}

// complete runs all rounds, and ends in the same way on every rank.
func (t *twoPhase) complete(ctx context.Context) error {
	t.stripeBuffer = stripeBuffers.Get().(*stripeBuffer)
	if err := t.run(ctx); err != nil {
		t.c.RevokeFor(t.op, err) // others may have gone on to a step that needs this rank
		return err
	}
	stripeBuffers.Put(t.stripeBuffer)
	return t.c.allOrNone(context.WithoutCancel(ctx), t.op, t.failure)
}

func (t *twoPhase) run(ctx context.Context) error {
	const finished, failed = math.MaxInt64, -1
	for {
		next := int64(finished)
		t.Place.Runs(t.done, t.Place.Size()-t.done, func(offset, _ int) bool {
			next = (t.Offset + int64(offset)) / int64(t.stripe)
			return false
		})
		if t.failure != nil {
			next = failed
		}
		lowest := []int64{next}
		err := allreduce(ctx, t.c, lowest, reduce.Min)
		first := lowest[0]
		if err != nil || first == finished || first == failed {
			return err
		}
		if err := t.round(ctx, first); err != nil {
			return err
		}
	}
}

func (t *twoPhase) round(ctx context.Context, first int64) error {
	wanted := make([][]stripeRun, t.c.Size())
	mine := make([]datatype.Buffer, t.c.Size())
	var start int64 // of this rank's stripe, if it is an aggregator
	for i := range int64(len(t.aggregators)) {
		stripe := first + i
		aggregator := t.aggregators[stripe%int64(len(t.aggregators))]
		wanted[aggregator], mine[aggregator] = t.takeStripe(stripe)
		if aggregator == t.c.Rank() {
			start = stripe * int64(t.stripe)
		}
	}
	asked, err := alltoallLists(ctx, t.c, wanted)
	if err != nil {
		return err
	}

	low, high := int32(MaxStripe), int32(0)
	for _, runs := range asked {
		if len(runs) > 0 {
			low, high = min(low, runs[0].offset), max(high, runs[len(runs)-1].end())
		}
	}
	span := int(max(high-low, 0))
	t.staging = slices.Grow(t.staging[:0], span)[:span]
	theirs := make([]datatype.Buffer, t.c.Size())
	for rank, runs := range asked {
		theirs[rank] = placeRuns(t.staging, runs, low)
	}
	if span == 0 {
		return t.exchange(ctx, mine, theirs)
	}

	if !t.Write {
		var n int
		n, t.failure = t.systemCall(t.staging, start+int64(low), false) // gaps and all
		clear(t.staging[n:])                                            // or ranks would get the bytes of an earlier call
	}
	err = t.exchange(ctx, mine, theirs)
	if err == nil && t.Write {
		t.failure = t.writeCovered(start, low, asked)
	}
	return err
}

// writeCovered writes the parts of the stripe that some rank has sent; staging starts at offset origin
// of it. Reading the gaps and writing them back would undo what others write there meanwhile.
func (t *twoPhase) writeCovered(stripeStart int64, origin int32, sent [][]stripeRun) error {
	t.covered = t.covered.reset(len(t.staging))
	for _, runs := range sent {
		for _, r := range runs {
			for i := range r.count {
				t.covered.add(int(r.offset-origin+i*r.stride), int(r.length))
			}
		}
	}
	for at, n := range t.covered.runs() {
		if _, err := t.systemCall(t.staging[at:][:n], stripeStart+int64(origin)+int64(at), true); err != nil {
			return err
		}
	}
	return nil
}

// takeStripe advances over this rank's bytes that lie in the given stripe, and
// returns where they lie there and in the buffer.
func (t *twoPhase) takeStripe(stripe int64) ([]stripeRun, datatype.Buffer) {
	var runs []stripeRun
	from, start := t.done, stripe*int64(t.stripe)
	t.Place.Runs(from, t.Place.Size()-from, func(offset, length int) bool {
		within := t.Offset + int64(offset) - start
		if within >= int64(t.stripe) {
			return false
		}
		take := min(length, t.stripe-int(within))
		runs = appendStripeRun(runs, int32(within), int32(take))
		t.done += take
		return take == length
	})
	return runs, t.Buffer.Part(from, t.done-from)
}

// exchange moves a round's bytes between each rank's buffer, cut up by
// aggregator, and this rank's stripe, cut up by rank.
func (t *twoPhase) exchange(ctx context.Context, mine, theirs []datatype.Buffer) error {
	in, out := mine, theirs
	if t.Write {
		in, out = theirs, mine
	}
	p := t.c.newCollectivePlan(t.op)
	for rank, data := range in {
		if data.Size() > 0 {
			p.CollectiveRecv(data, rank)
		}
	}
	for rank, data := range out {
		if data.Size() > 0 {
			p.CollectiveSend(data, rank)
		}
	}
	p.AssumeApart() // or ranks have chosen to write the same bytes
	return p.RunOnce(ctx)
}

// placeRuns returns runs as a layout of staging, which starts at offset origin
// of the stripe.
func placeRuns(staging []byte, runs []stripeRun, origin int32) datatype.Buffer {
	parts := make([]datatype.Part, len(runs))
	for i, r := range runs {
		parts[i] = datatype.Part{Offset: int(r.offset - origin), Layout: datatype.Repeat(int(r.count), int(r.stride), datatype.Bytes(int(r.length)))}
	}
	return datatype.Buffer{Bytes: staging, Layout: datatype.Join(parts...)}
}
