package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/launch/internal/thrift"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// pmiFD is the descriptor on which a rank finds its PMI socket.
const pmiFD = 3

var errKilled = errors.New("the job is ending")

// A job is this host's share of one job.
type job struct {
	daemon *daemon
	id     uint64
	start  *wire.Start
	streams
	servers serverStreams

	ranks    sync.WaitGroup
	deaf     sync.Once
	hasFiles atomic.Bool // the guard has heard of some

	mu       sync.Mutex // held across each fork, so that no rank misses a signal
	server   *pmixsrv.Server
	groups   map[int]bool     // process groups that may still have members
	sent     []syscall.Signal // signals that came before every rank had started
	started  bool
	killed   bool
	spawned  int32
	statuses map[int32]uint32
}

func newJob(d *daemon, id uint64, start *wire.Start) *job {
	j := &job{daemon: d, id: id, start: start, groups: map[int]bool{}, statuses: map[int32]uint32{}}
	j.servers = newServerStreams(d.controller, id, start)
	j.initStreams(func(m *wire.Message) {
		m.Job = id
		d.controller.Send(m)
	})
	return j
}

func (j *job) run() {
	release, err := j.startRanks()
	if err != nil {
		if !errors.Is(err, errKilled) {
			j.send(wire.NewFailure(j.id, exitCode(err), err.Error()))
		}
		if j.server == nil {
			_ = j.servers.head.Close() // or the head would wait for its answers
		}
		// The controller must record this failure before ranks die of it.
		<-j.ending
	}
	j.ranks.Wait()
	if j.server != nil {
		if err == nil {
			<-j.server.Done()
		}
		j.awaitOutput()
		j.signal(syscall.SIGKILL) // whatever the ranks left running
		j.server.Close()
	}
	if j.hasFiles.Load() {
		j.daemon.ledger.settle(j.id)
	}
	release()
	j.drainOutput()
	j.send(&wire.Message{Body: &wire.Message_Exits{Exits: &wire.Exits{Statuses: j.statuses}}})
}

// startRanks returns a function that frees the CPUs of the ranks.
func (j *job) startRanks() (release func(), err error) {
	start := j.start
	cpus, release, err := j.daemon.cpus.reserve(start.Submit.BindTo, len(start.Ranks))
	if err != nil {
		return release, cannotBind(start.NodeName, start.Submit.BindTo, err)
	}
	programs, err := localPrograms(start)
	if err != nil {
		return release, err
	}
	server, err := pmixsrv.StartServer(pmixsrv.ServerConfig{
		JobName:    start.Name,
		JobSize:    int(start.Size),
		Node:       int(start.Node),
		NodeName:   start.NodeName,
		LocalRanks: len(start.Ranks),
		HeadRelay:  j.servers.head,
		PeerRelays: j.servers.peerEnds(),
		Environ:    programs[0].environ,
		Log:        zerolog.Nop(),
		Report:     func(text string) { j.send(wire.NewNotice(j.id, text)) },
		TrackFile:  j.trackFile,
		Spawn:      j.spawn,
	})
	if err != nil {
		return release, cannotServe(start.NodeName, err)
	}
	j.mu.Lock()
	j.server = server
	j.mu.Unlock()

	for i, rank := range start.Ranks {
		if err := j.startRank(rank, programs[i], cpus[i]); err != nil {
			return release, cannotStart(rank, start.NodeName, programs[i].argv[0], err)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.started = true
	for _, sig := range j.sent {
		j.deliver(sig)
	}
	return release, nil
}

func (j *job) trackFile(path string) {
	j.hasFiles.Store(true)
	j.daemon.ledger.add(j.id, path)
}

func (j *job) startRank(rank int32, p *program, cpus cpuList) error {
	ours, theirs, err := wire.Socketpair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	environ, err := j.server.Register(int(rank), ours, p.environ)
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path: p.path, Args: p.argv, Dir: p.dir,
		Env:        append(environ, fmt.Sprint("PMI_FD=", pmiFD)),
		ExtraFiles: []*os.File{theirs},
	}
	if rank == 0 && j.start.Submit.HasInput {
		stdin, err := j.feedInput()
		if err != nil {
			return err
		}
		defer stdin.Close()
		cmd.Stdin = stdin
	}
	if err := cpus.during(func() error { return j.fork(cmd, rank, false) }); err != nil {
		return err
	}
	// Watch opens a pidfd, so it must come before the rank is reaped.
	err = j.server.Watch(int(rank), cmd.Process.Pid, nil)
	j.ranks.Go(func() {
		awaitExit(cmd.Process.Pid)
		_ = cmd.Wait()
		status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
		j.server.Exited(int(rank), status)
		j.forgetIfEmpty(cmd.Process.Pid)
		if status != 0 {
			j.mu.Lock()
			defer j.mu.Unlock()
			j.statuses[rank] = uint32(status)
		}
	})
	return err
}

// awaitExit sleeps in the network poller, where cmd.Wait would hold a thread for each rank.
func awaitExit(pid int) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return
	}
	_ = unix.SetNonblock(fd, true)
	pidfd := os.NewFile(uintptr(fd), "pidfd")
	defer pidfd.Close()
	if raw, err := pidfd.SyscallConn(); err == nil {
		_ = raw.Read(func(fd uintptr) bool {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			return ready > 0
		})
	}
}

// spawn starts a rank for MPI_Comm_spawn; the server waits for it.
func (j *job) spawn(cmd *exec.Cmd, rank int) error { return j.fork(cmd, int32(rank), true) }

// fork starts cmd in a process group of its own, with its output relayed.
func (j *job) fork(cmd *exec.Cmd, rank int32, spawned bool) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.killed {
		return errKilled
	}
	serial := int32(0)
	if spawned {
		j.spawned++
		serial = j.spawned
	}
	stdout, err := j.relayOutput(rank, serial, false)
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := j.relayOutput(rank, serial, true)
	if err != nil {
		return err
	}
	defer stderr.Close()
	cmd.Stdout, cmd.Stderr = stdout, stderr
	// Pdeathsig covers the daemon and its guard being killed together.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	start := thrift.StartPlain
	if j.start.Submit.SharesHosts {
		start = thrift.StartBatch
	}
	if err := start(cmd); err != nil {
		return err
	}
	j.groups[cmd.Process.Pid] = true
	return nil
}

// forgetIfEmpty keeps a later signal from a stranger that reuses the group's number.
func (j *job) forgetIfEmpty(group int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) {
		delete(j.groups, group)
	}
}

// signal sends sig to every rank and to the processes that it started.
func (j *job) signal(sig syscall.Signal) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.killed:
	case sig == syscall.SIGKILL:
		j.killed = true
		j.deliver(sig)
		close(j.ending)
	case j.started:
		j.deliver(sig)
	default:
		j.sent = append(j.sent, sig)
	}
}

func (j *job) deliver(sig syscall.Signal) {
	if j.server != nil && sig != syscall.SIGKILL && sig != syscall.SIGSTOP && sig != syscall.SIGCONT {
		j.server.Signalled(sig)
	}
	for group := range j.groups {
		_ = syscall.Kill(-group, sig)
	}
}

// abandon ends a job whose controller no longer listens.
func (j *job) abandon() {
	j.signal(syscall.SIGKILL)
	j.servers.cut()
	j.deaf.Do(func() { close(j.unheard) })
}
