package engine

import (
	"errors"
	"testing"
	"testing/synctest"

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
