//go:build e2e

package native_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestEachLanguageOnEachMPI(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "gfortran")
	eachPeer(t, peermpi.All(), func(t *testing.T, peer peermpi.Peer) {
		programs := map[string]string{"C": branchInC(t, peer)}
		for _, binding := range []string{"MPIF_H", "USE_MPI", "MPI_F08"} {
			programs[binding] = testcluster.CProgram(t, peer, "testdata/branch.F90", "-g", "-fno-inline", "-D"+binding)
		}
		c := twoNodes(t, testcluster.Config{})
		for language, program := range programs {
			t.Run(language, func(t *testing.T) {
				source := "branch.F90"
				if language == "C" {
					source = "branch.c"
				}
				wantAbort(t, c.Do(t, srun(subject.Layout, envOf(peer, abortSoon), program, input)), classicReport(t, source))
			})
		}
		t.Run("mpi4py", func(t *testing.T) {
			r := c.Do(t, branchInPython(t, c, peer, []string{abortSoon}))
			wantAbort(t, r, classicReport(t, "branch.py"))
			release := regexp.MustCompile(fmt.Sprintf(`%s (v|Version: )%s\.`, peer.Family, peer.Name[len(peer.Name)-1:]))
			if !release.MatchString(r.Stdout) {
				t.Errorf("mpi4py did not run on %s: %v", peer.Name, r)
			}
		})
		if !strings.Contains(c.Log(t), "odd one out: rank 3 on n2") {
			t.Errorf("slurmd.log lacks the report:\n%s", c.Log(t))
		}
		c.AssertClean(t)
	})
}

func TestAProgramWithoutLines(t *testing.T) {
	t.Parallel()
	peer := peermpi.OpenMPI4()
	c := twoNodes(t, testcluster.Config{})
	run := func(program string) testcluster.Result {
		return c.Do(t, srun(subject.Layout, envOf(peer, abortSoon), program, input))
	}
	wantAbort(t, run(testcluster.CProgram(t, peer, "testdata/branch.c")), classicReportAt("transpose", "ask_for_input"))

	whole, stripped := branchInC(t, peer), c.Home+"/stripped"
	if out, err := exec.CommandContext(t.Context(), "strip", "-o", stripped, whole).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	r := run(stripped)
	offset := regexp.MustCompile(`rank 3 on n2: waiting in MPI_Recv, at stripped\+(0x\w+)\n`).FindStringSubmatch(r.Stderr)
	if offset == nil {
		t.Fatalf("want an offset, got %v", r)
	}
	out, err := exec.CommandContext(t.Context(), "addr2line", "-e", whole, offset[1]).Output()
	if want := line(t, "branch.c", "recv"); err != nil || !strings.Contains(string(out), want) {
		t.Errorf("%s is at %s, want %s: %v", offset[1], out, want, err)
	}
}

func TestAScriptThatStartsAContainer(t *testing.T) {
	t.Parallel()
	// The program's path exists only in its own mount namespace, and the script outlives it.
	const script = `unshare --map-current-user --keep-caps --mount sh -c 'mount -t tmpfs none /mnt && cp "$0" /mnt/app && setpriv --ambient-caps=-all --inh-caps=-all /mnt/app "$1"; true' "$0" "$1"; true`
	eachPeer(t, debianPeers, func(t *testing.T, peer peermpi.Peer) {
		c := twoNodes(t, testcluster.Config{})
		env := envOf(peer, abortSoon, "OMPI_MCA_btl=self,tcp", "MPIR_CVAR_NOLOCAL=1")
		r := c.Do(t, srun(subject.Layout, env, "sh", "-c", script, branchInC(t, peer), input))
		wantAbort(t, r, classicReport(t, "branch.c"))
		c.AssertClean(t)
	})
}

func TestUnderGompiRunAndTheDVM(t *testing.T) {
	t.Parallel()
	const script = `
		gompi run -n 4 --ppn 3 nice "$0" "$1"
		gompi dvm start && gompi dvm run -n 4 --ppn 3 nice "$0" "$1"
		gompi dvm stop`
	eachPeer(t, debianPeers, func(t *testing.T, peer peermpi.Peer) {
		c := twoNodes(t, testcluster.Config{})
		r := c.Do(t, testcluster.Cmd{Env: envOf(peer, abortSoon), Args: []string{"salloc", "-Q", "-N2", "-n6", "sh", "-c", script, branchInC(t, peer), input}})
		if want := classicReport(t, "branch.c"); strings.Count(r.Stderr, want) != 2 || len(abortHeadline.FindAllString(r.Stderr, -1)) != 2 {
			t.Errorf("want twice%sgot %v", want, r)
		}
		c.AssertClean(t)
	})
}

