package shm

import (
	"errors"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sleeping is safe because each side stores and then loads, sequentially
// consistently: the sleeper sets its word and looks for frames, while a sender
// marks its frame and looks at the word. At least one sees the other's store.

// Arm implements transport.Transport.
func (t *Transport) Arm() bool {
	// A byte can come after the sleep that it was meant to end.
	var spent [64]byte
	pipeCall(unix.SYS_READ, t.doorbell[0], spent[:]) // empty is the usual case

	t.refusing = slices.DeleteFunc(t.refusing, func(l *link) bool {
		l.refused = l.refused && !l.dead
		return !l.refused
	})
	state := uint32(asleep)
	if len(t.refusing) > 0 {
		state = starved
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

// pipeCall reads or writes a doorbell. That never blocks, so the scheduler need not know.
func pipeCall(call uintptr, fd int, b []byte) {
	_, _, _ = unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
}

var chime = []byte{0}

func (l *link) wake() {
	if l.box.sleep.Swap(awake) != awake {
		pipeCall(unix.SYS_WRITE, l.doorbell, chime) // full means rung already, and FindDead deals with the dead
	}
}

// Nudge wakes an attached peer if it sleeps.
func (t *Transport) Nudge(peer int) {
	if l := t.links[peer]; l.box.sleep.Load() != awake {
		l.wake()
	}
}

func (t *Transport) wakeStarved() {
	t.own.roomWanted.Store(0)
	for _, l := range t.linked {
		if l.box.sleep.Load() == starved {
			l.wake()
		}
	}
}

// FindDead looks for peers that have ended, and has the next Poll report them.
// Only its owner holds a doorbell's reading end, so the pipe tells, whatever
// namespaces lie between the two.
func (t *Transport) FindDead() {
	t.probes = t.probes[:0]
	for _, l := range t.linked {
		t.probes = append(t.probes, unix.PollFd{Fd: int32(l.doorbell)})
	}
	if len(t.probes) == 0 || !anyEvent(t.probes) {
		return
	}
	for i, l := range t.linked {
		if t.probes[i].Revents&unix.POLLERR != 0 && !l.dead {
			l.dead = true
			t.dying = append(t.dying, l)
		}
	}
}

// anyEvent polls without waiting, and so without waking the scheduler's monitor.
func anyEvent(probes []unix.PollFd) bool {
	var noTime unix.Timespec
	n, _, errno := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&probes[0])), uintptr(len(probes)), uintptr(unsafe.Pointer(&noTime)), 0, 0, 0)
	return errno == 0 && n > 0
}

var errEnded = errors.New("its process has ended")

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
			t.own.inboxWriter.Store(0)
		}
		if s := t.SourceOf(l.rank); s != nil && s.fast.data != nil {
			s.readFast(fastRingSize)
		}
		t.host.Lost(l.rank, errEnded)
	}
	t.dying = t.dying[:0]
}
