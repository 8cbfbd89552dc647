package engine

import (
	"context"
	"errors"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

type pollCounter struct {
	*wire
	polls int
}

func (c *pollCounter) Poll() bool {
	c.polls++
	return c.wire.Poll()
}

func TestConsumingASendEndsItsBurst(t *testing.T) {
	p := newPair()
	c, counter := p.comms[0], &pollCounter{wire: p.wires[0]}
	c.e.transports = []transport.Transport{counter}
	counter.room = 1 << 20
	var sends []*Request
	for range 10 {
		sends = append(sends, c.PostSend(User, &datatype.Buffer{}, 1, 0, 0, More))
	}
	if counter.polls != 0 {
		t.Errorf("%d polls inside the burst", counter.polls)
	}
	for _, r := range sends {
		r.Release()
		if counter.polls != 1 {
			t.Fatalf("%d polls once a send was consumed, want 1", counter.polls)
		}
	}
}

func TestAnUnfinishedSendShortensTheBackgroundsSleep(t *testing.T) {
	for _, c := range []struct {
		lane Lane
		mode Mode
		size int
		soon bool
	}{
		{User, More, long, true},
		{Partitioned, 0, long, true},
		{Service, 0, long, true},
		{User, More, 8, false},
		{User, 0, long, false}, // its caller waits
	} {
		p := newPair()
		p.wires[0].room = 1 << 20
		p.comms[0].PostSend(c.lane, &datatype.Buffer{Bytes: make([]byte, c.size)}, 1, 0, 0, c.mode)
		if sleep := p.comms[0].e.background.checkAfter(longestCheck); (sleep == shortestCheck) != c.soon {
			t.Errorf("%+v: it sleeps for %v", c, sleep)
		}
	}
}

func TestASendThatPollsForCreditMayFindThatItCannotGoOn(t *testing.T) {
	for want, end := range map[error]func(*Comm){
		mpierr.ErrRankFailed: func(c *Comm) { c.e.Finish() },
		mpierr.ErrRevoked:    func(c *Comm) { c.Revoke(context.Canceled) },
	} {
		p := newPair()
		p.wires[1].room = 1 << 20
		end(p.comms[1])
		e := p.comms[0].e
		e.peers.Get(1).unconsumed = e.creditLimit
		if s := p.send(1, 8, 0); !errors.Is(s.Err, want) {
			t.Errorf("got %v, want %v", s.Err, want)
		}
	}
}
