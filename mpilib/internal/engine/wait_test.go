package engine

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// hooked is a wire that can be armed, and calls a test's function at each Poll and Arm.
type hooked struct {
	*wire
	onPoll func()
	onArm  func() (safe bool)
	armed  bool
	fd     int
	t      *testing.T
}

// hook puts such a wire in the place of rank 1's.
func (p *pair) hook(t *testing.T) (*Engine, *hooked) {
	h := &hooked{wire: p.wires[1], t: t, onPoll: func() {}, onArm: func() bool { return true }}
	e := p.comms[1].e
	e.transports = []transport.Transport{h}
	return e, h
}

func (h *hooked) Poll() bool {
	if h.armed {
		h.t.Error("Poll came between Arm and Disarm")
	}
	h.onPoll()
	return h.wire.Poll()
}

func (h *hooked) Arm() bool {
	h.armed = true
	return h.onArm()
}

func (h *hooked) Disarm()         { h.armed = false }
func (h *hooked) Descriptor() int { return h.fd }

// armable is hook for an engine that has its epoll set, but no background goroutine.
func (p *pair) armable(t *testing.T) (*Engine, *hooked) {
	e, h := p.hook(t)
	var err error
	h.fd, err = unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		err = e.background.open(e.transports)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(e.background.close(), unix.Close(h.fd)); err != nil {
			t.Error(err)
		}
	})
	return e, h
}

func TestAMessageThatComesDuringTheSpinWakesNobody(t *testing.T) {
	p := newPair()
	e, h := p.hook(t)
	e.policy = *settledPolicy()
	r, _ := p.recv(8, 0)
	polls := 0
	h.onPoll = func() {
		polls++
		if polls == roundsPerCheck/2 {
			p.wires[0].room = 1 << 20
			p.send(1, 8, 0)
		}
	}
	e.Lock()
	defer e.Unlock()
	if err := e.Wait(t.Context(), "Recv", r); err != nil || polls != roundsPerCheck/2 || len(e.waiting.idle) > 0 {
		t.Errorf("got %v after %d polls, and %d waiters have parked", err, polls, len(e.waiting.idle))
	}
}

func TestASpinEndsWithoutAMessage(t *testing.T) {
	p := newPair()
	e, _ := p.hook(t)
	e.policy = *settledPolicy()
	r, _ := p.recv(8, 0)
	e.Lock()
	defer e.Unlock()
	if e.spin(t.Context(), &wait{request: r, id: r.id}) {
		t.Error("the wait is over")
	}
}

// waitFor parks a goroutine on r, and returns where its result goes. It needs a synctest bubble.
func waitFor(ctx context.Context, r *Request) chan error {
	result, e := make(chan error, 1), r.comm.e
	go func() {
		e.Lock()
		defer e.Unlock()
		result <- e.Wait(ctx, "Recv", r)
	}()
	synctest.Wait()
	return result
}

func TestProgressWakesOnlyTheWaiterThatItServes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPair()
		e := p.comms[1].e
		first, _ := p.recv(8, 1)
		second, _ := p.recv(8, 2)
		ctx, cancel := context.WithCancel(t.Context())
		firstResult, secondResult := waitFor(ctx, first), waitFor(ctx, second)
		if n := len(e.Snapshot().Waits); n != 2 {
			t.Fatalf("%d waiters have parked", n)
		}

		e.Lock()
		p.send(1, 8, 2)
		p.drain()
		e.Unlock()
		if err := <-secondResult; err != nil {
			t.Error(err)
		}
		synctest.Wait()
		if len(firstResult) > 0 {
			t.Error("the other waiter returned too")
		}

		cancel()
		if err := <-firstResult; !errors.Is(err, context.Canceled) || first.Done() || len(e.Snapshot().Waits) > 0 {
			t.Errorf("the cancelled wait gave %v, ended its request, or is still parked", err)
		}
	})
}

func TestPollingOrABacklogEndsTheSleepOnTheTransports(t *testing.T) {
	for name, use := range map[string]func(*Comm){
		"a poll":          func(c *Comm) { c.e.Progress() },
		"a refused frame": func(c *Comm) { c.e.SendActive(0, TopicLink, nil) },
	} {
		p := newPair()
		e, h := p.armable(t)
		if !e.arm() || !h.armed {
			t.Fatal("an idle engine did not arm")
		}
		use(p.comms[1])
		if h.armed || e.background.armed || !e.background.woken.Load() {
			t.Errorf("after %s it is still armed, or the background goroutine sleeps on", name)
		}
	}
}

func TestATransportWithWorkPreventsSleep(t *testing.T) {
	e, h := newPair().armable(t)
	h.onArm = func() bool { return false }
	if e.arm() || h.armed {
		t.Error("the engine would sleep, or left its transport armed")
	}
}

type flag struct{ set bool }

func (f *flag) Ready(bool) bool { return f.set }

// A peer that changed shared memory just before Arm has seen no need to wake this rank.
func TestConditionsAreTestedAgainAfterArming(t *testing.T) {
	e, h := newPair().armable(t)
	condition := new(flag)
	w := &waiter{wait: wait{condition: condition}, wake: make(chan struct{}, 1)}
	e.waiting.add(w)
	h.onArm = func() bool {
		condition.set = true
		return true
	}
	e.arm()
	if !w.woken {
		t.Error("the waiter would sleep for ever")
	}
}
