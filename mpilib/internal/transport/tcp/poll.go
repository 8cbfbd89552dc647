package tcp

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// A link that is read this many times running, with no sleep between, becomes hot.
	hotStreak = 16
	// Beside a hot link, the others are polled in one round of coldEvery.
	coldEvery = 4
	// While paced, links that had nothing are left alone for an interval between these two.
	// It is shortest just after traffic, and grows by one part in intervalGrowth with each look.
	shortestInterval = 250 * time.Nanosecond
	longestInterval  = 2 * time.Microsecond
	intervalGrowth   = 32
)

// hotLink is the link that is read directly and kept out of the epoll set.
// That saves its reader a system call, and its writer a wake-up, for each message.
type hotLink struct {
	hot    *link
	latest *link // the last link to deliver, streak times running
	streak int
	round  uint
}

// Poll implements [transport.Transport].
func (t *Transport) Poll() (moved bool) {
	t.polls++
	if len(t.held) > 0 {
		moved = t.flushHeld()
	}
	switch {
	case t.hot == nil && t.watched == 0:
		return moved
	case t.Paced():
		moved = t.pollPaced() || moved
	default:
		moved = t.pollLinks() || moved
	}
	if moved {
		t.expectTraffic()
	}
	return moved
}

// pacing spares the waits for shared memory most of Poll's system calls.
type pacing struct {
	transport.Pacing
	interval time.Duration
}

// expectTraffic keeps the delay of a frame a small part of the time since the last.
func (p *pacing) expectTraffic() { p.interval = shortestInterval }

// Hasten implements [transport.Pacer].
func (t *Transport) Hasten() {
	t.Pacing.Hasten()
	t.round = coldEvery - 1
}

func (t *Transport) pollPaced() bool {
	if t.Skips(t.clock()) {
		return false
	}
	if t.pollLinks() {
		return true
	}
	t.SkipUntil(t.clock() + t.interval)
	t.interval = min(t.interval+t.interval/intervalGrowth, longestInterval)
	return false
}

func (t *Transport) pollLinks() (moved bool) {
	if l := t.hot; l != nil {
		l.retrying, l.blocked = l.blocked, false // trying costs no more than asking
		moved = t.receive(l)
		t.round++
		if t.round%coldEvery != 0 && !t.Paced() {
			return moved
		}
	}
	if t.watched == 0 {
		return moved
	}
	t.pollCalls++
	for _, event := range t.events[:socket.ReadyEvents(t.epoll, t.events[:])] {
		l := t.links.Get(int(event.Fd))
		if event.Events&unix.EPOLLOUT != 0 {
			l.blocked, moved = false, true
			t.watch(l)
		}
		if event.Events&^unix.EPOLLOUT != 0 && t.receive(l) {
			moved = true
			t.noteDelivery(l)
		}
	}
	return moved
}

// noteDelivery notes that a watched link delivered. No other link is hot after that.
func (t *Transport) noteDelivery(l *link) {
	if t.hot != nil || t.latest != l {
		t.demoteHot()
		t.latest = l
	}
	t.streak++
	if t.streak >= hotStreak && l.broken == nil {
		t.hot = l
		t.setInterest(l, 0)
	}
}

func (t *Transport) demoteHot() {
	t.streak = 0
	if l := t.hot; l != nil {
		t.hot = nil
		// Poll cleared blocked without knowing. If there is room after all, the next Poll hears so.
		l.blocked = l.blocked || l.retrying
		t.watch(l)
	}
}

// Arm implements [transport.Transport].
func (t *Transport) Arm() bool {
	t.armed = true
	t.demoteHot()
	for _, l := range t.held {
		if l.out != nil && !l.blocked && l.broken == nil {
			return false
		}
	}
	return true
}

// Disarm implements [transport.Transport].
func (t *Transport) Disarm() { t.armed = false }

// watch puts l in the epoll set, for what it now waits for.
func (t *Transport) watch(l *link) {
	if l.blocked {
		t.setInterest(l, unix.EPOLLIN|unix.EPOLLOUT)
	} else {
		t.setInterest(l, unix.EPOLLIN)
	}
}

func (t *Transport) setInterest(l *link, events uint32) {
	operation := unix.EPOLL_CTL_MOD
	switch {
	case events == l.interest:
		return
	case events == 0:
		operation = unix.EPOLL_CTL_DEL
		t.watched--
	case l.interest == 0:
		operation = unix.EPOLL_CTL_ADD
		t.watched++
	}
	l.interest = events
	if err := unix.EpollCtl(t.epoll, operation, l.fd, &unix.EpollEvent{Events: events, Fd: int32(l.peer)}); err != nil && events != 0 {
		// An unwatched link would hang its reader in silence.
		go t.config.Fail(fmt.Errorf("cannot poll a TCP connection: %w; see fs.epoll.max_user_watches", err))
	}
}
