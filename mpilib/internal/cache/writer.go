package cache

import "time"

const (
	// Below pastFrom, waiting for memory costs more than a [Writer] could gain.
	pastFrom = 8 << 10

	trialEvery = 2 << 20 // bytes
	// confirmAfter takes the place of trialEvery while the latest trial speaks for a change.
	confirmAfter  = 128 << 10
	votesToChange = 3
	// Writing past the cache spends memory bandwidth, which all cores share, so it must win by this factor.
	margin = 1.5
)

// A Writer copies into memory that another core has read before, and will read again.
//
// If the two cores share no cache, taking each line back from the reader can cost more than twice
// as much as writing it to memory. If they share one, it is the cheaper. A virtual machine hides
// which holds, and ranks move, so the Writer now and then times one copy of each kind.
//
// The zero Writer starts through the cache.
type Writer struct {
	past    bool
	votes   int     // trials in a row that spoke for the other way
	written int     // bytes since the last trial
	usual   float64 // time for a byte in the first copy of a trial; 0 between trials
}

// Copy copies src to dst. The two must not overlap.
func (w *Writer) Copy(dst, src []byte) {
	switch {
	case len(src) < pastFrom:
		Overwrite(dst, src)
	case w.written < trialEvery:
		w.written += len(src)
		write(dst, src, w.past)
	default:
		start := time.Now()
		write(dst, src, w.triesPast())
		w.note(float64(time.Since(start)+1) / float64(len(src)))
	}
}

func write(dst, src []byte, past bool) {
	if past {
		CopyPast(dst, src)
	} else {
		Overwrite(dst, src)
	}
}

// triesPast gives the way of a trial's next copy: first the usual one, and then the other.
func (w *Writer) triesPast() bool { return w.past == (w.usual == 0) }

// note takes the time for a byte of a trial's copy.
func (w *Writer) note(took float64) {
	if w.usual == 0 {
		w.usual = took
		return
	}
	through, past := w.usual, took
	if w.past {
		through, past = past, through
	}
	w.usual, w.written = 0, 0
	w.votes++
	switch {
	case w.past == (through > margin*past):
		w.votes = 0
	case w.votes == votesToChange: // an interrupt or a page fault can spoil any one trial
		w.past, w.votes = !w.past, 0
	default:
		w.written = trialEvery - confirmAfter
	}
}
