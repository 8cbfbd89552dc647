package mpi

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/layout"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
)

// WriteAll is [File.Write] by all ranks at once, each with arguments of its own.
// They pass their elements to one rank on each node, which writes large aligned
// pieces and leaves any gaps untouched. The blocks of at must be in increasing
// order. A rank with nothing to write passes the zero Buffer and Region.
//
// It is collective, and fails on every rank if it fails on any.
func (f *File) WriteAll(ctx context.Context, src Buffer, offset int64, at Region) error {
	return f.collective(ctx, "File.WriteAll", src, offset, at, true)
}

// ReadAll is [File.Read] by all ranks at once, as [File.WriteAll] is to Write.
// The regions of different ranks may overlap.
func (f *File) ReadAll(ctx context.Context, dst Buffer, offset int64, at Region) error {
	return f.collective(ctx, "File.ReadAll", dst, offset, at, false)
}

func (f *File) collective(ctx context.Context, op string, b Buffer, offset int64, at Region, write bool) error {
	if f.prof != nil {
		defer f.prof.Begin(op, b.data.Size()).End()
	}
	if err := f.checkOpen(); err != nil {
		return f.c.opError(op, NoRank, AnyTag, err)
	}
	a, err := f.prepare(b, offset, at, write)
	if err == nil && at.unordered {
		err = invalid("the region at must have its blocks in increasing order, without overlap")
	}
	if err := f.c.concur(ctx, op, err); err != nil {
		return err
	}
	a.data.Type = engine.Type{} // a stripe may end in the middle of an element
	t := twoPhase{File: f, fileAccess: a, op: op}
	err = t.run(ctx)
	if err == nil {
		err = f.c.concur(ctx, op, t.failure)
	}
	if err != nil && ctx.Err() != nil {
		f.c.Revoke() // ctx may have ended between two steps
	}
	if write {
		_ = f.noteLoss(t.failure)
	}
	return relabel(op, err)
}

// A twoPhase is a collective read or write. Stripe s of the file belongs to
// aggregator s mod A, and each round handles A consecutive stripes, from the
// first that any rank still needs. So memory is bounded by one stripe on each
// aggregator and the lists of runs, and holes in the file cost no rounds.
type twoPhase struct {
	*File
	fileAccess
	op      string
	done    int    // bytes of this rank's buffer
	staging []byte // an aggregator's stripe
	failure error  // of this rank's system calls
}

// A stripeRun is a run of bytes within one stripe.
type stripeRun struct{ offset, length int32 }

func (t *twoPhase) run(ctx context.Context) error {
	const finished, failed = math.MaxInt64, -1
	for {
		next := int64(finished)
		t.place.Runs(t.done, t.place.Size()-t.done, func(offset, _ int) bool {
			next = (t.offset + int64(offset)) / int64(t.stripe)
			return false
		})
		if t.failure != nil {
			next = failed
		}
		first, err := AllreduceValue(ctx, t.c, next, Min)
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
	mine := make([]engine.Data, t.c.Size())
	var start int64 // of this rank's stripe, if it is an aggregator
	for i := range int64(len(t.aggregators)) {
		stripe := first + i
		aggregator := t.aggregators[stripe%int64(len(t.aggregators))]
		wanted[aggregator], mine[aggregator] = t.takeStripe(stripe)
		if aggregator == t.c.Rank() {
			start = stripe * int64(t.stripe)
		}
	}
	asked, err := deliver(ctx, t.c, wanted)
	if err != nil {
		return err
	}

	touched := mergeRuns(slices.Concat(asked...))
	theirs := make([]engine.Data, t.c.Size())
	if len(touched) == 0 {
		return t.exchange(ctx, mine, theirs)
	}
	low, last := touched[0].offset, touched[len(touched)-1]
	span := int(last.offset + last.length - low)
	t.staging = slices.Grow(t.staging[:0], span)[:span]
	for rank, runs := range asked {
		theirs[rank] = engine.Data{Bytes: t.staging, Layout: layoutOfRuns(runs, low)}
	}

	if !t.write {
		t.failure = t.systemCall(t.staging, start+int64(low), false) // gaps and all
		return t.exchange(ctx, mine, theirs)
	}
	if err := t.exchange(ctx, mine, theirs); err != nil {
		return err
	}
	for _, run := range touched {
		if t.failure = t.systemCall(t.staging[run.offset-low:][:run.length], start+int64(run.offset), true); t.failure != nil {
			break
		}
	}
	return nil
}

// takeStripe advances over this rank's bytes that lie in the given stripe, and
// returns where they lie there and in the buffer.
func (t *twoPhase) takeStripe(stripe int64) ([]stripeRun, engine.Data) {
	var runs []stripeRun
	from, size := t.done, int64(t.stripe)
	t.place.Runs(from, t.place.Size()-from, func(offset, length int) bool {
		at := t.offset + int64(offset)
		if at/size != stripe {
			return false
		}
		take := int(min(int64(length), size-at%size))
		runs = append(runs, stripeRun{int32(at % size), int32(take)})
		t.done += take
		return take == length
	})
	return runs, rma.Part(t.data, from, t.done-from)
}

// exchange moves a round's bytes between each rank's buffer, cut up by
// aggregator, and this rank's stripe, cut up by rank.
func (t *twoPhase) exchange(ctx context.Context, mine, theirs []engine.Data) error {
	in, out := mine, theirs
	if t.write {
		in, out = theirs, mine
	}
	p := t.c.NewPlan()
	p.op = t.op
	for rank, data := range in {
		if data.Size() > 0 {
			p.recv(engine.Service, Buffer{data: data}, rank, blockingTag)
		}
	}
	for rank, data := range out {
		if data.Size() > 0 {
			p.send(engine.Service, Buffer{data: data}, rank, blockingTag)
		}
	}
	return runOnce(ctx, p)
}

// mergeRuns sorts runs and joins those that touch, in place.
func mergeRuns(runs []stripeRun) []stripeRun {
	slices.SortFunc(runs, func(a, b stripeRun) int { return cmp.Compare(a.offset, b.offset) })
	merged := runs[:0]
	for _, run := range runs {
		if n := len(merged); n > 0 && run.offset <= merged[n-1].offset+merged[n-1].length {
			merged[n-1].length = max(merged[n-1].length, run.offset+run.length-merged[n-1].offset)
		} else {
			merged = append(merged, run)
		}
	}
	return merged
}

func layoutOfRuns(runs []stripeRun, origin int32) *layout.Layout {
	parts, block := make([]layout.Part, len(runs)), layout.Bytes(0)
	for i, run := range runs {
		if block.Size() != int(run.length) {
			block = layout.Bytes(int(run.length))
		}
		parts[i] = layout.Part{Offset: int(run.offset - origin), Layout: block}
	}
	return layout.Join(parts...)
}
