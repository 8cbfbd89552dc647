// Package control is the middle of the launcher. A controller holds one
// connection to each host's daemon and serves clients, each with one job: it
// queues the job until slots are free, places its ranks, hosts its PMIx head,
// relays its streams and its servers' traffic, and decides its exit code.
//
// "gompi run" is a controller with one client in the same process; a DVM is a
// controller that stays. Nothing here blocks on a peer, so one lock serves.
//
// It starts a daemon only for spawned ranks (universe.go), and does not check who a client is.
package control

import (
	"errors"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A Controller runs jobs on a set of daemons.
type Controller struct {
	dead chan struct{}

	mu      sync.Mutex
	daemons []*boot.Daemons
	nodes   []*node
	jobs    map[uint64]*job
	queue   []*job // waiting for slots, oldest first
	lastID  uint64
	closing bool
	active  sync.WaitGroup // one for each of jobs

	scriptEnded func() bool
}

type node struct {
	place.Host
	index int
	conn  *wire.Conn
	used  int
	bound map[*job][]hardware.CPUs // of each bound rank
	lost  bool
	// draining says that the daemon, after a SIGTERM, only finishes the jobs that it has.
	draining bool
	// unresponsive says that the daemon has once failed to confirm a kill in time.
	unresponsive bool
}

// New takes over daemons, which run on hosts.
func New(hosts []place.Host, daemons *boot.Daemons) *Controller {
	c := &Controller{daemons: []*boot.Daemons{daemons}, dead: make(chan struct{}), jobs: map[uint64]*job{}}
	c.scriptEnded = func() bool { return false }
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addNodes(hosts, daemons)
	return c
}

func (c *Controller) addNodes(hosts []place.Host, daemons *boot.Daemons) {
	for i, host := range hosts {
		n := &node{Host: host, index: len(c.nodes), conn: daemons.Conns[i], bound: map[*job][]hardware.CPUs{}}
		c.nodes = append(c.nodes, n)
		go c.listenTo(n)
	}
}

// Dead is closed when no daemon is left.
func (c *Controller) Dead() <-chan struct{} { return c.dead }

func (c *Controller) listenTo(n *node) {
	for {
		m, err := n.conn.Receive()
		c.mu.Lock()
		if err != nil {
			c.markLost(n, err)
			c.mu.Unlock()
			return
		}
		if j := c.jobs[m.Job]; j != nil {
			j.fromDaemon(n, m)
		} else if m.Job == wire.NoJob && m.GetSignal() != nil {
			n.drain()
			c.schedule()
		} else if m.GetMachine() != nil {
			n.Machine = m.GetMachine().Hardware()
			c.schedule()
		}
		c.mu.Unlock()
	}
}

func (c *Controller) markLost(n *node, cause error) {
	n.lost = true
	for _, j := range c.jobs {
		if j.running[n] {
			j.fail(1, daemonLost(n.Name, j.ranks[n], cause))
			j.endOn(n)
		}
	}
	if !slices.ContainsFunc(c.nodes, func(n *node) bool { return !n.lost }) {
		close(c.dead)
	}
	c.schedule()
}

// live returns the nodes that can take a job.
func (c *Controller) live() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.lost || n.draining })
}

// drain gives n no more jobs, and ends its daemon once it has none.
func (n *node) drain() {
	n.draining = true
	n.closeIfDone()
}

func (n *node) closeIfDone() {
	if n.draining && n.used == 0 {
		go n.conn.Close()
	}
}

// Terminate sends SIGTERM to every job and starts no more. Dead is closed when they have ended.
func (c *Controller) Terminate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, n := range c.nodes {
		n.drain()
	}
	c.schedule()
	for _, j := range c.jobs {
		j.signal(syscall.SIGTERM)
	}
}

// WatchScript gives the controller a test of whether the batch script of its Slurm job has ended.
// Slurm's SIGTERM is then sure to follow, however long a busy slurmctld takes to send it.
func (c *Controller) WatchScript(ended func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scriptEnded = ended
}

// Terminating reports whether SIGTERM has come to Terminate or to any daemon, or is sure to come.
func (c *Controller) Terminating() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.scriptEnded() || slices.ContainsFunc(c.nodes, func(n *node) bool { return n.draining })
}

// Run serves the client that sent submit, until the client goes away.
func (c *Controller) Run(client *wire.Conn, submit *wire.Submit) {
	defer client.Close()
	c.mu.Lock()
	if c.closing || len(submit.Programs) == 0 {
		c.mu.Unlock()
		return
	}
	c.lastID++
	j := newJob(c, c.lastID, client, submit)
	c.jobs[j.id] = j
	c.queue = append(c.queue, j)
	c.active.Add(1)
	c.schedule()
	c.mu.Unlock()

	for {
		m, err := client.Receive()
		c.mu.Lock()
		if err != nil {
			j.abandon()
			c.mu.Unlock()
			return
		}
		j.fromClient(m)
		c.mu.Unlock()
	}
}

// schedule starts waiting jobs in order, so that small ones cannot starve a large one.
func (c *Controller) schedule() {
	for len(c.queue) > 0 && !c.closing {
		j, nodes := c.queue[0], c.live()
		placement, err := j.assign(nodes)
		if errors.Is(err, place.ErrBusy) {
			return
		}
		c.queue = c.queue[1:]
		if len(nodes) == 0 {
			err = errNoDaemons
		}
		if err == nil {
			err = j.start(nodes, placement)
		}
		if err != nil {
			j.fail(1, err.Error())
		}
	}
}

// Status describes the hosts and the jobs.
func (c *Controller) Status() *wire.Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := &wire.Status{Pid: int32(os.Getpid())}
	for _, n := range c.nodes {
		status.Hosts = append(status.Hosts, &wire.Host{Name: n.Name, Slots: int32(n.Slots), Used: int32(n.used), Lost: n.lost})
	}
	for _, j := range c.jobs {
		status.Jobs = append(status.Jobs, &wire.JobStatus{Id: j.id, Size: int32(j.size), Program: j.submit.Programs[0].Argv[0]})
	}
	slices.SortFunc(status.Jobs, func(a, b *wire.JobStatus) int { return int(a.Id) - int(b.Id) })
	return status
}

// Close ends any jobs, telling their users reason, and then the daemons.
func (c *Controller) Close(reason string) (hostFailed bool) {
	c.mu.Lock()
	c.closing = true
	for _, j := range c.jobs {
		j.fail(1, reason)
	}
	c.mu.Unlock()
	c.active.Wait()

	c.mu.Lock()
	hostFailed = slices.ContainsFunc(c.nodes, func(n *node) bool { return n.lost || n.unresponsive })
	c.mu.Unlock()
	var closing sync.WaitGroup
	for _, daemons := range c.daemons {
		closing.Go(func() { daemons.Close(hostFailed) })
	}
	closing.Wait()
	return hostFailed
}
