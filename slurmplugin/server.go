package slurmplugin

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// jobSignals are those that reach gompid because Slurm sends them to the whole step.
var jobSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGPIPE, syscall.SIGALRM, syscall.SIGTERM, syscall.SIGXCPU,
}

// node is the server of one step on one node, with its link to slurmstepd.
type node struct {
	name      string
	server    *pmixsrv.Server
	stepd     *conversation.Channel
	log       zerolog.Logger
	inherited []string // the tasks' environment as Slurm made it
	environ   []string // the same without the join token
}

// runServer hosts the node's server. Its output streams are those of the node's first task.
func runServer(brief *conversation.Brief, stepd *conversation.Channel) error {
	_ = syscall.Close(listenerFD) // only the head has one
	signals := make(chan os.Signal, len(jobSignals))
	signal.Notify(signals, jobSignals...)
	n := &node{stepd: stepd, inherited: brief.All("env")}
	n.name = lookup(n.inherited, "SLURMD_NODENAME")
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
	go n.serveStepd()
	for {
		select {
		case sig := <-signals:
			n.server.Signalled(sig.(syscall.Signal))
		case <-n.server.Done():
			n.server.Close()
			stepd.Send("tidy")
			return nil
		}
	}
}

func (n *node) configure(brief *conversation.Brief) (pmixsrv.ServerConfig, error) {
	step, err := conversation.ParseStep(lookup(n.inherited, conversation.StepVariable))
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
	chosen, _ := settings.Load(n.environ) // the head reports a bad value
	n.log = steplog.New(
		steplog.Sink{Level: settings.Level(brief.Number("log-level")), Write: func(level settings.Level, line string) {
			n.stepd.Send("%v %s", level, line)
		}},
		steplog.Terminal(os.Stderr, chosen.Debug, n.name))
	return pmixsrv.ServerConfig{
		JobName:    jobName(step.ID),
		JobSize:    brief.Number("tasks"),
		Node:       index,
		NodeName:   n.name,
		LocalRanks: brief.Number("local-tasks"),
		HeadAddrs:  []string{net.JoinHostPort(lookup(n.environ, "SLURM_SRUN_COMM_HOST"), step.Port)},
		Token:      []byte(step.Token),
		Environ:    n.environ,
		Log:        n.log,
		Report:     n.report,
	}, brief.Err()
}

// report reaches both the terminal and slurmd.log.
func (n *node) report(text string) {
	// Slurm passes srun's limit in bytes, with a U in front if the user asked for that.
	if limit := lookup(n.environ, "SLURM_RLIMIT_AS"); limit != "" && len(limit) < len("10000000000") {
		text += msgUnderUlimit
	}
	for line := range strings.SplitSeq(strings.TrimPrefix(text, "gompi: "), "\n") {
		n.stepd.Send("report %s", line)
	}
}

func (n *node) serveStepd() {
	rankOf := map[int]int{} // by pid
	for {
		message, socket, err := n.stepd.Receive()
		if err != nil {
			n.log.Info().Msgf(msgStepdDied, n.name)
			return
		}
		var rank, pid int
		var status syscall.WaitStatus
		if _, err := fmt.Sscanf(message, "task %d %d", &rank, &pid); err == nil {
			rankOf[pid] = rank
			if err := n.admit(rank, pid, socket); err != nil {
				fmt.Fprintf(os.Stderr, msgCannotStart+"\n", n.name, fmt.Errorf("rank %d: %w", rank, err))
				os.Exit(1) // which fails the tasks that wait for an answer
			}
		} else if _, err := fmt.Sscanf(message, "exit %d %d", &pid, &status); err == nil {
			if rank, ok := rankOf[pid]; ok {
				n.server.Exited(rank, status)
			}
		}
	}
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

func lookup(environ []string, name string) string {
	for _, entry := range environ {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