func TestWhatStuckRanksDo(t *testing.T) {
	t.Parallel()
	at := func(name string) string { return line(t, "habits.c", name) }
	behindRank2 := func(doing string) string {
		return fmt.Sprintf("  ranks 0-1 on n1: waiting in MPI_Barrier, at %s\n  rank 2 on n2: %s\n  odd one out: rank 2 on n2\n", at("barrier"), doing)
	}
	eachPeer(t, debianPeers, func(t *testing.T, peer peermpi.Peer) {
		c := testcluster.Start(t, testcluster.Config{Nodes: 2})
		c.Root(t, "n2", "mkfifo -m 666 /run/read")
		start := func(t *testing.T, mode string) *testcluster.Process {
			return c.Start(t, srun("-N2 -n3", envOf(peer, abortSoon), habits(t, peer), mode, "/run/"+mode))
		}
		for mode, want := range map[string]string{
			"compute":       behindRank2("outside MPI, computing in solve"),
			"long-sleep":    behindRank2("outside MPI, sleeping, at " + at("sleep")),
			"read":          behindRank2("outside MPI, blocked in read on /run/read, at " + at("read")),
			"monitored":     behindRank2("outside MPI, blocked in pause, at " + at("pause")),
			"poll":          "  ranks 0-2 on n[1-2]: polling in MPI_Test, at " + at("test"),
			"idle-listener": "  ranks 0-2 on n[1-2]: waiting in MPI_Recv, at " + at("listen"),
		} {
			t.Run(mode, func(t *testing.T) { wantAbort(t, start(t, mode).Wait(t), want) })
		}
		t.Run("stopped", func(t *testing.T) {
			p := start(t, "compute")
			p.WaitOutput(t, "started", 3)
			subject.Signal(t, c, "n2", "habits", "STOP")
			wantAbort(t, p.Wait(t), behindRank2("stopped by a signal or a debugger"))
		})
		c.AssertClean(t)
	})
}

func TestAReportedStallCanStillEndWell(t *testing.T) {
	t.Parallel()
	peer := peermpi.OpenMPI4()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	p := c.Start(t, srun("-N2 -n3", envOf(peer, "GOMPI_STALL_REPORT=1s"), habits(t, peer), "sleep", input))
	p.WaitOutput(t, "odd one out: rank 2 on n2", 1)
	// A sampler's death must do the job no harm.
	subject.Signal(t, c, "n1", "gompi-sampler", "KILL")
	c.Root(t, "n2", "touch "+input)
	r := p.Wait(t)
	// One node may be a second behind the other in MPI_Init or MPI_Finalize, and the servers then say so.
	notice := regexp.MustCompile(`a fence has held|not finalized`)
	said := slices.DeleteFunc(subject.Messages(r.Stderr), notice.MatchString)
	if r.Code != 0 || len(said) != 1 || !strings.Contains(said[0], "it goes on") {
		t.Errorf("want one report and success, got %v", r)
	}
	c.AssertClean(t)
}

// Some calls end with a jump, and so leave no frame of their own.
func TestEachKindOfCallIsNamed(t *testing.T) {
	t.Parallel()
	const ranks = 15
	eachPeer(t, peermpi.All(), func(t *testing.T, peer peermpi.Peer) {
		c := testcluster.Start(t, testcluster.Config{Nodes: 1})
		env := envOf(peer, "OMPI_MCA_mpi_yield_when_idle=1", "GOMPI_STALL_REPORT=off")
		p := c.Start(t, srun(fmt.Sprint("-n", ranks), env, testcluster.CProgram(t, peer, "testdata/calls.c", "-g")))
		p.WaitOutput(t, "calls.c", ranks-1)
		wants := []string{fmt.Sprintf("rank %d on n1: outside MPI, blocked in pause", ranks-1)}
		for line := range strings.Lines(p.Stdout()) {
			words := strings.Fields(line)
			wants = append(wants, fmt.Sprintf("rank %s on n1: waiting in %s, at %s\n", words[1], words[2], words[3]))
		}
		inspectUntil(t, c, "", wants...)
		cancel(t, c, p)
	})
}

func TestAPollingLoopInPython(t *testing.T) {
	t.Parallel()
	c := twoNodes(t, testcluster.Config{})
	r := c.Do(t, branchInPython(t, c, peermpi.OpenMPI4(), []string{abortSoon}, "poll"))
	wantAbort(t, r, "rank 3 on n2: polling in MPI_Iprobe, at branch.py:")
}
