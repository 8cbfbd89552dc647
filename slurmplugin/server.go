package slurmplugin

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/ptracer"
	"github.com/gompi-hpc/gompi/internal/job/rankenv"
	"github.com/gompi-hpc/gompi/internal/job/rankmark"
	"github.com/gompi-hpc/gompi/internal/job/slurmkill"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// jobSignals are those that reach gompid because Slurm sends them to the whole step.
var jobSignals = []os.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2,
	syscall.SIGALRM, syscall.SIGTERM, syscall.SIGXCPU,
}

// catchJobSignals also drops SIGRTMIN, the one real-time signal that would end a Go program.
func catchJobSignals(caught chan<- os.Signal) {
	const rtMin = 34
	signal.Notify(caught, jobSignals...)
	_ = goruntime.DivertSignal(rtMin, -1) // it fails only on other processors
}

// node is the server of one step on one node, with its link to slurmstepd.
type node struct {
	name      string
	jobSize   int
	local     []string // the node's ranks, by Slurm's local id
	server    *pmixsrv.Server
	stepd     *conversation.Channel
	inherited []string // the tasks' environment as Slurm made it
	environ   []string // the same without the join token, and with our pid
	refused   sync.Once
	statuses  statuses

	mu     sync.Mutex
	rankOf map[int]int // by pid; only serveStepd writes it
}

// runServer hosts the node's server. Its output streams are those of the node's first task.
func runServer(params *conversation.Params, stepd *conversation.Channel) error {
	syscall.CloseOnExec(int(progress))
	signals := make(chan os.Signal, len(jobSignals))
	catchJobSignals(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // our streams end with slurmstepd
	n := &node{stepd: stepd, inherited: params.All("env"), rankOf: map[int]int{}}
	n.statuses.complete = make(chan struct{})
	n.name = execargs.Getenv(n.inherited, "SLURMD_NODENAME")
	n.environ = slices.DeleteFunc(slices.Clone(n.inherited), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains([]string{conversation.StepVariable, conversation.ChildrenVariable, conversation.CommandVariable, ptracer.ServerVariable}, name)
	})
	n.environ = append(n.environ, ptracer.ServerEntry())
	cfg, err := n.configure(params)
	if err != nil {
		return err
	}
	n.jobSize = cfg.JobSize
	n.local = strings.Split(execargs.Getenv(n.inherited, "SLURM_GTIDS"), ",")
	n.server, err = pmixsrv.StartServer(cfg)
	if err != nil {
		return err
	}
	progress.Serving()
	orphaned := make(chan struct{})
	go func() {
		n.server.AwaitHead() // first, so that the head notices if this server dies while its ranks run
		n.serveStepd()
		n.server.Fail(fmt.Sprintf(msgStepdDied, n.name))
		time.Sleep(grace.Orphaned)
		close(orphaned)
	}()
	defer stepd.Send("tidy")
	closeWhenDone(n.server, &n.statuses, signals, orphaned)
	return nil
}

// endingServer is what closeWhenDone needs of a [pmixsrv.Server].
type endingServer interface {
	Signalled(syscall.Signal)
	Done() <-chan struct{}
	Close()
}

// closeWhenDone passes signals on even while the server leaves, since one to the whole step may reach it after its last rank has died.
func closeWhenDone(server endingServer, due *statuses, signals <-chan os.Signal, orphaned <-chan struct{}) {
	go func() {
		for sig := range signals {
			server.Signalled(sig.(syscall.Signal))
		}
	}()
	defer server.Close()
	select {
	case <-server.Done():
		due.await()
	case <-orphaned:
	}
}

