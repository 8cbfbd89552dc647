// Package testcluster runs a throwaway Slurm cluster of real daemons on one machine.
//
// New installs the checkout into a scratch prefix (once per process) and starts
// the hosts "head", "n1", "n2" and so on. Each host has its own network, PID,
// UTS, IPC and mount namespaces, with a private /etc, /run, /tmp and /dev/shm, so
// the cluster can neither see nor disturb a Slurm that the machine runs, and any
// number of clusters can coexist. The rest of the file system is shared.
//
// Nothing has a name outside those namespaces. Each is held by an init process
// that exits when its pipe from this process closes, so a cluster vanishes on
// Close and equally when this process is killed.
//
// It needs root, and does not emulate separate CPUs, memory or clocks.
package testcluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Head is the host that runs slurmctld, and commands by default.
const Head = "head"

// ErrUnavailable is wrapped by New's error when this machine cannot host a cluster.
var ErrUnavailable = errors.New("cannot run a test cluster here")

// Config describes a cluster. The zero value is four nodes of 64 pretend CPUs.
type Config struct {
	Nodes int
	CPUs  int
	// Conf holds slurm.conf lines. Each replaces the default line with the same key.
	// So do the words of $TEST_SLURM_CONF, before these. If any names a cgroup plugin, each
	// node gets cgroups of its own, below this process's.
	Conf []string
	// Files are written beside slurm.conf, such as "plugstack.conf". The text of
	// "cgroup.conf" follows the lines that choose its plugin.
	Files map[string]string
	// Install is the gompi to use. The default is the checkout, freshly installed.
	Install Install
	// DaemonEnv is added to the environment of slurmctld and slurmd.
	DaemonEnv []string
	// DaemonPrefix is a command that runs slurmctld and slurmd, such as one from OldKernel.
	DaemonPrefix []string
	// Setup runs once the hosts and their network exist, before any daemon starts.
	Setup func(*Cluster) error
}

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster struct {
	Install
	// Nodes names the compute nodes. Node nI has the address 10.77.0.I on eth0, whose
	// other end is port vI of the bridge eth0 on the head, 10.77.0.254.
	Nodes []string
	// Home is User's home and the working directory of commands. It has the same
	// path on every host and in this process.
	Home string

	dir   string
	hosts map[string]*host
}

// New starts a cluster and returns once every node is idle.
func New(cfg Config) (*Cluster, error) {
	if err := Available(); err != nil {
		return nil, err
	}
	if cfg.Nodes == 0 {
		cfg.Nodes = 4
	}
	if cfg.CPUs == 0 {
		cfg.CPUs = 64
	}
	cfg.Conf = append(strings.Fields(os.Getenv("TEST_SLURM_CONF")), cfg.Conf...)
	if cfg.Install == (Install{}) {
		var err error
		cfg.Install, err = Installed()
		if err != nil {
			return nil, err
		}
	}
	dir, err := MkdirTemp("cluster")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Install: cfg.Install, Home: filepath.Join(dir, "home"), dir: dir, hosts: map[string]*host{}}
	for i := range cfg.Nodes {
		c.Nodes = append(c.Nodes, fmt.Sprintf("n%d", i+1))
	}
	if err := c.boot(cfg); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the test cluster: %w\n%s", err, c.logTails()), c.Close())
	}
	return c, nil
}

func (c *Cluster) boot(cfg Config) error {
	if err := c.writeConfig(cfg); err != nil {
		return err
	}
	if cfg.usesCgroups() {
		if err := c.createCgroups(); err != nil {
			return err
		}
	}
	for _, name := range c.Hosts() {
		h, err := startHost(name, c.dir)
		if err != nil {
			return err
		}
		c.hosts[name] = h
	}
	if err := c.connectHosts(); err != nil {
		return err
	}
	if cfg.Setup != nil {
		if err := cfg.Setup(c); err != nil {
			return err
		}
	}
	if err := c.startDaemon(Head, cfg, "slurmctld"); err != nil {
		return err
	}
	// A slurmd that finds no controller waits a second before it tries again.
	if err := poll("slurmctld to listen", func() bool {
		out, err := c.Shell(Head, "ss -Hltn sport = :6817")
		return err == nil && out != ""
	}); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := c.startDaemon(node, cfg, "slurmd", "-N", node); err != nil {
			return err
		}
	}
	return poll("the nodes to register", func() bool { return len(c.busyNodes()) == 0 })
}

func (c *Cluster) startDaemon(host string, cfg Config, args ...string) error {
	// One munged per host: a shared one rejects the second node's copy of a step credential as a replay.
	if _, err := c.Shell(host, `munged --force --key-file="$1/munge.key" --log-file=/run/munge/log --seed-file=/run/munge/seed`, c.dir); err != nil {
		return err
	}
	args = slices.Concat(cfg.DaemonPrefix, args)
	if host != Head && cfg.usesCgroups() && InGuest() {
		args = slices.Concat(inSlurmdService, args)
	}
	_, err := c.output(Cmd{Args: args, Env: cfg.DaemonEnv, Host: host, User: Root})
	return err
}

func (c *Cluster) connectHosts() error {
	const up = "ip link set lo up; ip addr add \"$1\"/24 dev eth0; ip link set eth0 up"
	if _, err := c.Shell(Head, "ip link add eth0 address 02:00:00:00:00:fe type bridge; "+up, Address(Head)); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		cable := fmt.Sprintf("ip link add v%[1]s type veth peer name eth0 netns /proc/self/fd/3; ip link set v%[1]s master eth0 up", node[1:])
		if _, err := c.output(Cmd{Args: []string{"sh", "-ec", cable}, User: Root, files: []*os.File{c.hosts[node].namespaces["net"]}}); err != nil {
			return err
		}
		if _, err := c.Shell(node, up, Address(node)); err != nil {
			return err
		}
	}
	return nil
}

// Hosts returns the head followed by the nodes.
func (c *Cluster) Hosts() []string { return append([]string{Head}, c.Nodes...) }

// Address returns the IPv4 address of a host.
func Address(host string) string {
	if host == Head {
		return "10.77.0.254"
	}
	return "10.77.0." + strings.TrimPrefix(host, "n")
}

// Path returns the name by which this process reaches a file that is private to
// host, such as /etc/gompi/gompi.conf or /proc/12/status.
func (c *Cluster) Path(host, name string) string {
	return fmt.Sprintf("/proc/%d/root%s", c.hosts[host].init.Process.Pid, name)
}

// LogPath returns the slurmd.log of a node, or slurmctld.log for the head.
func (c *Cluster) LogPath(host string) string { return filepath.Join(c.dir, "log", host+".log") }

func (c *Cluster) logTails() string {
	const tail = 12
	var b strings.Builder
	for _, host := range c.Hosts() {
		text, _ := os.ReadFile(c.LogPath(host))
		lines := strings.SplitAfter(string(text), "\n")
		fmt.Fprintf(&b, "--- end of the log on %s\n%s", host, strings.Join(lines[max(0, len(lines)-tail):], ""))
	}
	return b.String()
}

// Close ends every process in the cluster and removes its files.
func (c *Cluster) Close() error {
	for _, h := range c.hosts {
		_ = h.lifeline.Close()
	}
	err := runTool(janitor(c.dir)) // before waiting: it thaws suspended jobs, which could not die
	for _, h := range c.hosts {
		h.stop()
	}
	return err
}

// patience bounds every wait. It is generous because test machines are often overloaded.
const patience = 90 * time.Second

func poll(what string, done func() bool) error {
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !done(); pause = min(2*pause, 200*time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s", patience, what)
		}
		time.Sleep(pause)
	}
	return nil
}
