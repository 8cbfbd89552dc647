//go:build e2e

package native_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// A stall that began with the job is reported after two periods and a quarter.
const watched = 7 * time.Second

var strict = []string{"GOMPI_STALL_REPORT=2s", abortSoon}

// wantHealthy lets a healthy mode run, and checks that only the deadlock at its end is reported.
func wantHealthy(t *testing.T, c *testcluster.Cluster, peer peermpi.Peer, ranks int, mode string, env ...string) {
	t.Helper()
	gate := subject.NewGate(c)
	p := c.Start(t, srun(fmt.Sprint("-N2 -n", ranks), envOf(peer, append(env, strict...)...), habits(t, peer), mode, string(gate)))
	p.WaitOutput(t, "started", ranks)
	time.Sleep(watched)
	gate.Open(t)
	wantOnlyTheEnd(t, p.Wait(t), ranks)
}

func wantOnlyTheEnd(t *testing.T, r testcluster.Result, ranks int) {
	t.Helper()
	wantAbort(t, r, fmt.Sprintf("ranks 0-%d on n[1-2]: waiting in MPI_Probe, at %s", ranks-1, line(t, "habits.c", "end")))
}

func TestHealthyJobsDrawNoReport(t *testing.T) {
	t.Parallel()
	for mode, ranks := range map[string]int{
		"loop": 2, "bystander": 3, "sleepy-bystander": 3, "overlap": 2, "busy-polling": 2, "farm": 3, "reduction": 2, "busy-listener": 2,
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			eachPeer(t, debianPeers, func(t *testing.T, peer peermpi.Peer) {
				wantHealthy(t, testcluster.Borrow(t), peer, ranks, mode)
			})
		})
	}
}

func TestThreadsThatTakeTurnsDrawNoReport(t *testing.T) {
	t.Parallel()
	wantHealthy(t, testcluster.Borrow(t), peermpi.MPICH4(), 2, "pool-listener")
}

func TestOneMessageOverASlowLinkDrawsNoReport(t *testing.T) {
	t.Parallel()
	eachPeer(t, debianPeers, func(t *testing.T, peer peermpi.Peer) {
		c := testcluster.Start(t, testcluster.Config{Nodes: 2})
		c.Root(t, "n1", "tc qdisc add dev eth0 root tbf rate 4mbit burst 64kb latency 50ms")
		cmd := srun("-N2 -n2", envOf(peer, strict...), habits(t, peer), "transfer", input)
		began := time.Now() // news of the start may come when the message is well on its way
		p := c.Start(t, cmd)
		p.WaitOutput(t, "healthy until now", 2)
		if took := time.Since(began); took < watched {
			t.Errorf("the message took only %v, which proves nothing", took)
		}
		wantOnlyTheEnd(t, p.Wait(t), 2)
	})
}

func TestLongMessagesWithinANodeDrawNoReport(t *testing.T) {
	t.Parallel()
	peer, c := peermpi.OpenMPI4(), testcluster.Borrow(t)
	// Not at low priority: on a crowded machine, ranks that spin in turn would move almost nothing.
	p := c.Start(t, testcluster.Cmd{
		Env:  envOf(peer, append([]string{"OMPI_MCA_mpi_yield_when_idle=1"}, strict...)...),
		Args: []string{"srun", "--mpi=gompi", "-w", "n1", "-n2", habits(t, peer), "strided"},
	})
	p.WaitOutput(t, "started", 2)
	time.Sleep(watched)
	subject.Signal(t, c, "n1", "habits", "STOP")
	wantAbort(t, p.Wait(t), "stopped by a signal or a debugger")
}

// On one node, the fence in MPICH 5's MPI_Finalize is its first.
func TestARankMayWaitInFinalizeWhileOthersCommunicate(t *testing.T) {
	t.Parallel()
	eachPeer(t, []peermpi.Peer{peermpi.OpenMPI4(), peermpi.MPICH5()}, func(t *testing.T, peer peermpi.Peer) {
		c := testcluster.Borrow(t)
		gate := subject.NewGate(c)
		p := c.Start(t, srun("-N1 -n3", strict, habits(t, peer), "early-finalize", string(gate)))
		p.WaitOutput(t, "started", 3)
		time.Sleep(watched)
		gate.Open(t)
		if r := p.Wait(t); r.Code != 0 || len(subject.Messages(r.Stderr)) > 0 {
			t.Errorf("want a quiet success, got %v", r)
		}
	})
}

func TestTimeSpentSuspendedDoesNotCount(t *testing.T) {
	t.Parallel()
	peer, c := peermpi.OpenMPI4(), testcluster.Borrow(t)
	gate := subject.NewGate(c)
	p := c.Start(t, testcluster.Cmd{
		Env:  envOf(peer, "GOMPI_STALL_REPORT=1s", "GOMPI_STALL_ABORT=8s"),
		Args: []string{"gompi", "run", "-n", "2", "nice", habits(t, peer), "sleep", string(gate)},
	})
	p.WaitOutput(t, "odd one out", 1)
	signalRanks := func(name string) {
		for _, rank := range subject.Find(c, testcluster.Head, "habits") {
			c.Root(t, testcluster.Head, `kill -s "$1" "$2"`, name, fmt.Sprint(rank.PID))
		}
	}
	signalRanks("STOP")
	time.Sleep(10 * time.Second)
	signalRanks("CONT")
	time.Sleep(3 * time.Second)
	gate.Open(t)
	p.Wait(t).OK(t)
}

func TestLAMMPS(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "lmp")
	const melt = `units lj
lattice fcc 0.8442
region box block 0 16 0 16 0 16
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 87287
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 1000000000
`
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	if err := os.WriteFile(c.Home+"/in.melt", []byte(melt), 0o644); err != nil {
		t.Fatal(err)
	}
	p := c.Start(t, srun("--unbuffered "+subject.Layout, envOf(peermpi.OpenMPI4(), strict...), "lmp", "-log", "none", "-in", "in.melt"))
	p.WaitOutput(t, "Setting up", 1)
	time.Sleep(2 * watched)
	if said := subject.Messages(p.Stderr()); len(said) > 0 {
		t.Fatalf("a healthy run drew %q", p.Stderr())
	}
	subject.Signal(t, c, "n2", "lmp", "STOP")
	r := p.Wait(t)
	wantAbort(t, r, "rank 3 on n2: stopped by a signal or a debugger\n  odd one out: rank 3 on n2")
	if !strings.Contains(r.Stderr, ", at LAMMPS_NS::") {
		t.Errorf("want the names of LAMMPS's functions, got %v", r)
	}
}
