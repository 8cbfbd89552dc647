package engine

import (
	"testing"
	"testing/synctest"
	"time"
)

// probeInVain tests for a message as Iprobe does, and then lets time pass.
func probeInVain(c *Comm, times int, between time.Duration) {
	for range times {
		c.e.BeginTest()
		c.PostProbe(User, 0, 7).GiveUp("Iprobe")
		c.e.policy.afterIdleTest()
		c.e.EndTest()
		time.Sleep(between)
	}
}

// startPolling returns once the engine has seen rank 1 poll in a loop.
func startPolling(t *testing.T, p *pair, between time.Duration) Snapshot {
	t.Helper()
	c := p.comms[1]
	time.Sleep(time.Second)
	probeInVain(c, 2, between)
	if waits := c.e.Snapshot().Waits; len(waits) > 0 {
		t.Fatalf("tests that were not timed gave %+v", waits)
	}
	probeInVain(c, 2, between)
	return c.e.Snapshot()
}

func TestPollingIsAWaitAndNoProgress(t *testing.T) {
	for _, between := range []time.Duration{0, 3 * time.Millisecond, 3 * time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			p := newPair()
			c := p.comms[1]
			first := startPolling(t, p, between)
			probeInVain(c, 2*testsPerSeries, between)
			second := c.e.Snapshot()
			if len(second.Waits) != 1 || second.Progress != first.Progress {
				t.Fatalf("got %+v, and then %+v", first, second)
			}
			if w := second.Waits[0]; w.Op != "Iprobe" || w.Peer != 0 || w.Tag != 7 || !w.Polling {
				t.Errorf("got %+v", w)
			}
			if loops := c.e.PollingLoops(); len(loops) != 1 || loops[0].Gap != between/slowdown {
				t.Errorf("with %v between tests, got %+v", between, loops)
			}
		})
	}
}

func TestARankThatStopsPollingWaitsNoLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair()
		e := p.comms[1].e
		startPolling(t, p, time.Second)
		time.Sleep(2 * time.Second)
		if len(e.Snapshot().Waits) != 1 {
			t.Error("a loop that doubles its sleep has been taken for ended")
		}
		time.Sleep(2 * time.Second)
		if waits := e.Snapshot().Waits; len(waits) > 0 || e.PollingLoops() != nil {
			t.Errorf("got %+v", waits)
		}
	})
}

func TestProgressEndsTheTimingOfTests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair()
		e := p.comms[1].e
		startPolling(t, p, 0)
		p.recv(8, 1)
		p.send(1, 8, 1)
		p.drain()
		probeInVain(p.comms[1], 2, 0)
		if waits := e.Snapshot().Waits; len(waits) > 0 || e.TimesTests() {
			t.Errorf("tests are still timed, or there are waits: %+v", waits)
		}
	})
}
