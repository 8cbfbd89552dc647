package cache

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"
)

// A trial is the times of the two ways to write.
type trial struct{ past, through time.Duration }

var (
	sharedCache   = trial{past: 600, through: 250}
	nearlyEqual   = trial{past: 600, through: 700}
	separateCache = trial{past: 600, through: 1400}
	interrupted   = trial{past: 600, through: 50_000}
	stoppedClock  = trial{}
)

// usesPast has w write for as long as a change takes, by copies that only take their time. It reports which way w then takes.
func usesPast(w *Writer, times trial) (past bool) {
	by := ways{
		past: func(_, _ []byte) {
			past = true
			time.Sleep(times.past)
		},
		through: func(_, _ []byte) {
			past = false
			time.Sleep(times.through)
		},
	}
	payload := make([]byte, confirmAfter)
	for range trialEvery/confirmAfter + 2*votesToChange + 2 {
		w.copyBy(by, payload, payload)
	}
	w.written = 0 // so that the last copy is no trial
	w.copyBy(by, payload, payload)
	return past
}

func TestWriterFollowsItsReaderFromCacheToCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var w Writer
		for i, step := range []struct {
			times trial
			past  bool
		}{
			{sharedCache, false}, {nearlyEqual, false}, {separateCache, true}, {nearlyEqual, true},
			{sharedCache, false}, {separateCache, true}, {stoppedClock, false},
		} {
			if past := usesPast(&w, step.times); past != step.past {
				t.Fatalf("in step %d, with times of %+v, writing past the cache is %v", i, step.times, past)
			}
		}
	})
}

func TestWriterIgnoresSpoiltTrials(t *testing.T) {
	var w Writer
	for range 10 {
		for range votesToChange - 1 {
			w.vote(interrupted.past, interrupted.through)
			if w.past || w.written != trialEvery-confirmAfter {
				t.Fatalf("an interrupted trial left %+v", w)
			}
		}
		w.vote(sharedCache.past, sharedCache.through)
		if w != (Writer{}) {
			t.Fatalf("a trial that agreed left %+v", w)
		}
	}
}

func TestWriterCopiesInEveryState(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	src := make([]byte, 3*pastFrom)
	for i := range src {
		src[i] = byte(1 + random.IntN(255))
	}
	for _, state := range []Writer{{}, {past: true}, {written: trialEvery}} {
		for range 100 {
			at, n := random.IntN(LineSize), random.IntN(len(src))
			got, want := make([]byte, len(src)+LineSize), make([]byte, len(src)+LineSize)
			copy(want[at:], src[:n])
			w := state
			w.Copy(got[at:], src[:n])
			if !bytes.Equal(got, want) {
				t.Fatalf("%+v copied %d bytes at %d wrongly", state, n, at)
			}
		}
	}
}

func TestWriterMakesATrialOnceEnoughIsWritten(t *testing.T) {
	src, dst := make([]byte, pastFrom), make([]byte, pastFrom)
	for _, past := range []bool{false, true} {
		w := Writer{past: past}
		for range trialEvery / pastFrom {
			w.Copy(dst, src)
			w.Copy(dst, src[:pastFrom-1]) // which does not count
		}
		if w != (Writer{past: past, written: trialEvery}) {
			t.Fatalf("before its trial it is %+v", w)
		}
		if w.Copy(dst, src); w.written >= trialEvery {
			t.Fatalf("after its trial it is %+v", w)
		}
	}
}
