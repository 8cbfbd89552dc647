package engine

import (
	"context"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// pacedWire counts its polls by whether they were paced.
type pacedWire struct {
	wire
	paced, hastened bool
	polls           map[bool]int
}

func (w *pacedWire) Pace(on bool) { w.paced = on }
func (w *pacedWire) Hasten()      { w.hastened = true }

func (w *pacedWire) Poll() bool {
	w.polls[w.paced && !w.hastened]++
	w.hastened = false
	return false
}

type directWire struct{ wire }

func (*directWire) Peek(int, int) (*transport.Header, []byte) { return nil, nil }
func (*directWire) Skip(int, int)                             {}

type neverReady struct{}

func (neverReady) Ready(bool) bool { return false }

func TestOnlyAWaitForOneDirectPeerIsPaced(t *testing.T) {
	const near, far, unlinked = 1, 2, 3
	receive := func(from int) func(*Comm) wait {
		return func(c *Comm) wait {
			r := c.PostRecv(User, &datatype.Buffer{}, from, 0)
			return wait{request: r, id: r.id}
		}
	}
	condition := func(rank int) func(*Comm) wait {
		return func(c *Comm) wait { return wait{condition: neverReady{}, comm: c, rank: rank} }
	}
	for name, test := range map[string]struct {
		wait  func(*Comm) wait
		paced bool
	}{
		"receive from the node":     {receive(near), true},
		"receive from the network":  {receive(far), false},
		"receive with no link":      {receive(unlinked), false},
		"receive from any source":   {receive(AnySource), false},
		"condition on the node":     {condition(near), true},
		"condition on the network":  {condition(far), false},
		"condition on any rank":     {condition(AnySource), false},
		"condition of the engine's": {func(*Comm) wait { return wait{condition: neverReady{}, rank: NoRank} }, false},
		"any request": {func(c *Comm) wait {
			w := receive(near)(c)
			w.forAny = true
			return w
		}, false},
		"plan whose part has failed on a larger communicator": {func(c *Comm) wait {
			r := c.NewRequest("Plan.Run", nil)
			r.Describe(c.Size(), 0)
			return wait{request: r, id: r.id}
		}, false},
		"beside a parked wait": {func(c *Comm) wait {
			c.e.waiting.parked = []*waiter{{wait: receive(far)(c)}}
			return receive(near)(c)
		}, false},
	} {
		e := New(Config{Job: "job", Rank: 0, Size: 4})
		network, memory := &pacedWire{polls: map[bool]int{}}, new(directWire)
		e.transports = []transport.Transport{memory, network}
		e.Attach(memory, procid.ID{Job: "job", Rank: 2}, func(int) {})
		e.Attach(network, procid.ID{Job: "job", Rank: 1}, func(int) {})
		e.policy = *settledPolicy()
		w := test.wait(e.NewComm(WorldID, 0, []int32{0, 2, 1, 3})) // its ranks are not the peers' indices
		ctx, cancel := context.WithCancel(t.Context())
		cancel() // so that the spin ends after its first rounds
		e.spin(ctx, &w)
		if network.polls[test.paced] == 0 || network.polls[!test.paced] > 0 || network.paced {
			t.Errorf("%s: polls by pacing are %v, and afterwards pacing is %v", name, network.polls, network.paced)
		}
	}
}

// failing reports a death from inside a wait, as the handler of a witness's answer does.
type failing struct{ e *Engine }

func (f failing) Ready(bool) bool {
	f.e.Fail(2, transport.ErrEnded)
	return true
}

func TestADeathInAPacedWaitLooksAtEveryLink(t *testing.T) {
	e := New(Config{Job: "job", Rank: 0, Size: 3})
	network, memory := &pacedWire{polls: map[bool]int{}}, new(directWire)
	e.transports = []transport.Transport{memory, network}
	e.Attach(memory, procid.ID{Job: "job", Rank: 1}, func(int) {})
	e.Attach(network, procid.ID{Job: "job", Rank: 2}, func(int) {})
	e.policy = *settledPolicy()
	e.spin(t.Context(), &wait{condition: failing{e}, comm: e.NewComm(WorldID, 0, nil), rank: 1})
	if network.polls[true] == 0 || network.polls[false] == 0 {
		t.Errorf("polls by pacing are %v, so what the dead rank sent last may be unread", network.polls)
	}
}
