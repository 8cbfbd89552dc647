package engine

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// While the program polls, the background goroutine only checks that it
	// still does, at intervals between these two.
	shortestDoze = time.Millisecond
	longestDoze  = 16 * time.Millisecond

	watchInterval = 250 * time.Millisecond
	// After some progress, more is likely within this time.
	backgroundSpin = 30 * time.Microsecond
)

// background is where the background goroutine sleeps: on an epoll set of the
// transports' descriptors, in Go's own poller. They are one-shot, so that
// traffic which the program polls for wakes no thread.
type background struct {
	armed  bool // the transports are
	kicked atomic.Bool

	epoll       int
	file        *os.File
	conn        syscall.RawConn
	descriptors []int
	enabled     []bool
	events      [4]unix.EpollEvent
	collect     func(uintptr) bool
}

func (b *background) open(transports []transport.Transport) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("set up background progress: %w", err)
		}
	}()
	if b.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return err
	}
	err = unix.SetNonblock(b.epoll, true) // or os.NewFile would not use the poller
	b.file = os.NewFile(uintptr(b.epoll), "gompi progress")
	if err != nil {
		return err
	}
	for i, t := range transports {
		b.descriptors, b.enabled = append(b.descriptors, t.Descriptor()), append(b.enabled, false)
		if err = b.enable(unix.EPOLL_CTL_ADD, i); err != nil {
			return err
		}
	}
	b.collect = b.collectEvents
	if b.conn, err = b.file.SyscallConn(); err != nil {
		return err
	}
	return b.file.SetReadDeadline(time.Time{})
}

func (b *background) close() error {
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}

func (b *background) enable(op, i int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(i)}
	err := unix.EpollCtl(b.epoll, op, b.descriptors[i], &event)
	b.enabled[i] = err == nil
	return err
}

func (b *background) collectEvents(uintptr) bool {
	n := socket.ReadyEvents(b.epoll, b.events[:])
	for _, event := range b.events[:n] {
		b.enabled[event.Fd] = false
	}
	return n > 0
}

// kick ends the current sleep, or the next.
func (b *background) kick() {
	if b.file != nil && !b.kicked.Swap(true) {
		_ = b.file.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
	}
}

// sleep reports whether it was kicked.
func (b *background) sleep(d time.Duration) bool {
	_ = b.file.SetReadDeadline(time.Now().Add(d))
	if !b.kicked.Load() {
		_ = b.conn.Read(b.collect) // the deadline is the only error
	}
	return b.kicked.Swap(false)
}

// rouse ends the background goroutine's sleep on the transports, because what it
// was told to wake for may no longer be enough.
func (e *Engine) rouse() {
	if e.background.armed {
		e.disarm()
		e.background.kick()
	}
}

func (e *Engine) disarm() {
	e.background.armed = false
	for _, t := range e.transports {
		t.Disarm()
	}
}

// arm reports whether it is safe to sleep until a descriptor is readable.
func (e *Engine) arm() bool {
	b := &e.background
	safe := true
	for i, t := range e.transports {
		safe = t.Arm() && safe
		if !b.enabled[i] && b.enable(unix.EPOLL_CTL_MOD, i) != nil {
			safe = false
		}
	}
	// Only now would a peer that changes shared memory see the need to Nudge.
	b.armed = true
	e.settle()
	if !safe && b.armed {
		e.disarm()
	}
	return b.armed
}

// serve is the background goroutine. It makes progress for parked waiters, and
// for a program that is busy with something else.
func (e *Engine) serve() {
	s, b := &e.waiting, &e.background
	doze, visits, watched := shortestDoze, uint64(0), time.Now()
	for e.Lock(); !e.stopped; {
		if b.armed {
			e.disarm()
		}
		if time.Since(watched) >= watchInterval {
			watched = time.Now()
			e.watch()
		}
		attended := func() bool { return s.driving || s.visits != visits && len(s.parked) == 0 }
		pause := shortestDoze
		switch {
		case attended():
			pause, doze = doze, min(2*doze, longestDoze)
		case e.catchUp(attended):
			pause, doze = watchInterval, shortestDoze
		}
		visits = s.visits
		armed := b.armed
		e.Unlock()
		for {
			if b.sleep(pause) || armed || time.Since(watched) >= watchInterval {
				e.Lock()
				break
			}
			if e.mu.TryLock() { // a failure is proof enough that the program is here
				break
			}
			pause = longestDoze
		}
	}
	e.Unlock()
}

// catchUp makes progress until there is none to make, and then arms the
// transports. It returns false if the program takes over, or they will not arm.
func (e *Engine) catchUp(attended func() bool) bool {
	const armAttempts = 8
	var lastMove time.Duration
	for attempts := 0; attempts < armAttempts && !e.stopped; {
		moved := e.advance()
		if attended() {
			return false
		}
		now := time.Since(e.born)
		switch {
		case moved:
			lastMove, attempts = now, 0
			if e.contenders.Load() == 0 && !e.waiting.wokeSomeone && !e.config.SharedProcess {
				continue
			}
		case lastMove > 0 && now-lastMove < backgroundSpin && e.dialling == 0 && !e.linking():
		case e.pullStalled():
			continue
		case e.arm():
			return true
		default:
			attempts++
		}
		e.yield(now)
	}
	return false
}
