package server

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/rankenv"
	"github.com/gompi-hpc/gompi/internal/job/rankmark"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A server's part in MPI_Comm_spawn: passing on the request, and starting its share of the ranks.

// Spawn asks the head for a new job, whose PMI store begins with pairs.
func (r *Rank) Spawn(apps []pmix.App, jobInfos pmix.Infos, pairs map[string]string, done func(*jobmap.Job, error)) {
	s := r.server
	body := &wire.Spawn{Parent: r.wireID()}
	for key, value := range pairs {
		body.Pairs = append(body.Pairs, &wire.Pair{Key: []byte(key), Value: []byte(value)})
	}
	for _, app := range apps {
		described, err := r.describeApp(app, jobInfos)
		if err != nil {
			done(nil, err)
			return
		}
		body.Apps = append(body.Apps, described)
	}
	r.askHead("spawn", &wire.Message{Body: &wire.Message_Spawn{Spawn: body}}, func(reply *wire.Reply) {
		if reply.Status == 0 {
			done(s.JobNamed(reply.Text))
		} else {
			done(nil, reply.Err())
		}
	})
}

// spawner starts this node's share of a spawned job.
type spawner struct{ server *Server }

// reserve learns of a spawned job. The server then stays for its share, unless its last rank has already gone.
func (sp *spawner) reserve(def *wire.Job) *wire.Reply {
	s := sp.server
	s.learnNodes(int(def.Nodes), def.NodeNames)
	s.peers.serveRelays()
	if err := s.addJob(def); err != nil {
		return wire.Refusal(pmix.StatusError, err.Error())
	}
	if s.ended {
		s.jobs[def.Id].cancel()
		return stepEnded(s.Config.NodeName)
	}
	for _, r := range s.jobs[def.Id].ranks {
		r.launched = true
		s.remaining++
	}
	return &wire.Reply{}
}

func stepEnded(node string) *wire.Reply {
	return wire.Refusal(pmix.StatusFailedToLaunch, "the step has ended on "+node)
}

// cancel ends a job whose spawn has failed.
func (j *jobState) cancel() {
	for _, r := range j.ranks {
		r.cancelled = true
		r.kill()
		if r.pid == 0 {
			r.markGone()
		}
	}
}

// abandon gives up the ranks that only a head could have had started.
func (sp *spawner) abandon() {
	for id, j := range sp.server.jobs {
		if id != 0 && !j.started {
			j.cancel()
		}
	}
	sp.server.endIfEmpty()
}

func (sp *spawner) launch(m *wire.Launch, reply func(*wire.Reply)) {
	s := sp.server
	j := s.jobs[m.Job]
	switch {
	case j == nil || m.Job == 0:
		reply(wire.UnknownRequest())
	case m.Cancel:
		j.cancel()
		reply(&wire.Reply{})
	case s.ended || s.failed:
		reply(stepEnded(s.Config.NodeName))
	default:
		j.started = true
		j.addPairs(wire.EncodePairs(m.Spawn.GetPairs()))
		nodeRanks := s.remaining
		go func() {
			outcome := sp.startRanks(j, m.Spawn.GetApps(), nodeRanks)
			s.mu.Do(func() { reply(outcome) })
		}()
	}
}

// startRanks runs without the mutex, so that forking holds up no rank.
func (sp *spawner) startRanks(j *jobState, apps []*wire.App, nodeRanks int) *wire.Reply {
	for _, rank := range j.Local {
		number := j.AppNumber(rank)
		if err := sp.startRank(j.ranks[rank], apps[number], nodeRanks); err != nil {
			if cause, ok := errors.AsType[*os.PathError](err); ok && cause.Op == "fork/exec" {
				err = cause.Err
			}
			return wire.Refusal(pmix.StatusFailedToLaunch, cannotStartText(string(apps[number].Command), sp.server.Config.NodeName, netif.ExplainLimit(err)))
		}
	}
	return &wire.Reply{}
}

func (sp *spawner) startRank(r *Rank, app *wire.App, nodeRanks int) error {
	s := sp.server
	env, dir := Overlay(s.Config.Environ, nil, execargs.Strings(app.Env)), string(app.Dir)
	if err := checkHost(app); err != nil {
		return err
	}
	path, err := FindProgram(string(app.Command), dir, env, execargs.Strings(app.Path)...)
	if err != nil {
		return err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "pmi"), os.NewFile(uintptr(pair[1]), "pmi")
	defer ours.Close()
	defer theirs.Close()
	s.mu.Do(func() { env, err = r.register(ours, r.position().ForForked(env)) })
	if err != nil {
		return err
	}
	var forked func()
	s.mu.Do(func() { forked = r.forking() })
	defer forked()
	cmd := &exec.Cmd{Path: path, Args: execargs.Strings(app.Args), Env: env, Dir: dir}
	PassPMI(cmd, theirs)
	err = rankmark.Mark{Rank: r.Number, Size: r.job.Size}.During(func() error {
		if s.Config.Spawn != nil {
			return s.Config.Spawn(cmd, r.Number, nodeRanks)
		}
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Start()
	})
	if err != nil {
		return err
	}
	s.mu.Do(func() {
		err = r.watch(cmd.Process.Pid)
		if r.gone || s.closed {
			_ = cmd.Process.Kill()
		}
	})
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		s.mu.Do(func() {
			if cmd.ProcessState != nil {
				r.status, r.statusKnown = cmd.ProcessState.Sys().(syscall.WaitStatus)
			}
			r.noteExit()
		})
	}()
	return err
}

// position is valid once the rank's job is defined, as a spawned one is from the start.
func (r *Rank) position() rankenv.Position {
	local, _ := slices.BinarySearch(r.job.Local, r.Number)
	return rankenv.Position{Rank: r.Number, Size: r.job.Size, LocalRank: local, LocalSize: len(r.job.Local), NodeRank: r.NodeRank}
}

// PassPMI gives a rank that is about to be forked its end of the PMI socket, unless Register has given it a port.
func PassPMI(cmd *exec.Cmd, socket *os.File) {
	if _, byPort := execargs.LookupEnv(cmd.Env, "PMI_PORT"); !byPort {
		cmd.Env = append(cmd.Env, fmt.Sprint("PMI_FD=", rankenv.ForkedPMIFD))
		cmd.ExtraFiles = []*os.File{socket}
	}
}

// checkHost checks the info keys that are about the new rank's host.
func checkHost(app *wire.App) error {
	var host unix.Utsname
	_ = unix.Uname(&host) // cannot fail
	machine := unix.ByteSliceToString(host.Machine[:])
	if app.Arch != "" && app.Arch != machine && app.Arch != runtime.GOARCH {
		return fmt.Errorf("the info key arch is %s, but the host is %s", app.Arch, machine)
	}
	if err := unix.Access(string(app.Dir)+"/.", unix.X_OK); err != nil {
		return fmt.Errorf("cannot enter %s (the info key wdir, or else the parent's directory): %w", app.Dir, err)
	}
	return nil
}

// FindProgram searches the directories in first, the new rank's PATH and then its directory, as mpiexec does.
func FindProgram(command, dir string, env []string, first ...string) (string, error) {
	if strings.Contains(command, "/") {
		return command, nil
	}
	path := slices.Concat(first, filepath.SplitList(execargs.Getenv(env, "PATH")))
	for _, parent := range append(path, ".") {
		if !filepath.IsAbs(parent) {
			parent = filepath.Join(dir, parent)
		}
		if found, err := exec.LookPath(parent + "/" + command); err == nil {
			return found, nil
		}
	}
	return "", errors.New("it is not in the info key path, in PATH or in the working directory")
}
