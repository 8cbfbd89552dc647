package engine

import (
	"errors"
	"fmt"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

func TestCreditReturnsBetweenJobsOfAnySizes(t *testing.T) {
	sizes := []int{2, 16, 129, 4096}
	for _, sender := range sizes {
		for _, receiver := range sizes {
			p := newPairOfJobs(sender, receiver)
			for i := range 2 * largestCredit / 4000 {
				s := p.send(1, 4000, 0)
				p.drain()
				if !s.Done() {
					t.Fatalf("from a job of %d to one of %d, send %d waits although the receiver holds nothing", sender, receiver, i)
				}
				r, _ := p.recv(4000, 0)
				p.drain()
				s.Release()
				r.Release()
			}
			if got, want := p.comms[1].e.peers.Get(0).repayAt, creditLimitFor(sender)/repayments; got != want {
				t.Errorf("a job of %d repays one of %d every %d bytes, want %d", receiver, sender, got, want)
			}
		}
	}
}

func TestPoolsGiveBackWhatABurstTook(t *testing.T) {
	p := newPair()
	burst := func(n int) {
		var rs []*Request
		for range n {
			rs = append(rs, p.send(1, 8, 0))
		}
		p.drain()
		for range n {
			r, _ := p.recv(8, 0)
			rs = append(rs, r, p.comms[1].NewRequest("owned", nil))
			rs[len(rs)-1].Complete(nil)
		}
		p.drain()
		for _, r := range rs {
			if !r.Done() || r.Err != nil {
				t.Fatalf("a request is in state %d, with %v", r.state, r.Err)
			}
			r.Release()
		}
	}
	const n = 5000
	for range 2 {
		burst(n)
		e := p.comms[1].e
		e.trim()
		if len(e.requests.all) < n || e.frames.bytes < n*frameOverhead {
			t.Fatal("a trim took what had just been used")
		}
		for range 2 {
			burst(1) // a trickle must not keep the rest alive
			e.trim()
		}
		owned := 0
		for r := e.requests.idleOwned; r != nil; r = r.next {
			owned++
		}
		if cap(e.requests.all) > 3*keptSlots || owned > keptSlots+1 || e.frames.bytes > 1<<10 {
			t.Errorf("%d requests, %d owned ones and %d bytes of frames are left", cap(e.requests.all), owned, e.frames.bytes)
		}
	}
}

func TestATrimSparesARequestInFlight(t *testing.T) {
	p := newPair()
	var early []*Request
	for range 4 * keptSlots {
		early = append(early, p.send(0, 8, 1))
	}
	s := p.send(1, long, 0)
	p.drain()
	for _, r := range early {
		r.Release()
	}
	for range 3 {
		p.comms[0].e.trim()
	}
	for range 8 * keptSlots {
		p.send(0, 8, 1)
	}
	r, buf := p.recv(long, 0)
	p.drain()
	if !s.Done() || !r.Done() || buf[long-1] != 1 {
		t.Error("the transfer did not complete")
	}
}

func TestProcessesOfEndedJobsAreForgotten(t *testing.T) {
	e := newPair().comms[0].e
	var indices []int
	for job := range 100 {
		index := e.PeerOf(procid.ID{Job: fmt.Sprint("child", job)})
		indices = append(indices, index)
		c := e.NewComm(uint64(2+job), 0, ListPeers([]int32{0, int32(index)}))
		e.Attach(&wire{}, e.Identity(index), func(int) {})
		e.Deliver(index, &transport.Header{Kind: kindGoodbye}, nil)
		e.Lost(index, errors.New("closed"))
		e.trim()
		if got := e.Identity(index).Job; got != fmt.Sprint("child", job) {
			t.Fatalf("a member of an open communicator is now of job %q", got)
		}
		c.Free()
	}
	e.trim()
	for _, index := range indices {
		if e.peers.Get(index) != nil || len(e.foreign)+len(e.ended) > 0 {
			t.Fatalf("peer %d is still on record, among %d", index, len(e.foreign))
		}
	}
	if err := e.PeerErr(indices[0]); !errors.Is(err, mpierr.ErrRankFailed) {
		t.Errorf("a forgotten peer has the error %v", err)
	}
	if next := e.PeerOf(procid.ID{Job: "next"}); next <= indices[len(indices)-1] || e.PeerErr(next) != nil {
		t.Errorf("a new peer has index %d, and the error %v", next, e.PeerErr(next))
	}
}

func TestAnAddressIsNeededUntilTheLastCommunicatorIsForgotten(t *testing.T) {
	e := newPair().comms[0].e
	var unneeded []procid.ID
	e.config.Unneeded = func(id procid.ID) { unneeded = append(unneeded, id) }
	id := procid.ID{Job: "other"}
	members := []int32{0, int32(e.PeerOf(id))}
	first, second := e.NewComm(2, 0, ListPeers(members)), e.NewComm(3, 0, ListPeers(members))
	for i, step := range []func(){
		func() { first.Free(); e.Forget(2) },
		func() { second.Free() },
		func() { e.Forget(3); e.PeerOf(id) }, // it is introduced again
		func() { e.NewComm(4, 0, ListPeers(members)).Free() },
	} {
		step()
		e.trim()
		if len(unneeded) > 0 {
			t.Fatalf("it was unneeded after step %d", i)
		}
	}
	e.Forget(4)
	e.trim()
	if len(unneeded) != 1 || unneeded[0] != id || len(e.uses)+len(e.unused) > 0 {
		t.Errorf("%v are unneeded, and %v in use", unneeded, e.uses)
	}
}
