package pmixsrv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// process is the operating system's side of a rank.
type process struct {
	pid         int
	pidfd       *os.File // nil on a kernel before 5.3, where the host must call Exited
	exited      bool
	status      syscall.WaitStatus
	statusKnown bool
}

// Watch tells the server which process a registered rank is. The server takes over pidfd, or
// opens one if it is nil, and learns of the rank's exit from it.
func (s *Server) Watch(rank, pid int, pidfd *os.File) error {
	if pidfd != nil {
		defer pidfd.Close()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.jobs[0].procs[rank]
	if p == nil || p.pid != 0 {
		return fmt.Errorf("rank %d is not registered, or is already watched", rank)
	}
	return p.watch(pid, pidfd)
}

func (p *proc) watch(pid int, given *os.File) error {
	if p.pid = pid; p.gone || p.server.closed {
		return nil
	}
	var fd int
	var err error
	if given == nil {
		fd, err = unix.PidfdOpen(pid, 0)
	} else {
		fd, err = unix.FcntlInt(given.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	}
	switch {
	case errors.Is(err, unix.ESRCH):
		p.noteExit()
		return nil
	case errors.Is(err, unix.ENOSYS):
		return nil
	case err != nil:
		return fmt.Errorf("cannot watch %v: %w", p, err)
	}
	_ = unix.SetNonblock(fd, true) // cannot fail on an open descriptor
	p.pidfd = os.NewFile(uintptr(fd), "pidfd")
	raw, _ := p.pidfd.SyscallConn()
	go func() {
		if raw.Read(hasExited) == nil {
			p.server.locked(p.noteExit)
		}
	}()
	if p.server.verdictLogged {
		p.kill()
	}
	return nil
}

func hasExited(pidfd uintptr) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}, 0)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

// Exited passes on a rank's exit status, if the host knows it.
func (s *Server) Exited(rank int, status syscall.WaitStatus) {
	s.locked(func() {
		if p := s.jobs[0].procs[rank]; p != nil {
			p.status, p.statusKnown = status, true
			p.noteExit()
		}
	})
}

func (p *process) withPidfd(use func(fd int)) {
	if p.pidfd != nil {
		raw, _ := p.pidfd.SyscallConn()
		_ = raw.Control(func(fd uintptr) { use(int(fd)) }) // fails only once released
	}
}

func (p *process) kill() {
	if p.pidfd == nil && p.pid != 0 && !p.exited {
		_ = unix.Kill(p.pid, unix.SIGKILL)
	}
	p.withPidfd(func(fd int) { _ = unix.PidfdSendSignal(fd, unix.SIGKILL, nil, 0) })
}

func (p *proc) release() {
	if p.pidfd != nil {
		_ = p.pidfd.Close()
	}
	if p.pmiConn != nil {
		_ = p.pmiConn.Close()
	}
}

// findStatus learns how another's child ended: from /proc while it is a zombie,
// and from its pidfd, on Linux 6.15 and later, once it has been reaped.
func (p *process) findStatus() {
	const exitCodeField = 49 // counted from the state
	if p.statusKnown || !p.exited {
		return
	}
	if fields := statFields(p.pid); len(fields) > exitCodeField && fields[0] == "Z" {
		// The field reads 0 to a reader that may not trace the process, so 0 says nothing.
		if code, _ := strconv.Atoi(fields[exitCodeField]); code != 0 {
			p.status, p.statusKnown = syscall.WaitStatus(code), true
			return
		}
	}
	p.withPidfd(func(fd int) {
		const wantExit = 1 << 3 // PIDFD_INFO_EXIT
		info := unix.PidfdInfo{Mask: wantExit}
		if unix.IoctlPidfdInfo(fd, &info) == nil && info.Mask&wantExit != 0 {
			p.status, p.statusKnown = syscall.WaitStatus(info.Exit_code), true
		}
	})
}

func (p *process) stopped() bool {
	fields := statFields(p.pid)
	return len(fields) > 0 && strings.EqualFold(fields[0], "T")
}

// mappedFiles lists the files that a rank has mapped. The rank may be a script, so its
// descendants count too. It reads from /proc, and takes the server's mutex only for the pid.
func (p *proc) mappedFiles() (files []string) {
	const maxProcesses = 16
	var pids []string
	p.server.locked(func() { pids = []string{strconv.Itoa(p.pid)} })
	for i := 0; i < min(len(pids), maxProcesses); i++ {
		maps, _ := os.ReadFile(filepath.Join("/proc", pids[i], "maps"))
		for line := range strings.Lines(string(maps)) {
			if start := strings.IndexByte(line, '/'); start >= 0 {
				files = append(files, strings.TrimSuffix(line[start:], "\n"))
			}
		}
		children, _ := os.ReadFile(filepath.Join("/proc", pids[i], "task", pids[i], "children"))
		pids = append(pids, strings.Fields(string(children))...)
	}
	return slices.Compact(files)
}

// statFields returns what follows the command's name, which may itself hold anything.
func statFields(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

// watchOOMKills returns a function that counts the out-of-memory kills, from now on, in the
// memory cgroup that this process shares with its ranks.
func watchOOMKills() func() int {
	count := func() int {
		text, _ := os.ReadFile(ownOOMCounterFile())
		for line := range strings.Lines(string(text)) {
			if number, found := strings.CutPrefix(line, "oom_kill "); found {
				n, _ := strconv.Atoi(strings.TrimSpace(number))
				return n
			}
		}
		return 0
	}
	before := count()
	return func() int { return count() - before }
}

var ownOOMCounterFile = sync.OnceValue(func() string {
	cgroups, _ := os.ReadFile("/proc/self/cgroup")
	return oomCounterFile(string(cgroups))
})

func oomCounterFile(cgroups string) (file string) {
	for line := range strings.Lines(cgroups) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(fields) != 3:
		case fields[1] == "memory":
			return filepath.Join("/sys/fs/cgroup/memory", fields[2], "memory.oom_control")
		case fields[1] == "":
			// Under cgroup v2 Slurm gives each task a leaf, and the parent counts for all of them.
			group := fields[2]
			if strings.HasPrefix(filepath.Base(group), "task_") {
				group = filepath.Dir(group)
			}
			file = filepath.Join("/sys/fs/cgroup", group, "memory.events")
		}
	}
	return file
}
