//go:build e2e

// Package dvm tests "gompi dvm" inside a Slurm allocation and on one host.
package dvm

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/launch"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// A session is a shell in which a DVM has been started.
type session struct {
	*tc.Cluster
	t     *testing.T
	env   []string
	world string
}

// inAllocation starts a DVM on two slots each of n1 and n2.
func inAllocation(t *testing.T) session {
	t.Parallel()
	s := session{Cluster: tc.Borrow(t), t: t, world: tc.GoProgram(t, "../testdata/world")}
	holder := s.Start(t, tc.Cmd{Args: []string{"salloc", "--quiet", "--kill-command", "--nodelist=n[1-2]", "--ntasks-per-node=2",
		"sh", "-c", "env | grep ^SLURM_; echo; exec sleep 600"}})
	holder.WaitOutput(t, "\n\n", 1)
	s.env = strings.Fields(holder.Stdout())
	t.Cleanup(func() {
		s.Run(t, "scancel", "--user", string(tc.User))
		holder.Wait(t)
	})
	if out := s.dvm("start").OK(t); !strings.Contains(out, "is up on n[1-2] (slots: 4,") {
		t.Fatalf("start printed %q", out)
	}
	return s
}

func (s session) command(args ...string) tc.Cmd {
	return tc.Cmd{Args: append([]string{"gompi", "dvm"}, args...), Env: s.env}
}

func (s session) dvm(args ...string) tc.Result { return s.Do(s.t, s.command(args...)) }

// hold starts a job of n ranks that lasts until release is called.
func (s session) hold(n int, options ...string) (p *tc.Process, release func()) {
	file := s.Home + "/release-" + rand.Text()
	p = s.Start(s.t, s.command(slices.Concat([]string{"run", "-n", fmt.Sprint(n)}, options,
		[]string{"sh", "-c", `echo on $(uname -n); until [ -e "$0" ]; do sleep 0.05; done`, file})...))
	return p, func() {
		if err := os.WriteFile(file, nil, 0o644); err != nil {
			s.t.Fatal(err)
		}
		defer os.Remove(file)
		p.Wait(s.t).OK(s.t)
	}
}

func (s session) status() (status launch.DVMStatus) {
	if err := json.Unmarshal([]byte(s.dvm("status", "--json").OK(s.t)), &status); err != nil {
		s.t.Fatal(err)
	}
	return status
}

func (s session) awaitJobs(states ...string) {
	s.t.Helper()
	tc.Eventually(s.t, fmt.Sprint("the jobs are ", states), func() bool {
		return slices.EqualFunc(s.status().Jobs, states, func(j launch.DVMJob, state string) bool { return j.State == state })
	})
}

func (s session) wantFault(r tc.Result, code int, text string) {
	s.t.Helper()
	if r.Code != code || strings.Count(r.Stderr, "gompi: ") != 1 || !strings.Contains(r.Stderr, text) {
		s.t.Errorf("want exit code %d and one message with %q, got %v", code, text, r)
	}
}

func (s session) daemon(host string) string {
	for _, p := range s.Processes(host) {
		if slices.Contains(p.Args, "daemon") {
			return fmt.Sprint(p.PID)
		}
	}
	s.t.Fatal("no daemon on ", host)
	return ""
}

func TestManyJobs(t *testing.T) {
	s := inAllocation(t)
	descriptors := func() int {
		daemon, _ := os.ReadDir(s.Path("n1", "/proc/"+s.daemon("n1")+"/fd"))
		controller, _ := os.ReadDir(s.Path(tc.Head, fmt.Sprintf("/proc/%d/fd", s.status().PID)))
		return len(daemon) + len(controller)
	}
	const want = "rank 0 of 4 on n1 sum 6\nrank 1 of 4 on n1 sum 6\nrank 2 of 4 on n2 sum 6\nrank 3 of 4 on n2 sum 6\n"
	s.dvm("run", s.world).OK(t)
	before := descriptors()
	var jobs []*tc.Process
	for range 30 {
		jobs = append(jobs, s.Start(t, s.command("run", "-n", "4", s.world)))
	}
	for _, p := range jobs {
		if got := strings.Join(slices.Sorted(strings.Lines(p.Wait(t).OK(t))), ""); got != want {
			t.Fatalf("a job printed %q", got)
		}
	}
	tc.Eventually(t, "the jobs' descriptors are closed", func() bool { return descriptors() <= before })

	// Each job has the environment, directory and input of its own submission.
	cmd := s.command("run", "-n", "1", "--host", "n2", "sh", "-c", "echo $V $PWD $(cat) $(uname -n)")
	cmd.Env, cmd.Dir, cmd.Stdin = append([]string{"V=late"}, cmd.Env...), "/usr", strings.NewReader("in")
	if got := s.Do(t, cmd).OK(t); got != "late /usr in n2\n" {
		t.Errorf("got %q", got)
	}
	if got := s.dvm("run", "-n", "1", "sh", "-c", "chrt --pid $$; chrt --pid $PPID").OK(t); !regexp.MustCompile(`(?s)SCHED_BATCH.*SCHED_OTHER`).MatchString(got) {
		t.Errorf("want a batch rank under a usual daemon, got %q", got)
	}
	s.wantFault(s.dvm("start"), 1, "already running")
	s.dvm("stop").OK(t)
	for _, host := range []string{"n1", "n2"} {
		if slices.ContainsFunc(s.Processes(host), func(p tc.Proc) bool { return p.Name == "gompi" }) {
			t.Errorf("stop returned while %s has a daemon", host)
		}
	}
	s.wantFault(s.dvm("status"), 1, "you have no DVM")
}

