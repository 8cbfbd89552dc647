package cache

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// costs are the times for a byte of the two ways to write.
type costs struct{ through, past float64 }

var (
	sharedCache   = costs{through: 0.04, past: 0.06}
	nearlyEqual   = costs{through: 0.08, past: 0.06}
	separateCache = costs{through: 0.16, past: 0.06}
)

// trial gives w the times of one trial's two copies.
func trial(w *Writer, c costs) {
	for range 2 {
		if w.triesPast() {
			w.note(c.past)
		} else {
			w.note(c.through)
		}
	}
}

func TestWriterFollowsItsReaderFromCacheToCache(t *testing.T) {
	var w Writer
	for i, step := range []struct {
		costs
		past bool
	}{{sharedCache, false}, {nearlyEqual, false}, {separateCache, true}, {separateCache, true}, {nearlyEqual, false}, {separateCache, true}, {sharedCache, false}} {
		for range votesToChange {
			trial(&w, step.costs)
		}
		if w.past != step.past {
			t.Fatalf("in step %d, costs of %v left past at %v", i, step.costs, w.past)
		}
	}
}

func TestWriterIgnoresSpoiltTrials(t *testing.T) {
	var w Writer
	for range 10 {
		for range votesToChange - 1 {
			trial(&w, costs{through: 100, past: sharedCache.past})
			if w.past || w.written != trialEvery-confirmAfter {
				t.Fatalf("a slow copy through the cache left %+v", w)
			}
		}
		trial(&w, sharedCache)
		if w != (Writer{}) {
			t.Fatalf("a trial that agreed left %+v", w)
		}
	}
}

func TestWriterCopiesInEveryState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	src := make([]byte, 4*pastFrom)
	for i := range src {
		src[i] = byte(1 + random.IntN(255))
	}
	for _, past := range []bool{false, true} {
		w, trials := Writer{past: past}, 0
		for trials < 3 {
			at, n := random.IntN(LineSize), random.IntN(len(src))
			got, want := make([]byte, len(src)+LineSize), make([]byte, len(src)+LineSize)
			copy(want[at:], src[:n])
			inTrial := w.usual != 0
			w.Copy(got[at:], src[:n])
			if !bytes.Equal(got, want) {
				t.Fatalf("%+v copied %d bytes at %d wrongly", w, n, at)
			}
			if inTrial && w.usual == 0 {
				trials++
			}
		}
	}
}
