package engine

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

func TestAWaitOnAnySourceOutlivesItsSendersWhileTheProgramWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newPair().comms[1]
		e, working := c.e, true
		e.config.Working = func() bool { return working }
		r := c.PostRecv(User, &datatype.Buffer{}, AnySource, 0)
		e.Deliver(0, &transport.Header{Kind: kindGoodbye}, nil)
		result := waitFor(t.Context(), r)
		watch := func(times int) {
			e.Lock()
			defer e.Unlock()
			for range times {
				e.watch()
			}
		}
		watch(10 * watchesWithoutSender)
		if r.Done() {
			t.Fatalf("it ended with %v while the program worked", r.Err)
		}
		working = false
		watch(2*watchesWithoutSender + 1)
		if err := <-result; err != nil || !errors.Is(r.Err, ErrNoSenderLeft) {
			t.Errorf("once the program was idle it ended with %v, %v", err, r.Err)
		}
	})
}

func TestOnlyARankWithNothingToWatchSleepsLong(t *testing.T) {
	const linked, unlinked = 0, 2
	for name, test := range map[string]struct {
		source        int
		untold, young bool
		want          time.Duration
	}{
		"for a linked rank":        {source: linked, want: idleWatchInterval},
		"for a rank with no link":  {source: unlinked, want: watchInterval},
		"for any source":           {source: AnySource, want: watchInterval},
		"under another launcher":   {source: linked, untold: true, want: watchInterval},
		"while the monitor sleeps": {source: linked, young: true, want: watchInterval},
	} {
		synctest.Test(t, func(t *testing.T) {
			e := newPairOfJobs(3, 3).comms[1].e
			e.config.ToldOfDeaths = !test.untold
			if !test.young {
				time.Sleep(2 * quietStart)
			}
			r := e.NewComm(WorldID+1, 1, FirstPeers(e.config.Size)).PostRecv(User, &datatype.Buffer{}, test.source, 0)
			if got := e.nextWatch(); got != watchInterval {
				t.Errorf("before a wait %s it sleeps for %v", name, got)
			}
			ctx, cancel := context.WithCancel(t.Context())
			result := waitFor(ctx, r)
			e.Lock()
			if got := e.nextWatch(); got != test.want {
				t.Errorf("in a wait %s it sleeps for %v, not %v", name, got, test.want)
			}
			e.Unlock()
			cancel()
			<-result
		})
	}
}