func (n *node) configure(params *conversation.Params) (pmixsrv.ServerConfig, error) {
	step, err := conversation.ParseStep(execargs.Getenv(n.inherited, conversation.StepVariable))
	if err != nil {
		return pmixsrv.ServerConfig{}, err
	}
	index := params.Number("node")
	if step.Nodes != "" {
		names, err := hostlist.Expand(step.Nodes)
		index = slices.Index(names, n.name)
		if index < 0 {
			return pmixsrv.ServerConfig{}, errors.Join(err, fmt.Errorf("node %q is not among the step's %s", n.name, step.Nodes))
		}
	}
	var noHead string
	if step.FromDaemon() {
		step.ID = execargs.Getenv(n.environ, "SLURM_JOB_ID") + "." + execargs.Getenv(n.environ, "SLURM_STEP_ID")
		noHead = fmt.Sprintf(msgNoSrun, step.ID)
	}
	log := slurmdLog(func(level settings.Level, line string) { n.stepd.Send("%v %s", level, line) })
	site, _ := settings.Load(nil) // without the user's variables; the head reports a bad value
	return pmixsrv.ServerConfig{
		ServesSampler: true,
		JobName:       jobName(step.ID),
		JobSize:       params.Number("tasks"),
		Node:          index,
		NodeName:      n.name,
		LocalRanks:    params.Number("local-tasks"),
		HeadAddrs:     []string{net.JoinHostPort(execargs.Getenv(n.environ, "SLURM_SRUN_COMM_HOST"), step.Port)},
		Token:         []byte(step.Token),
		NoHead:        noHead,
		Environ:       n.environ,
		Command:       execargs.Getenv(n.inherited, conversation.CommandVariable),
		Log:           log.upTo(settings.Level(params.Number("log-level"))),
		Report:        func(text string) { fmt.Fprintln(os.Stderr, text) },
		KillDelay:     slurmkill.Job{ID: execargs.Getenv(n.environ, "SLURM_JOB_ID"), Environ: n.environ}.Delay,
		Spawn:         n.spawn,
		TrackFile:     func(path string) { n.stepd.Send("litter %s", path) },
		Summarize:     func(s *pmixsrv.Summary) { n.stepd.Send("summary %s", stepLine(step.ID, n.jobSize, s)) },
		WantSummary:   site.StepLog,

		WaitsForChildren: execargs.Getenv(n.inherited, conversation.ChildrenVariable) != "",
	}, params.Err()
}

// serveStepd returns only if slurmstepd dies.
func (n *node) serveStepd() {
	for {
		message, socket, err := n.stepd.Receive()
		if err != nil {
			return
		}
		var pid, count int
		var status syscall.WaitStatus
		if task, err := conversation.ParseTask(message); err == nil {
			n.mu.Lock()
			n.rankOf[task.PID] = task.Rank
			n.mu.Unlock()
			if err := n.admit(task.Rank, task.PID, socket); err != nil {
				n.refuse(task.Rank, socket, err)
			}
		} else if _, err := fmt.Sscanf(message, "exit %d %d", &pid, &status); err == nil {
			if rank, ok := n.rankOf[pid]; ok {
				n.server.Exited(rank, status)
			}
			n.statuses.received()
		} else if _, err := fmt.Sscanf(message, "statuses %d", &count); err == nil {
			n.statuses.expect(count)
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
	localRank := slices.Index(n.local, strconv.Itoa(rank))
	if localRank < 0 {
		return errors.New("it is not in Slurm's SLURM_GTIDS")
	}
	// The server takes the socket over, but reads from it only what the task sends after exec.
	answer, err := net.FileConn(socket)
	if err != nil {
		return err
	}
	defer answer.Close()
	position := rankenv.Position{Rank: rank, Size: n.jobSize, LocalRank: localRank, LocalSize: len(n.local)}
	environ, err := n.server.Register(rank, socket, position.ForTask(n.environ))
	if err != nil {
		return err
	}
	if err := n.server.Watch(rank, pid); err != nil {
		return err
	}
	rankmark.Mark{Rank: rank, Size: n.jobSize}.Set(pid)
	_, _ = answer.Write(conversation.Answer(n.inherited, environ)) // the server notices a task that has died
	return nil
}

// refuse ends the step because a task cannot be admitted. Later tasks fail too, with no message.
func (n *node) refuse(rank int, socket *os.File, cause error) {
	n.refused.Do(func() {
		progress.Explained()
		n.server.Fail(fmt.Sprintf(msgCannotServe, n.name, fmt.Errorf("rank %d: %w", rank, netif.ExplainLimit(cause))))
	})
	_ = socket.Close()
}
