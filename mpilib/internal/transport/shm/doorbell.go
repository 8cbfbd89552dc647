package shm

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Sleeping is safe because each side stores and then loads, sequentially
// consistently: the sleeper sets its word and looks for frames, while a sender
// marks its frame and looks at the word. At least one sees the other's store.

// Arm implements transport.Transport.
func (t *Transport) Arm() bool {
	// A byte can come after the sleep that it was meant to end.
	var spent [64]byte
	_, _ = goruntime.Read(t.doorbell[0], spent[:]) // empty is the usual case

	t.refusing = slices.DeleteFunc(t.refusing, func(l *link) bool {
		l.refused = l.refused && !l.dead
		return !l.refused
	})
	state := uint32(asleep)
	if len(t.refusing) > 0 {
		state = awaitingRoom
	}
	t.own.sleep.Store(state)
	safe := t.inbox.peek() == nil && len(t.dying) == 0
	for _, s := range t.fast {
		safe = safe && s.fast.peek() == nil
	}
	for _, l := range t.refusing {
		l.box.roomWanted.Store(1)
		l.inbox.position = l.box.inboxPosition.Load()
		if l.inbox.hasRoom(l.needed) {
			safe = false
		}
		l.refused = false // until the engine tries again, if it still wants to
	}
	t.refusing = t.refusing[:0]
	return safe
}

// Disarm implements transport.Transport.
func (t *Transport) Disarm() { t.own.sleep.Store(awake) }

var wakeUpByte = []byte{0}

func (l *link) wake() {
	if l.box.sleep.Swap(awake) != awake {
		_, _ = goruntime.Write(l.doorbell, wakeUpByte) // full means rung already, and FindDead deals with the dead
	}
}

// Wake implements transport.Sharer.
func (t *Transport) Wake(peer int) {
	if l := t.links.Get(peer); l.box.sleep.Load() != awake {
		l.wake()
	}
}

func (t *Transport) wakeWriters() {
	t.own.roomWanted.Store(0)
	for _, l := range t.linked {
		if l.box.sleep.Load() == awaitingRoom {
			l.wake()
		}
	}
}

// FindDead implements transport.Prober.
// Only its owner holds a doorbell's reading end, so the pipe tells, whatever
// namespaces lie between the two.
func (t *Transport) FindDead() {
	t.probes = t.probes[:0]
	for _, l := range t.linked {
		t.probes = append(t.probes, unix.PollFd{Fd: int32(l.doorbell)})
	}
	if len(t.probes) == 0 {
		return
	}
	if events, _ := goruntime.Poll(t.probes); events == 0 {
		return
	}
	for i, l := range t.linked {
		if t.probes[i].Revents&unix.POLLERR != 0 && !l.dead {
			l.dead = true
			t.dying = append(t.dying, l)
		}
	}
}

func (t *Transport) reportDead() {
	for _, l := range t.dying {
		for end := t.own.inboxPosition.Load(); t.inbox.position < end && t.readInbox(); {
			continue
		}
		if t.own.inboxWriter.Load() == uint32(l.rank)+1 {
			// It died while writing. Whatever it completed is read, the rest overwritten.
			for t.readInbox() {
				continue
			}
			t.own.inboxPosition.Store(t.inbox.position)
			t.own.ringsTaken.Store(t.ringsRead()) // it may have taken one and not said so
			t.own.inboxWriter.Store(0)
		}
		if s := t.sourceOf(l.rank); s != nil && s.fast.data != nil {
			s.readFast(fastRingSize)
			if s.fast.peek() == nil {
				s.freeRing()
			}
		}
		t.engine.Lost(l.rank, transport.ErrEnded)
	}
	t.dying = t.dying[:0]
}
