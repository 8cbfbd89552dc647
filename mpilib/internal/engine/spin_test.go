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

// The ranks that a mixedRank sees.
const near, far, unlinked, farther = 1, 2, 3, 4

// mixedRank has links on two networks and, if it shares memory, one on its node.
func mixedRank(sharesMemory bool) (*Comm, [2]*pacedWire) {
	e := New(Config{Job: "job", Rank: 0, Size: 5})
	networks, memory := [2]*pacedWire{{polls: map[bool]int{}}, {polls: map[bool]int{}}}, new(directWire)
	e.transports = []transport.Transport{memory, networks[0], networks[1]}
	c := e.NewComm(WorldID, 0, ListPeers([]int32{0, 2, 1, 3, 4})) // its ranks are not the peers' indices
	attach := func(t transport.Transport, rank int) {
		e.Attach(t, procid.ID{Job: "job", Rank: c.Peer(rank)}, func(int) {})
	}
	if sharesMemory {
		attach(memory, near)
	}
	attach(networks[0], far)
	attach(networks[1], farther)
	e.policy = *settledPolicy()
	return c, networks
}

func TestPollsArePacedUnlessTheyAreForOnePeerOnANetwork(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel() // so that a spin ends after its first rounds
	post := func(c *Comm, from int) *Request { return c.PostRecv(User, &datatype.Buffer{}, from, 0) }
	waitFor := func(r *Request, forAny bool) { r.comm.e.spin(ended, &wait{request: r, id: r.id, forAny: forAny}) }
	for name, test := range map[string]struct {
		poll  func(c *Comm, rank int)
		named bool // the engine knows that only that rank matters
	}{
		"receive":            {func(c *Comm, rank int) { waitFor(post(c, rank), false) }, true},
		"condition":          {func(c *Comm, rank int) { c.e.spin(ended, &wait{condition: neverReady{}, comm: c, rank: rank}) }, true},
		"test":               {func(c *Comm, rank int) { post(c, rank).Progress() }, true},
		"probe":              {func(c *Comm, rank int) { c.Progress(rank) }, true},
		"any request":        {func(c *Comm, rank int) { waitFor(post(c, rank), true) }, false},
		"engine's condition": {func(c *Comm, _ int) { c.e.spin(ended, &wait{condition: neverReady{}, rank: NoRank}) }, false},
		"engine's progress":  {func(c *Comm, _ int) { c.e.Progress() }, false},
		"plan whose part has failed on a larger communicator": {func(c *Comm, _ int) {
			r := c.NewRequest("Plan.Run", nil)
			r.Describe(c.Size(), 0)
			waitFor(r, false)
		}, false},
	} {
		for _, rank := range []int{near, far, unlinked, farther, AnySource} {
			for _, sharesMemory := range []bool{true, false} {
				c, networks := mixedRank(sharesMemory)
				test.poll(c, rank)
				paced := sharesMemory && (!test.named || rank != far && rank != farther)
				for _, n := range networks {
					if n.polls[paced] == 0 || n.polls[!paced] > 0 || n.paced {
						t.Errorf("%s for rank %d, shared memory %v: polls by pacing are %v, and afterwards pacing is %v",
							name, rank, sharesMemory, n.polls, n.paced)
					}
				}
			}
		}
	}
}

// failing reports a death from inside a wait, as the handler of a witness's answer does.
type failing struct{ e *Engine }

func (f failing) Ready(bool) bool {
	f.e.Fail(1, transport.ErrEnded)
	return true
}

func TestADeathInAPacedWaitLooksAtEveryLink(t *testing.T) {
	c, networks := mixedRank(true)
	c.e.spin(t.Context(), &wait{condition: failing{c.e}, comm: c, rank: near})
	for _, n := range networks {
		if n.polls[true] == 0 || n.polls[false] == 0 {
			t.Errorf("polls by pacing are %v, so what the dead rank sent last may be unread", n.polls)
		}
	}
}
