package slurmplugin

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/envlist"
	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// jobSignals are those that reach gompid because Slurm sends them to the whole step.
var jobSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGTERM, syscall.SIGXCPU,
}

// orphanLimit is how long a server without slurmstepd waits for tasks, which may never have started.
const orphanLimit = 5 * time.Second

// node is the server of one step on one node, with its link to slurmstepd.
type node struct {
	name      string
	server    *pmixsrv.Server
	stepd     *conversation.Channel
	inherited []string // the tasks' environment as Slurm made it
	environ   []string // the same without the join token
	refused   sync.Once

	mu     sync.Mutex
	rankOf map[int]int // by pid; only serveStepd writes it
}

// runServer hosts the node's server. Its output streams are those of the node's first task.
func runServer(brief *conversation.Brief, stepd *conversation.Channel) error {
	syscall.CloseOnExec(int(progress))
	signals := make(chan os.Signal, len(jobSignals))
	signal.Notify(signals, jobSignals...)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // our streams end with slurmstepd
	n := &node{stepd: stepd, inherited: brief.All("env"), rankOf: map[int]int{}}
	n.name = envlist.Get(n.inherited, "SLURMD_NODENAME")
	n.environ = slices.DeleteFunc(slices.Clone(n.inherited), func(entry string) bool {
		return strings.HasPrefix(entry, conversation.StepVariable+"=")
	})
	cfg, err := n.configure(brief)
	if err != nil {
		return err
	}
	if n.server, err = pmixsrv.StartServer(cfg); err != nil {
		return err
	}
	progress.Serving()
	orphaned := make(chan struct{})
	go func() {
		n.server.AwaitHead() // or ranks could outlive a server that nobody misses
		n.serveStepd()
		n.server.Fail(fmt.Sprintf(msgStepdDied, n.name))
		time.Sleep(orphanLimit)
		close(orphaned)
	}()
	defer stepd.Send("tidy")
	defer n.server.Close()
	for {
		select {
		case sig := <-signals:
			n.server.Signalled(sig.(syscall.Signal))
		case <-n.server.Done():
			return nil
		case <-orphaned:
			return nil
		}
	}
}

func (n *node) configure(brief *conversation.Brief) (pmixsrv.ServerConfig, error) {
	step, err := conversation.ParseStep(envlist.Get(n.inherited, conversation.StepVariable))
	if err != nil {
		return pmixsrv.ServerConfig{}, err
	}
	index := brief.Number("node")
	if step.Nodes != "" {
		names, err := hostlist.Expand(step.Nodes)
		if index = slices.Index(names, n.name); index < 0 {
			return pmixsrv.ServerConfig{}, errors.Join(err, fmt.Errorf("node %q is not among the step's %s", n.name, step.Nodes))
		}
	}
	log := slurmdLog(func(level settings.Level, line string) { n.stepd.Send("%v %s", level, line) })
	return pmixsrv.ServerConfig{
		JobName:    jobName(step.ID),
		JobSize:    brief.Number("tasks"),
		Node:       index,
		NodeName:   n.name,
		LocalRanks: brief.Number("local-tasks"),
		HeadAddrs:  []string{net.JoinHostPort(envlist.Get(n.environ, "SLURM_SRUN_COMM_HOST"), step.Port)},
		Token:      []byte(step.Token),
		Environ:    n.environ,
		Log:        log.upTo(settings.Level(brief.Number("log-level"))),
		Report:     func(text string) { fmt.Fprintln(os.Stderr, text) },
		Spawn:      n.spawn,
		TrackFile:  func(path string) { n.stepd.Send("litter %s", path) },
	}, brief.Err()
}

// serveStepd returns only if slurmstepd dies.
func (n *node) serveStepd() {
	for {
		message, socket, err := n.stepd.Receive()
		if err != nil {
			return
		}
		var rank, pid int
		var status syscall.WaitStatus
		if _, err := fmt.Sscanf(message, "task %d %d", &rank, &pid); err == nil {
			n.mu.Lock()
			n.rankOf[pid] = rank
			n.mu.Unlock()
			if err := n.admit(rank, pid, socket); err != nil {
				n.refuse(rank, socket, err)
			}
		} else if _, err := fmt.Sscanf(message, "exit %d %d", &pid, &status); err == nil {
			if rank, ok := n.rankOf[pid]; ok {
				n.server.Exited(rank, status)
			}
		}
	}
}

// tasks returns the pids of the node's tasks.
func (n *node) tasks() []int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Keys(n.rankOf))
}

// admit answers a task that is waiting in the plugin's hook, so its pid cannot have been reused.
func (n *node) admit(rank, pid int, socket *os.File) error {
	if socket == nil {
		return syscall.EMFILE // the kernel drops a descriptor that it cannot install
	}
	// The server takes the socket over, but reads from it only what the task sends after exec.
	answer, err := net.FileConn(socket)
	if err != nil {
		return err
	}
	defer answer.Close()
	environ, err := n.server.Register(rank, socket, slices.Clone(n.environ))
	if err != nil {
		return err
	}
	if err := n.server.Watch(rank, pid, nil); err != nil {
		return err
	}
	_, _ = answer.Write(conversation.Answer(n.inherited, environ)) // the server notices a task that has died
	return nil
}

// refuse ends the step because a task cannot be admitted. The tasks after it fail alike, unsaid.
func (n *node) refuse(rank int, socket *os.File, cause error) {
	n.refused.Do(func() {
		progress.Explained()
		n.server.Fail(fmt.Sprintf(msgCannotServe, n.name, fmt.Errorf("rank %d: %w", rank, netif.ExplainLimit(cause))))
	})
	_ = socket.Close()
}
