//go:build linux && !gompi_portable

package engine

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// sleeper is where the background goroutine sleeps: on an epoll set of the
// transports' descriptors, in Go's own poller. They are one-shot, so that
// traffic which the program polls for wakes no thread.
type sleeper struct {
	woken atomic.Bool

	epoll       int
	file        *os.File
	conn        syscall.RawConn
	descriptors []int
	enabled     []bool
	events      [4]unix.EpollEvent
	collect     func(uintptr) bool
}

func (s *sleeper) open(transports []transport.Transport) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("set up background progress: %w", err)
		}
	}()
	s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(s.epoll, true) // or os.NewFile would not use the poller
	s.file = os.NewFile(uintptr(s.epoll), "gompi progress")
	if err != nil {
		return err
	}
	for _, t := range transports {
		s.descriptors = append(s.descriptors, transport.Descriptors(t)...)
	}
	s.enabled = make([]bool, len(s.descriptors))
	for i := range s.descriptors {
		if err := s.enable(unix.EPOLL_CTL_ADD, i); err != nil {
			return err
		}
	}
	s.collect = s.collectEvents
	s.conn, err = s.file.SyscallConn()
	if err != nil {
		return err
	}
	return s.file.SetReadDeadline(time.Time{})
}

func (s *sleeper) close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}

func (s *sleeper) enable(op, i int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(i)}
	err := unix.EpollCtl(s.epoll, op, s.descriptors[i], &event)
	s.enabled[i] = err == nil
	return err
}

// watch reports whether a sleep will end when a transport has work.
func (s *sleeper) watch() bool {
	for i, enabled := range s.enabled {
		if !enabled && s.enable(unix.EPOLL_CTL_MOD, i) != nil {
			return false
		}
	}
	return true
}

func (s *sleeper) collectEvents(uintptr) bool {
	n := socket.ReadyEvents(s.epoll, s.events[:])
	for _, event := range s.events[:n] {
		s.enabled[event.Fd] = false
	}
	return n > 0
}

// wake ends the current sleep, or the next.
func (s *sleeper) wake() {
	if s.file != nil && !s.woken.Swap(true) {
		_ = s.file.SetReadDeadline(time.Unix(1, 0)) // fails only once closed
	}
}

// sleep reports whether wake was called.
func (s *sleeper) sleep(d time.Duration) bool {
	_ = s.file.SetReadDeadline(time.Now().Add(d))
	if !s.woken.Load() {
		_ = s.conn.Read(s.collect) // the deadline is the only error
	}
	return s.woken.Swap(false)
}
