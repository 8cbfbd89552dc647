package daemon

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/ptracer/trampoline"
	"github.com/gompi-hpc/gompi/internal/job/rankenv"
	"github.com/gompi-hpc/gompi/internal/job/rankmark"
	"github.com/gompi-hpc/gompi/internal/job/slurmkill"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/tuning"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

var errKilled = errors.New("the job is ending")

// A job is this host's share of one job.
type job struct {
	daemon *daemon
	id     uint64
	start  *wire.Start
	streams
	servers *serverStreams
	merger  signals.Merger

	ranks      sync.WaitGroup
	hadSigterm atomic.Bool
	hasFiles   atomic.Bool // the guard's cleanupList has some of the job's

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
	j.servers = newServerStreams(d.controller, id)
	j.merger.Hold = signals.InSlurmJob()
	j.merger.Deliver = j.signal
	j.initStreams(func(m *wire.Message) {
		m.Job = id
		d.controller.Send(m)
	})
	return j
}

func (j *job) run() {
	err := j.startRanks()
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
	var cut []int
	if j.server != nil {
		if err == nil {
			<-j.server.Done()
		}
		cut = j.awaitOutput(j.outputLimit(), func(ranks []int) { j.send(wire.NewNotice(j.id, outputHeld(ranks, j.start.NodeName))) })
		j.signal(syscall.SIGKILL) // whatever the ranks left running
		j.server.Close()
	}
	if j.hasFiles.Load() {
		j.daemon.cleanupList.clear(j.id)
	}
	switch stillOpen := j.drainOutput(); {
	case len(cut) > 0: // the failed rank gives the exit code
		j.send(wire.NewNotice(j.id, outputCut(cut, j.start.NodeName)))
	case len(stillOpen) > 0:
		j.send(wire.NewNotice(j.id, outputCut(stillOpen, j.start.NodeName)))
		j.send(wire.NewFailure(j.id, 1, ""))
	}
	j.send(&wire.Message{Body: &wire.Message_Exits{Exits: &wire.Exits{Statuses: j.statuses}}})
}

// outputLimit returns a channel that is closed once a failed job has waited long enough for its output.
// After SIGTERM in a Slurm job, what has failed may be a script whose program is still saving its work.
func (j *job) outputLimit() <-chan struct{} {
	limit := make(chan struct{})
	passes := func(d time.Duration) bool {
		select {
		case <-time.After(d):
			return true
		case <-j.ending:
			return false
		}
	}
	go func() {
		select {
		case <-j.failed:
		case <-j.ending:
			return
		}
		expired := passes(grace.FailedOutput)
		if j.hadSigterm.Load() && signals.InSlurmJob() {
			// The first wait spares slurmctld a question from each host of a job that Slurm does kill.
			expired = passes(grace.DefaultKillWait) && passes(slurmkill.Current().Delay())
		}
		if expired {
			close(limit)
		}
	}()
	return limit
}

func (j *job) startRanks() error {
	start := j.start
	programs, err := localPrograms(start)
	if err != nil {
		return err
	}
	cpus := bindings(start)
	environ := serverEnviron(start, programs) // first, since spawned ranks get shares of their own
	shareCPUs(start, cpus, programs)
	server, err := pmixsrv.StartServer(pmixsrv.ServerConfig{
		JobName:    start.Name,
		JobSize:    int(start.Size),
		Node:       int(start.Node),
		NodeName:   start.NodeName,
		LocalRanks: len(start.Ranks),
		HeadRelay:  j.servers.head,
		PeerRelay:  j.servers.peerRelay(start),
		Environ:    environ,
		Command:    string(start.Submit.Programs[0].Argv[0]),
		Log:        zerolog.Nop(),
		Report:     func(text string) { j.send(wire.NewNotice(j.id, text)) },
		TrackFile:  j.trackFile,
		Spawn:      j.spawn,

		ServesSampler: true,
	})
	if err != nil {
		return cannotServe(start.NodeName, err)
	}
	j.mu.Lock()
	j.server = server
	j.mu.Unlock()

	for i, rank := range start.Ranks {
		if err := j.startRank(rank, programs[i], cpus[i]); err != nil {
			return cannotStart(rank, start.NodeName, programs[i].argv[0], err)
		}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.started = true
	for _, sig := range j.sent {
		j.deliver(sig)
	}
	return nil
}

func (j *job) trackFile(path string) {
	j.hasFiles.Store(true)
	j.daemon.cleanupList.add(j.id, path)
}

func (j *job) startRank(rank int32, p *program, cpus hardware.CPUs) error {
	ours, theirs, err := wire.Socketpair()
	if err != nil {
		return err
	}
	defer theirs.Close()
	environ, err := j.server.Register(int(rank), ours, j.position(rank).ForForked(p.environ))
	if err != nil {
		return err
	}
	defer j.server.Forking(int(rank))()
	cmd := &exec.Cmd{
		Path: p.path, Args: p.argv, Dir: p.dir,
		Env: environ,
	}
	pmixsrv.PassPMI(cmd, theirs)
	if rank == j.start.Submit.Streams.GetInputRank() && j.start.Submit.HasInput {
		stdin, err := j.feedInput()
		if err != nil {
			return err
		}
		defer stdin.Close()
		cmd.Stdin = stdin
	}
	mark := rankmark.Mark{Rank: int(rank), Size: int(j.start.Size)}
	fork := func() error { return j.fork(cmd, rank, false) }
	if err := mark.During(func() error { return whileBound(cpus, fork) }); err != nil {
		return err
	}
	// Watch opens a pidfd, so it must come before the rank is reaped.
	err = j.server.Watch(int(rank), cmd.Process.Pid)
	j.ranks.Go(func() {
		awaitExit(cmd.Process.Pid)
		_ = cmd.Wait()
		status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus)
		j.server.Exited(int(rank), status)
		j.forgetIfEmpty(cmd.Process.Pid)
		if status != 0 {
			j.noteFailure()
			j.mu.Lock()
			defer j.mu.Unlock()
			j.statuses[rank] = uint32(status)
		}
	})
	return err
}

func (j *job) position(rank int32) rankenv.Position {
	local, _ := slices.BinarySearch(j.start.Ranks, rank)
	return rankenv.Position{Rank: int(rank), Size: int(j.start.Size), LocalRank: local, LocalSize: len(j.start.Ranks), NodeRank: local}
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
func (j *job) spawn(cmd *exec.Cmd, rank, nodeRanks int) error {
	cmd.Env = withShare(cmd.Env, unboundShare(j.start, nodeRanks, tuning.UsableCPUs()))
	return j.fork(cmd, int32(rank), true)
}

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
	cmd.Stdout, cmd.Stderr = stdout, stdout
	if !j.start.Submit.Streams.GetMergeErrors() {
		stderr, err := j.relayOutput(rank, serial, true)
		if err != nil {
			return err
		}
		defer stderr.Close()
		cmd.Stderr = stderr
	}
	// Pdeathsig covers the daemon and its guard being killed together.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	start := tuning.StartRank
	if j.start.Submit.SharesHosts {
		start = tuning.StartBatchRank
	}
	if err := trampoline.Start(cmd, start); err != nil {
		return err
	}
	j.groups[cmd.Process.Pid] = true
	return nil
}

// abandon ends a job whose controller no longer listens.
func (j *job) abandon() {
	j.signal(syscall.SIGKILL)
	j.servers.cut()
	j.discardOutput()
}
