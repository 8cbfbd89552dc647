// Package control is the middle of the launcher. A controller holds one
// connection to each host's daemon and serves clients, each with one job: it
// queues the job until slots are free, places its ranks, hosts its PMIx head,
// relays its streams and its servers' traffic, and decides its exit code.
//
// "gompi run" is a controller with one client in the same process; a DVM is a
// controller that stays. Nothing here blocks on a peer, so one lock serves.
//
// The package does not start daemons or check who a client is.
package control

import (
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A Controller runs jobs on a fleet of daemons.
type Controller struct {
	fleet *boot.Fleet
	dead  chan struct{}

	mu      sync.Mutex
	nodes   []*node
	jobs    map[uint64]*job
	queue   []*job // waiting for slots, oldest first
	lastID  uint64
	closing bool
	active  sync.WaitGroup // one for each of jobs
}

type node struct {
	place.Host
	index int
	conn  *wire.Conn
	used  int
	lost  bool
	// unresponsive says that the daemon has once failed to confirm a kill in time.
	unresponsive bool
}

// New takes over fleet, whose daemons are on hosts.
func New(hosts []place.Host, fleet *boot.Fleet) *Controller {
	c := &Controller{fleet: fleet, dead: make(chan struct{}), jobs: map[uint64]*job{}}
	for i, host := range hosts {
		c.nodes = append(c.nodes, &node{Host: host, index: i, conn: fleet.Conns[i]})
	}
	for _, n := range c.nodes {
		go c.listenTo(n)
	}
	return c
}

// Dead is closed when no daemon is left.
func (c *Controller) Dead() <-chan struct{} { return c.dead }

func (c *Controller) listenTo(n *node) {
	for {
		m, err := n.conn.Receive()
		c.mu.Lock()
		if err != nil {
			c.lose(n, err)
			c.mu.Unlock()
			return
		}
		if j := c.jobs[m.Job]; j != nil {
			j.fromDaemon(n, m)
		}
		c.mu.Unlock()
	}
}

func (c *Controller) lose(n *node, cause error) {
	n.lost = true
	for _, j := range c.jobs {
		if j.running[n] {
			j.fail(1, daemonLost(n.Name, j.ranks[n], cause))
			j.leave(n)
		}
	}
	if len(c.live()) == 0 {
		close(c.dead)
	}
	c.schedule()
}

func (c *Controller) live() []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *node) bool { return n.lost })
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
	c.jobs[j.id], c.queue = j, append(c.queue, j)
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
		pool, used := make([]place.Host, len(nodes)), make([]int, len(nodes))
		for i, n := range nodes {
			pool[i], used[i] = n.Host, n.used
		}
		placement, err := place.Assign(pool, used, j.submit.Request())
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
func (c *Controller) Close(reason string) {
	c.mu.Lock()
	c.closing = true
	for _, j := range c.jobs {
		j.fail(1, reason)
	}
	c.mu.Unlock()
	c.active.Wait()

	c.mu.Lock()
	troubled := len(c.live()) < len(c.nodes)
	for _, n := range c.nodes {
		troubled = troubled || n.unresponsive
	}
	c.mu.Unlock()
	c.fleet.Close(troubled)
}
