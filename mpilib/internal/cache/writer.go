package cache

import (
	"sync/atomic"
	"time"
)

const (
	// Below pastFrom, waiting for memory costs more than a [Writer] could gain.
	pastFrom = 8 << 10

	trialEvery = 8 << 20 // bytes
	// confirmAfter takes the place of trialEvery while the latest trial speaks for a change.
	confirmAfter  = 128 << 10
	votesToChange = 3
)

// A Writer copies into memory that another core has read before, and will read again.
//
// If the two cores share no cache, taking each line back from the reader can cost more than twice
// as much as writing it to memory. If they share one, it is the cheaper. A virtual machine hides
// which holds, and ranks move, so the Writer now and then times both ways.
//
// The zero Writer starts through the cache.
type Writer struct {
	past    bool
	votes   int // trials in a row that spoke for the other way
	written int // bytes since the last trial
}

// Copy copies src to dst. The two must not overlap.
func (w *Writer) Copy(dst, src []byte) {
	if len(src) < pastFrom {
		Overwrite(dst, src)
		return
	}
	w.copyBy(ways{past: CopyPast, through: Overwrite}, dst, src)
}

// ways are the two copies, which tests replace.
type ways struct{ past, through func(dst, src []byte) }

func (w *Writer) copyBy(by ways, dst, src []byte) {
	switch {
	case w.written >= trialEvery:
		w.vote(by.timeHalves(dst, src))
	case w.past:
		w.written += len(src)
		by.past(dst, src)
	default:
		w.written += len(src)
		by.through(dst, src)
	}
}

// timeHalves copies half of src each way. Two whole copies would not compare, since only one's source may be cached.
func (by ways) timeHalves(dst, src []byte) (past, through time.Duration) {
	half := len(src) / 2 &^ (LineSize - 1)
	start := afterStores()
	by.past(dst, src[:half])
	middle := afterStores()
	by.through(dst[half:], src[half:])
	return middle.Sub(start), afterStores().Sub(middle)
}

// afterStores reads the clock once all stores have left the core, which an atomic one waits for.
func afterStores() time.Time {
	var fence atomic.Bool
	fence.Store(true)
	return time.Now()
}

func (w *Writer) vote(past, through time.Duration) {
	if !w.past {
		past += past / 4 // it spends memory bandwidth, which all cores share, so it must win clearly to start
	}
	pastWins := past < through
	w.written = 0
	w.votes++
	switch {
	case pastWins == w.past:
		w.votes = 0
	case w.votes == votesToChange: // an interrupt or a page fault can spoil any one trial
		w.past, w.votes = pastWins, 0
	default:
		w.written = trialEvery - confirmAfter
	}
}
