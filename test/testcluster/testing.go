package testcluster

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
)

// Missing skips the test for want of a prerequisite, or fails it when CI=true.
func Missing(t testing.TB, why string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(why)
	}
	t.Skip(why)
}

// MissingFromConda is Missing for what ci/conda-peers installs, which is tested only where micromamba exists.
func MissingFromConda(t testing.TB, why string) {
	t.Helper()
	if _, err := exec.LookPath("micromamba"); err != nil {
		t.Skip(why)
	}
	Missing(t, why)
}

// Need calls Missing unless every tool is installed.
func Need(t testing.TB, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(lookPath(tool, slurmPath())); err != nil {
			Missing(t, tool+" is not installed")
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrUnavailable) {
		Missing(t, err.Error())
	}
	if err != nil {
		t.Fatal(err)
	}
}

// Start gives the test a cluster of its own, which it may reconfigure or break.
func Start(t testing.TB, cfg Config) *Cluster {
	t.Helper()
	c, err := New(cfg)
	must(t, err)
	t.Cleanup(func() { c.discard(t) })
	return c
}

func (c *Cluster) discard(t testing.TB) {
	if t.Failed() {
		t.Log(c.logTails())
	}
	if err := c.Close(); err != nil {
		t.Error(err)
	}
}

var idle struct {
	sync.Mutex
	clusters []*Cluster
}

// Borrow gives the test sole use of a default cluster with empty logs and home, reusing one
// if it can. When the test ends, the cluster must have no leftovers. A test that
// changes a host's configuration uses Start instead.
func Borrow(t testing.TB) *Cluster {
	t.Helper()
	var c *Cluster
	idle.Lock()
	if n := len(idle.clusters); n > 0 {
		c, idle.clusters = idle.clusters[n-1], idle.clusters[:n-1]
	}
	idle.Unlock()
	if c == nil {
		var err error
		c, err = New(Config{})
		must(t, err)
	}
	t.Cleanup(func() {
		if !t.Failed() {
			c.AssertClean(t)
		}
		if t.Failed() {
			c.discard(t)
			return
		}
		idle.Lock()
		defer idle.Unlock()
		idle.clusters = append(idle.clusters, c)
	})
	for _, host := range c.Hosts() {
		must(t, os.Truncate(c.LogPath(host), 0))
	}
	files, err := os.ReadDir(c.Home)
	must(t, err)
	for _, file := range files {
		must(t, os.RemoveAll(filepath.Join(c.Home, file.Name())))
	}
	return c
}

// AssertClean waits for the cluster to have no Leftovers, and fails the test if some stay.
func (c *Cluster) AssertClean(t testing.TB) {
	t.Helper()
	var found []string
	if err := poll("the cluster to be clean", func() bool { found = c.Leftovers(); return len(found) == 0 }); err != nil {
		t.Errorf("%v:\n%s", err, strings.Join(found, "\n"))
	}
}

// Eventually waits until done returns true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	must(t, poll(what, done))
}

// Start starts a command, and kills it when the test ends.
func (c *Cluster) Start(t testing.TB, cmd Cmd) *Process {
	t.Helper()
	p, err := c.Launch(cmd)
	must(t, err)
	t.Cleanup(func() { p.kill(); <-p.done })
	return p
}

// Wait waits for the command to end, and fails the test if it runs out of time.
func (p *Process) Wait(t testing.TB) Result {
	t.Helper()
	r, err := p.Result()
	must(t, err)
	return r
}

// WaitOutput waits until the command's output and errors hold text n times between them.
func (p *Process) WaitOutput(t testing.TB, text string, n int) {
	t.Helper()
	seen := func() bool { return strings.Count(p.Stdout(), text)+strings.Count(p.Stderr(), text) >= n }
	if err := poll("output", func() bool { return seen() || p.ended() }); err != nil || !seen() {
		t.Fatalf("%q did not print %q %d times:\n%s%s", p.cmd.Args, text, n, p.Stdout(), p.Stderr())
	}
}

// Do runs a command to its end, whatever its exit code.
func (c *Cluster) Do(t testing.TB, cmd Cmd) Result {
	t.Helper()
	return c.Start(t, cmd).Wait(t)
}

// Run runs a command as User on the head.
func (c *Cluster) Run(t testing.TB, args ...string) Result {
	t.Helper()
	return c.Do(t, Cmd{Args: args})
}

// Srun runs `srun --mpi=gompi` with the given arguments.
func (c *Cluster) Srun(t testing.TB, args ...string) Result {
	t.Helper()
	return c.Run(t, append([]string{"srun", "--mpi=gompi"}, args...)...)
}

// OK fails the test unless the command succeeded, and returns its output.
func (r Result) OK(t testing.TB) string {
	t.Helper()
	if r.Code != 0 {
		t.Fatal(r)
	}
	return r.Stdout
}

// Root is Shell for tests.
func (c *Cluster) Root(t testing.TB, host, script string, args ...string) string {
	t.Helper()
	out, err := c.Shell(host, script, args...)
	must(t, err)
	return out
}

// Log returns the slurmd.log of the given nodes, or of every node if none is given.
func (c *Cluster) Log(t testing.TB, nodes ...string) string {
	t.Helper()
	if len(nodes) == 0 {
		nodes = c.Nodes
	}
	var all []byte
	for _, node := range nodes {
		text, err := os.ReadFile(c.LogPath(node))
		must(t, err)
		all = append(all, text...)
	}
	return string(all)
}

// GoProgram is BuildGo for tests.
func GoProgram(t testing.TB, pkg string, flags ...string) string {
	t.Helper()
	program, err := BuildGo(pkg, flags...)
	must(t, err)
	return program
}

// CProgram is BuildC for tests.
func CProgram(t testing.TB, peer peermpi.Peer, source string, flags ...string) string {
	t.Helper()
	if err := peer.Check(); err != nil && strings.HasPrefix(peer.Compiler, "/usr/") {
		Missing(t, err.Error())
	} else if err != nil {
		MissingFromConda(t, err.Error())
	}
	program, err := BuildC(peer, source, flags...)
	must(t, err)
	return program
}
