//go:build linux && cgo

package ofi

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// The TCP connections are polled in one round of controlEvery, unless there is reason to expect something.
	controlEvery = 256
	// While paced, a queue that had nothing is left alone for this long.
	paceInterval = 2 * time.Microsecond

	// A sleeper is woken by a timer too. Each sleep in which nothing happens doubles the next.
	// These are the bounds while there is work that no descriptor shows.
	shortestSleep = 25 * time.Microsecond
	longestSleep  = 8 * time.Millisecond
	// This replaces the second while a transfer may be under way, since polls then move bytes though nothing completes.
	longestTransferSleep = 400 * time.Microsecond
	// These are the bounds while no such work is known. The timer then covers connections that the provider is making.
	shortestIdleSleep = time.Millisecond
	longestIdleSleep  = time.Second
)

type polling struct {
	epoll, timer int
	armed        bool
	sleepTime    time.Duration
	rounds       uint
	controlDue   bool
	transport.Pacing
}

func (t *Transport) openDescriptor() (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot poll libfabric: %w", netif.ExplainLimit(err))
		}
	}()
	t.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	t.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return err
	}
	for _, fd := range []int{t.timer, t.control.Descriptor()} {
		err = errors.Join(err, unix.EpollCtl(t.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN}))
	}
	return err
}

func (t *Transport) closeDescriptor() (err error) {
	for _, fd := range []int{t.timer, t.epoll} {
		if fd >= 0 {
			err = errors.Join(err, unix.Close(fd))
		}
	}
	return err
}

// Descriptor implements [transport.Transport].
func (t *Transport) Descriptor() int { return t.epoll }

// DeviceDescriptor implements [transport.RDMA].
func (t *Transport) DeviceDescriptor() int {
	if t.endpoint == nil {
		return -1
	}
	return t.endpoint.Descriptor
}

// Hasten implements [transport.Pacer].
func (t *Transport) Hasten() {
	t.Pacing.Hasten()
	t.controlDue = true
}

// hasDeadline reports whether memory is waiting for a time to pass.
func (t *Transport) hasDeadline() bool { return len(t.abandoned) > 0 || len(t.held) > 0 }

func (t *Transport) idle() bool { return t.linked == 0 && !t.hasDeadline() }

// Poll implements [transport.Transport].
func (t *Transport) Poll() bool {
	if t.idle() && !t.controlDue || t.Paced() && t.Skips(t.now()) {
		return false
	}
	t.refused = false
	t.rounds++
	moved := false
	if t.controlDue || t.unwelcomed > 0 || t.rounds%controlEvery == 0 {
		t.controlDue = false
		moved = t.pollControl()
	}
	moved = t.pollFabric() || moved
	if len(t.failed) > 0 {
		t.reportFailures()
		moved = true
	}
	if len(t.abandoned) > 0 {
		moved = t.reviewAbandoned() || moved
	}
	if len(t.held) > 0 {
		moved = t.closeHeld() || moved
	}
	if len(t.backlog) > 0 {
		t.postBacklog()
	}
	switch {
	case moved:
		t.sleepTime = 0
	case t.Paced():
		t.SkipUntil(t.now() + paceInterval)
	}
	return moved
}

func (t *Transport) pollFabric() bool {
	if t.endpoint == nil {
		return false
	}
	err := t.postReceives()
	var completions []libfabric.Completion
	if err == nil {
		completions, err = t.endpoint.Completions()
	}
	if err != nil {
		t.giveUp(fmt.Errorf("libfabric's provider %s has failed: %w", t.endpoint.Choice.Provider.Name, err))
		return false
	}
	for _, c := range completions {
		t.complete(c)
	}
	return len(completions) > 0
}

// complete ignores the failures that name no peer: those of a receive and of an injected send.
// If one cost a frame, FindDead notices.
func (t *Transport) complete(c libfabric.Completion) {
	if c.ID == 0 {
		return
	}
	op, err := t.operations[c.ID-1], t.endpoint.Failure(c)
	switch op.kind {
	case receiveBuffer:
		if err == nil {
			t.onMessage(op.buffer[:min(c.Length, bufferSize)])
		}
		t.unposted = append(t.unposted, op)
	case sendBuffer:
		if op.transfer != nil {
			t.onGuardRead(op, err)
		} else {
			t.onSent(op, err)
		}
	case transferPiece:
		t.onPiece(op, err)
	}
}

// noteActivity follows a new operation, which may need polls to go on.
func (t *Transport) noteActivity() {
	t.sleepTime = 0
	if t.armed {
		t.setTimer()
	}
}

// Arm implements [transport.Transport].
func (t *Transport) Arm() bool {
	t.armed = true
	safe := t.control.Arm() && len(t.failed) == 0
	if t.endpoint != nil {
		safe = safe && t.postReceives() == nil && t.endpoint.TryWait()
	}
	t.setTimer()
	return safe
}

// setTimer also clears an expiry that is left from the last sleep.
func (t *Transport) setTimer() {
	waitsForRoom := t.refused || len(t.backlog) > 0 || len(t.unposted) > 0
	switch {
	case t.endpoint == nil || t.idle():
		t.sleepTime = 0
	case t.endpoint.NeedsPolls && t.mayBeTransferring():
		t.sleepTime = min(max(2*t.sleepTime, shortestSleep), longestTransferSleep)
	case t.endpoint.NeedsPolls || waitsForRoom || t.hasDeadline():
		t.sleepTime = min(max(2*t.sleepTime, shortestSleep), longestSleep)
	default:
		t.sleepTime = min(max(2*t.sleepTime, shortestIdleSleep), longestIdleSleep)
	}
	_ = goruntime.SetTimer(t.timer, t.sleepTime) // it fails only for a bad argument
}

// Disarm implements [transport.Transport].
func (t *Transport) Disarm() {
	t.armed = false
	t.controlDue = true
	t.control.Disarm()
}
