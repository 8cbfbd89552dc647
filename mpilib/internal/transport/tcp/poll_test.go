package tcp

import (
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

// pacedRank returns a rank with two peers, whose clock moves only when the test moves it.
func pacedRank(t *testing.T) (r rank, peers []*transporttest.Rank, now *time.Duration) {
	ranks := transporttest.Star(t, Driver, 3)
	r, now = rank{ranks[0], ranks[0].Transport.(*Transport)}, new(time.Duration)
	r.clock = func() time.Duration { return *now }
	return r, ranks[1:], now
}

func TestPacedPollsMakeFewSystemCalls(t *testing.T) {
	const polls, pollTime = 1000, 50 * time.Nanosecond
	r, _, now := pacedRank(t)
	count := func(paced bool) uint64 {
		r.Pace(paced)
		before := r.pollCalls
		for range polls {
			*now += pollTime
			r.Poll()
		}
		return r.pollCalls - before
	}
	if paced, unpaced := count(true), count(false); paced != 25 || unpaced != polls {
		t.Errorf("%d polls made %d system calls while paced, and %d after", polls, paced, unpaced)
	}
	for range hotStreak {
		r.noteDelivery(r.links.Get(1))
	}
	if paced := count(true); paced != 50 || r.hot == nil {
		t.Errorf("%d polls made %d system calls beside a hot link", polls, paced)
	}
}

func TestPacingDelaysAFrameByOneIntervalAtMost(t *testing.T) {
	r, peers, now := pacedRank(t)
	for range hotStreak {
		r.noteDelivery(r.links.Get(1))
	}
	arrive := func() {
		if !peers[1].Send(0, nil) || !r.Readable(time.Minute) {
			t.Fatal("the frame did not arrive")
		}
	}
	steps := []struct {
		name    string
		before  func()
		arrived int
	}{
		{"with nothing sent", func() { r.Pace(true) }, 0},
		{"within the interval", arrive, 0},
		{"after the interval", func() { *now += longestInterval }, 1},
		{"straight after a frame", arrive, 2},
		{"with nothing more sent", func() {}, 2},
		{"once pacing is off", func() { arrive(); r.Pace(false) }, 3},
	}
	for _, step := range steps {
		step.before()
		r.Poll()
		if got := len(r.Frames[2]); got != step.arrived {
			t.Fatalf("%s, %d frames have been delivered, not %d", step.name, got, step.arrived)
		}
	}
}

func TestPacingLooksMoreOftenJustAfterTraffic(t *testing.T) {
	const pollTime = 10 * time.Nanosecond
	r, peers, now := pacedRank(t)
	r.Pace(true)
	for name, traffic := range map[string]func() bool{
		"sending":   func() bool { return r.Rank.Send(1, nil) },
		"receiving": func() bool { return peers[0].Send(0, nil) && r.Readable(time.Minute) && r.Poll() },
	} {
		*now += longestInterval
		if !traffic() {
			t.Fatalf("%s failed", name)
		}
		start, looked := *now, *now
		var gap time.Duration
		for *now-start < 100*longestInterval {
			*now += pollTime
			before := r.pollCalls
			r.Poll()
			if r.pollCalls > before {
				gap, looked = *now-looked, *now
			}
			if limit := shortestInterval + pollTime + (*now-start)/intervalGrowth; gap > limit {
				t.Fatalf("%v after %s, the links were left alone for %v", *now-start, name, gap)
			}
		}
		if gap != longestInterval {
			t.Errorf("long after %s, the links are left alone for %v", name, gap)
		}
	}
}

func TestAHastenedPollLooksAtEveryLink(t *testing.T) {
	for _, paced := range []bool{false, true} {
		r, peers, _ := pacedRank(t)
		for range hotStreak {
			r.noteDelivery(r.links.Get(1))
		}
		r.Pace(paced)
		r.Poll() // which finds nothing
		if !peers[1].Send(0, nil) || !r.Readable(time.Minute) {
			t.Fatal("the frame did not arrive")
		}
		r.Hasten()
		r.Poll()
		if len(r.Frames[2]) != 1 {
			t.Errorf("paced %v: the frame beside a hot link was not delivered", paced)
		}
	}
}
