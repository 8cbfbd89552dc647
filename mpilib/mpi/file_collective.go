package mpi

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/layout"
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
	t := twoPhase{File: f, fileAccess: a, op: op}
	if err = t.run(ctx); err != nil {
		f.c.Revoke() // others may have gone on to a step that needs this rank
		return relabel(op, err)
	}
	if write {
		_ = f.noteLoss(t.failure)
	}
	return f.c.concur(context.WithoutCancel(ctx), op, t.failure)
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
	covered []byte // 1 for each byte of staging that is to be written
	failure error  // of this rank's system calls
}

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

	low, high := int32(maxStripe), int32(0)
	for _, runs := range asked {
		if len(runs) > 0 {
			low, high = min(low, runs[0].offset), max(high, runs[len(runs)-1].end())
		}
	}
	span := int(max(high-low, 0))
	t.staging = slices.Grow(t.staging[:0], span)[:span]
	theirs := make([]engine.Data, t.c.Size())
	for rank, runs := range asked {
		theirs[rank] = placeRuns(t.staging, runs, low)
	}
	if span == 0 {
		return t.exchange(ctx, mine, theirs)
	}

	if !t.write {
		t.failure = t.systemCall(t.staging, start+int64(low), false) // gaps and all
	}
	if err = t.exchange(ctx, mine, theirs); err == nil && t.write {
		t.failure = t.writeCovered(start+int64(low), theirs)
	}
	return err
}

// writeCovered writes the parts of the stripe that some rank has sent. Reading
// the gaps and writing them back would undo what others write there meanwhile.
func (t *twoPhase) writeCovered(offset int64, sent []engine.Data) error {
	if slices.ContainsFunc(sent, func(data engine.Data) bool { return data.Size() == len(t.staging) }) {
		return t.systemCall(t.staging, offset, true)
	}
	t.covered = append(t.covered[:0], make([]byte, len(t.staging))...)
	ones := bytes.Repeat([]byte{1}, min(len(t.staging), 16<<10))
	for _, data := range sent {
		data.Bytes = t.covered
		for from, size := 0, data.Size(); from < size; from += len(ones) {
			data.Unpack(ones[:min(len(ones), size-from)], from)
		}
	}
	for at := 0; ; {
		gap := bytes.IndexByte(t.covered[at:], 1)
		if gap < 0 {
			return nil
		}
		at += gap
		n := bytes.IndexByte(t.covered[at:], 0)
		if n < 0 {
			n = len(t.covered) - at
		}
		if err := t.systemCall(t.staging[at:][:n], offset+int64(at), true); err != nil {
			return err
		}
		at += n
	}
}

// takeStripe advances over this rank's bytes that lie in the given stripe, and
// returns where they lie there and in the buffer.
func (t *twoPhase) takeStripe(stripe int64) ([]stripeRun, engine.Data) {
	var runs []stripeRun
	from, start := t.done, stripe*int64(t.stripe)
	t.place.Runs(from, t.place.Size()-from, func(offset, length int) bool {
		within := t.offset + int64(offset) - start
		if within >= int64(t.stripe) {
			return false
		}
		take := min(length, t.stripe-int(within))
		runs = appendStripeRun(runs, int32(within), int32(take))
		t.done += take
		return take == length
	})
	return runs, t.data.Part(from, t.done-from)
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

// placeRuns returns runs as a layout of staging, which starts at offset origin
// of the stripe.
func placeRuns(staging []byte, runs []stripeRun, origin int32) engine.Data {
	parts := make([]layout.Part, len(runs))
	for i, r := range runs {
		parts[i] = layout.Part{Offset: int(r.offset - origin), Layout: layout.Repeat(int(r.count), int(r.stride), layout.Bytes(int(r.length)))}
	}
	return engine.Data{Bytes: staging, Layout: layout.Join(parts...)}
}
