// Package procwatch waits for, and signals, a process that need not be a child. It holds no
// thread while it waits, and never reaps.
//
// It uses a pidfd. Some kernels have none, and in RHEL 8.5 and 8.6 a pidfd cannot be polled,
// so there it reads /proc at intervals.
package procwatch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Interval is how late an exit may be noticed without a pidfd.
const Interval = 50 * time.Millisecond

// CheckPidfd returns why this kernel's pidfds cannot be used, or nil if they can.
func CheckPidfd() error { return checkPidfd() }

var checkPidfd = sync.OnceValue(func() error {
	fd, err := unix.PidfdOpen(os.Getpid(), 0)
	if errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) {
		return nil // the kernel is not to blame, and Open will report the limit
	}
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	defer unix.Close(fd)
	if readable(uintptr(fd)) {
		return errors.New("pidfd_open: poll says that a live process has exited")
	}
	return nil
})

// Process is one process, even after its id has gone to another. It is safe for concurrent use.
type Process struct {
	pid     int
	pidfd   *os.File // or nil
	started string   // tells it from a later process with its id, if there is no pidfd and /proc shows it
	closed  chan struct{}
	closing sync.Once
}

// Open starts watching a process. The error is syscall.ESRCH if it has been reaped.
func Open(pid int) (*Process, error) {
	p := &Process{pid: pid, closed: make(chan struct{})}
	if CheckPidfd() != nil {
		// With hidepid, /proc hides a task of Slurm's until it has run its program.
		stat, err := ReadStat(pid)
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
		p.started = stat.started
		return p, nil
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, os.NewSyscallError("pidfd_open", err)
	}
	_ = unix.SetNonblock(fd, true) // cannot fail on an open descriptor
	p.pidfd = os.NewFile(uintptr(fd), fmt.Sprint("pidfd of ", pid))
	return p, nil
}

// Wait returns true once the process has exited, or false if Close comes first.
func (p *Process) Wait() bool {
	if p.pidfd != nil {
		raw, _ := p.pidfd.SyscallConn()
		return raw.Read(readable) == nil
	}
	for !p.Exited() {
		select {
		case <-p.closed:
			return false
		case <-time.After(Interval):
		}
	}
	return true
}

// Exited reports whether the process is known to have exited.
func (p *Process) Exited() (exited bool) {
	if p.pidfd != nil {
		p.withPidfd(func(fd uintptr) { exited = readable(fd) })
		return exited
	}
	stat, err := ReadStat(p.pid)
	if err != nil {
		return errors.Is(err, syscall.ESRCH)
	}
	return stat.Exited || p.started != "" && stat.started != p.started
}

// Signal sends sig, unless the process has exited.
func (p *Process) Signal(sig syscall.Signal) {
	if p.pidfd != nil {
		p.withPidfd(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), sig, nil, 0) })
	} else if !p.Exited() {
		_ = unix.Kill(p.pid, sig)
	}
}

// Status tells how a process that has exited ended, if it can: from /proc while it is a zombie,
// and from its pidfd, on Linux 6.15 and later, once it has been reaped.
func (p *Process) Status() (status syscall.WaitStatus, known bool) {
	// The status reads 0 to a reader that may not trace the process. Only one that may is told that a zombie has no program.
	_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", p.pid))
	mayTrace := errors.Is(err, fs.ErrNotExist)
	stat, err := ReadStat(p.pid)
	if err == nil && stat.Exited && (stat.status != 0 || mayTrace) {
		return stat.status, true
	}
	p.withPidfd(func(fd uintptr) {
		const wantExit = 1 << 3 // PIDFD_INFO_EXIT
		info := unix.PidfdInfo{Mask: wantExit}
		if unix.IoctlPidfdInfo(int(fd), &info) == nil && info.Mask&wantExit != 0 {
			status, known = syscall.WaitStatus(info.Exit_code), true
		}
	})
	return status, known
}

// EarlyStatus tells how a process is ending that has begun to exit, unless that is with status 0.
// On a busy node, it may finish long after it has closed its descriptors.
func (p *Process) EarlyStatus() (status syscall.WaitStatus, known bool) {
	stat, err := ReadStat(p.pid)
	if err != nil || !stat.exiting {
		return 0, false
	}
	return stat.status, stat.status != 0
}

// Close ends Wait and frees the descriptor. It may be called again.
func (p *Process) Close() {
	p.closing.Do(func() {
		close(p.closed)
		if p.pidfd != nil {
			_ = p.pidfd.Close()
		}
	})
}

func (p *Process) withPidfd(use func(fd uintptr)) {
	if p.pidfd != nil {
		raw, _ := p.pidfd.SyscallConn()
		_ = raw.Control(use) // fails only after Close
	}
}

func readable(fd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}
