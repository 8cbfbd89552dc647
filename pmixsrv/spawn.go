package pmixsrv

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/envlist"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A server's part in MPI_Comm_spawn: passing on the request, and starting its share of the ranks.

func (r *request) spawn() {
	infos, apps := r.Infos(), r.Apps()
	if !r.accepted("of %d programs with %s", len(apps), keysOf(infos)) {
		return
	}
	r.proc.spawnJob(apps, infos, nil, func(j *job, err error) {
		switch {
		case err != nil:
			r.finish(err)
		case r.handshake.IsGo():
			r.send(r.ok().Text(j.name))
		default:
			r.send(r.ok().Text(j.name).KVals(r.describeJob(j)))
		}
	})
}

func (p *proc) spawnJob(apps []pmix.App, jobInfos pmix.Infos, pairs map[string]string, done func(*job, error)) {
	s := p.server
	body := &wire.Spawn{Parent: p.id()}
	for key, value := range pairs {
		body.Pairs = append(body.Pairs, &wire.Pair{Key: []byte(key), Value: []byte(value)})
	}
	parentDir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", p.pid))
	for _, app := range apps {
		infos, env := slices.Concat(app.Infos, jobInfos), app.Env
		for _, info := range infos {
			if v, isVariable := info.Value.(pmix.Envar); isVariable && info.Key == keySetVariable {
				env = append(env, v.Name+"="+v.Value)
			}
		}
		dir := cmp.Or(infos.Text(pmix.KeyWorkDir), app.Dir)
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(parentDir, dir)
		}
		body.Apps = append(body.Apps, &wire.App{
			Command: []byte(app.Command), Args: byteStrings(app.Args), Env: byteStrings(env), Dir: []byte(dir),
			Count: uint32(max(app.Count, 0)), Hosts: printable(infos.Text(keyHost)),
		})
	}
	p.request("spawn", &wire.Message{Body: &wire.Message_Spawn{Spawn: body}}, func(r *wire.Reply) {
		if r.Status == 0 {
			done(s.jobNamed(r.Text))
			return
		}
		p.logf(trouble, "spawn failed: %s", r.Text)
		if !p.isGo { // its library can only say that it failed
			note := &wire.Note{Text: spawnFailedText(p.String()+" on "+s.cfg.NodeName, r.Text)}
			s.tellHead(&wire.Message{Body: &wire.Message_Note{Note: note}})
		}
		done(nil, replyError(r))
	})
}

func (s *Server) launch(m *wire.Launch, reply func(*wire.Reply)) {
	j := s.jobs[m.Job]
	switch {
	case j == nil || m.Job == 0:
		reply(unknownRequest())
	case m.Cancel:
		for _, p := range j.procs {
			p.cancelled = true
			if p.kill(); p.pid == 0 {
				p.settle()
			}
		}
		reply(&wire.Reply{})
	case s.remaining == 0 || s.ending:
		reply(refusal(pmix.StatusFailedToLaunch, "the step has ended on "+s.cfg.NodeName))
	default:
		s.remaining += len(j.local)
		for _, pair := range m.Spawn.GetPairs() {
			j.pairs[string(pair.Key)] = string(pair.Value)
		}
		for _, p := range j.procs {
			p.launched = true
		}
		go func() {
			outcome := s.startRanks(j, m.Spawn.GetApps())
			s.locked(func() { reply(outcome) })
		}()
	}
}

// startRanks runs without the mutex, so that forking holds up no rank.
func (s *Server) startRanks(j *job, apps []*wire.App) *wire.Reply {
	for _, rank := range j.local {
		number, _, _ := j.app(rank)
		if err := s.startRank(j.procs[rank], apps[number]); err != nil {
			if cause, ok := errors.AsType[*os.PathError](err); ok && cause.Op == "fork/exec" {
				err = cause.Err
			}
			return refusal(pmix.StatusFailedToLaunch, cannotStartText(string(apps[number].Command), s.cfg.NodeName, netif.ExplainLimit(err)))
		}
	}
	return &wire.Reply{}
}

func (s *Server) startRank(p *proc, app *wire.App) error {
	env, dir := overlay(s.cfg.Environ, texts(app.Env)), string(app.Dir)
	path, err := findProgram(string(app.Command), dir, env)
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
	if s.locked(func() { env, err = p.register(ours, env) }); err != nil {
		return err
	}
	cmd := &exec.Cmd{Path: path, Args: texts(app.Args), Env: append(env, "PMI_FD=3"), Dir: dir, ExtraFiles: []*os.File{theirs}}
	if s.cfg.Spawn != nil {
		err = s.cfg.Spawn(cmd, p.rank)
	} else {
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	s.locked(func() {
		if err = p.watch(cmd.Process.Pid, nil); p.gone || s.closed {
			_ = cmd.Process.Kill()
		}
	})
	go func() {
		_ = cmd.Wait() // the status is in ProcessState
		s.locked(func() {
			if cmd.ProcessState != nil {
				p.status, p.statusKnown = cmd.ProcessState.Sys().(syscall.WaitStatus)
			}
			p.noteExit()
		})
	}()
	return err
}

// findProgram searches the new rank's PATH and then its directory, as mpiexec does.
func findProgram(command, dir string, env []string) (string, error) {
	if strings.Contains(command, "/") {
		return command, nil
	}
	path := envlist.Get(env, "PATH")
	for _, parent := range append(filepath.SplitList(path), ".") {
		if !filepath.IsAbs(parent) {
			parent = filepath.Join(dir, parent)
		}
		if found, err := exec.LookPath(parent + "/" + command); err == nil {
			return found, nil
		}
	}
	return "", errors.New("it is not in PATH or in the working directory")
}