func TestJobsShareSlots(t *testing.T) {
	s := inAllocation(t)
	first, releaseFirst := s.hold(2)
	first.WaitOutput(t, "on n1", 2)
	second, releaseSecond := s.hold(2)
	second.WaitOutput(t, "on n2", 2)
	third, releaseThird := s.hold(3)
	s.awaitJobs("running", "running", "waiting")
	if table := strings.Join(strings.Fields(s.dvm("status").OK(t)), " "); !strings.Contains(table, `n2 up 2 2`) || !strings.Contains(table, `3 waiting`) {
		t.Errorf("status printed %q", table)
	}

	impatient, _ := s.hold(1)
	s.awaitJobs("running", "running", "waiting", "waiting")
	releaseFirst()
	s.awaitJobs("running", "waiting", "waiting") // the small job does not overtake
	_ = impatient.Signal(syscall.SIGINT)
	if r := impatient.Wait(t); r.Code != 130 || r.Stdout != "" {
		t.Errorf("a waiting job after Ctrl-C: %v", r)
	}
	releaseSecond()
	third.WaitOutput(t, "on n", 3)
	releaseThird()

	last, _ := s.hold(6) // more than there are slots
	last.WaitOutput(t, "on n", 6)
	s.dvm("stop").OK(t)
	s.wantFault(last.Wait(t), 1, "is being stopped")
}

func TestFailuresStayInTheirJob(t *testing.T) {
	s := inAllocation(t)
	bystander, release := s.hold(1)
	bystander.WaitOutput(t, "on n1", 1)

	s.wantFault(s.dvm("run", "-n", "3", s.world, "die"), 137, "rank 2 on n2")
	s.wantFault(s.dvm("run", "-n", "3", s.world, "abort"), 42, "on purpose")
	s.wantFault(s.dvm("run", "-n", "3", "./absent"), 127, "cannot run")
	s.wantFault(s.dvm("run", "--host", "n3", "true"), 1, "host n3 has no running daemon")

	// A client that stops reading holds up nobody else, and its death ends its job.
	stalled := s.Start(t, s.command("run", "-n", "2", "sh", "-c", "echo ready; sleep 0.2; head -c 20000000 /dev/zero; sleep 600"))
	stalled.WaitOutput(t, "ready", 2)
	_ = stalled.Signal(syscall.SIGSTOP)
	s.dvm("run", "-n", "1", s.world).OK(t)
	_ = stalled.Signal(syscall.SIGKILL)
	s.awaitJobs("running")

	onAllNodes, _ := s.hold(3)
	onAllNodes.WaitOutput(t, "on n", 3)
	s.Root(t, "n2", `kill -KILL "$1"`, s.daemon("n2"))
	s.wantFault(onAllNodes.Wait(t), 1, "n2")
	tc.Eventually(t, "n2 is lost", func() bool { return s.status().Hosts[1].State == "lost" })
	release()
	if out := s.dvm("run", s.world).OK(t); strings.Count(out, "of 2 on n1") != 2 {
		t.Errorf("without n2, a job printed %q", out)
	}
	// The DVM ends with its allocation, which the cleanup cancels.
}

func TestOnlyTheOwner(t *testing.T) {
	t.Parallel()
	s := session{Cluster: tc.Borrow(t), t: t}
	s.dvm("start").OK(t)
	s.dvm("start", "--name", "other").OK(t)
	for _, args := range [][]string{{"run", "true"}, {"status"}, {"stop"}} {
		cmd := s.command(args...)
		cmd.User, cmd.Dir = tc.Stranger, "/"
		s.wantFault(s.Do(t, cmd), 1, "you have no DVM")
	}

	// This process is another user. It gets no answer at the owner's address, and
	// no job at an address that it holds.
	address := func(name string) string { return fmt.Sprintf("@gompi-dvm/%d/%s", tc.User.ID(), name) }
	var conn net.Conn
	var impostor net.Listener
	if err := s.Enter(tc.Head, func() (err error) {
		conn, err = net.Dial("unix", address("default"))
		if err == nil {
			impostor, err = net.Listen("unix", address("held"))
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	defer impostor.Close()
	if n, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("another user read %d bytes, %v", n, err)
	}
	s.wantFault(s.dvm("run", "--name", "held", "true"), 1, "is held by user 0")

	s.dvm("stop", "--name", "other").OK(t)
	job, _ := s.hold(2)
	job.WaitOutput(t, "on head", 2)
	s.Root(t, tc.Head, `kill -KILL "$1"`, fmt.Sprint(s.status().PID))
	s.wantFault(job.Wait(t), 1, "DVM default ended before the job did")
}

func TestAGoRankGetsItsSlotsShare(t *testing.T) {
	t.Parallel()
	c := tc.Borrow(t)
	s := session{Cluster: c, t: t}
	cpus := runtime.NumCPU()
	for slots, share := range map[int]int{1: cpus, 2 * cpus: 1} {
		s.dvm("start", "--host", fmt.Sprint("localhost:", slots)).OK(t)
		for options, want := range map[string]string{"": fmt.Sprint(share), "-x GOMAXPROCS=7": "7", "--bind-to hwthread": "unset"} {
			args := slices.Concat([]string{"run", "-n", "1"}, strings.Fields(options), []string{"sh", "-c", "echo ${GOMAXPROCS-unset}"})
			if got := s.dvm(args...).OK(t); got != want+"\n" {
				t.Errorf("with %d slots and %q, GOMAXPROCS is %q, not %s", slots, options, got, want)
			}
		}
		s.dvm("stop").OK(t)
	}
}
