//go:build e2e

// Package fabric_test runs Go ranks and C ranks across nodes over libfabric.
package fabric_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/fabrics"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func goRank(t *testing.T) string { return testcluster.CgoProgram(t, "./testdata/rank") }

func installed(t *testing.T, path string) string {
	t.Helper()
	in, err := testcluster.Installed()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(in.Prefix, path)
}

func cRank(t *testing.T, source string) string {
	t.Helper()
	gompi := peermpi.Peer{Name: "gompi", Compiler: installed(t, "lib/gompi/bin/mpicc")}
	return testcluster.CProgram(t, gompi, source, "-Wall", "-Wextra", "-Werror", "-pthread", "-lm")
}

// srun takes its options in one string.
func srun(t *testing.T, config fabrics.Config, options string, command ...string) testcluster.Cmd {
	t.Helper()
	return testcluster.Cmd{
		Env:  append(config.Env(t), "GOMPI_TRANSPORT=shm,ofi"),
		Args: slices.Concat([]string{"srun", "--mpi=gompi"}, strings.Fields(options), command),
	}
}

func with(cmd testcluster.Cmd, env ...string) testcluster.Cmd {
	cmd.Env = append(cmd.Env, env...)
	return cmd
}

func onEach(t *testing.T, usual []fabrics.Config, f func(*testing.T, fabrics.Config)) {
	t.Parallel()
	for _, config := range fabrics.Selected(usual...) {
		t.Run(config.String(), func(t *testing.T) {
			t.Parallel()
			f(t, config)
		})
	}
}

func wantScenes(t *testing.T, r testcluster.Result, scenes ...string) {
	t.Helper()
	if r.Code != 0 || !strings.HasSuffix(r.Stdout, strings.Join(scenes, " passed\n")+" passed\n") {
		t.Fatal(r)
	}
}

// play runs scenes of testdata/rank on two nodes.
func play(t *testing.T, config fabrics.Config, ranks int, env []string, scenes ...string) testcluster.Result {
	t.Helper()
	cmd := srun(t, config, fmt.Sprint("-N2 -wn1,n2 --ntasks-per-node=", ranks/2), append([]string{goRank(t)}, scenes...)...)
	r := testcluster.Borrow(t).Do(t, with(cmd, env...))
	wantScenes(t, r, scenes...)
	return r
}

var logged = []string{"GOMPI_DEBUG=debug", "FI_STRICT_REPORT=1"}

// wantFabric checks the log of a job of four ranks on two nodes. The stand-in also says what it was asked to do.
func wantFabric(t *testing.T, config fabrics.Config, r testcluster.Result) {
	t.Helper()
	uses := fmt.Sprintf(`rank \d on n\d: uses libfabric %s\S*, provider %s on `, regexp.QuoteMeta(string(config.Release[:2])), config.Provider)
	if count(uses, r.Stderr) != 4 || count("reaches rank . over ofi", r.Stderr) < 4 || count("over tcp", r.Stderr) > 0 {
		t.Errorf("want every rank to name the provider and to use it, got %v", r)
	}
	if config.IsStrict() && count(config.Provider+": first (send|read|write)", r.Stderr) != 4*3 {
		t.Errorf("want every rank to have sent, read and written, got %v", r)
	}
}

func count(pattern, text string) int { return len(regexp.MustCompile(pattern).FindAllString(text, -1)) }

var dataScenes = []string{"short", "long", "strided", "collectives", "windows", "heap"}

func TestGoRanksGetRightData(t *testing.T) {
	usual := []fabrics.Config{fabrics.RxM1, fabrics.RxD2, fabrics.Sockets2, fabrics.StrictVerbs, fabrics.StrictOPX}
	onEach(t, usual, func(t *testing.T, config fabrics.Config) {
		wantFabric(t, config, play(t, config, 4, logged, dataScenes...))
	})
}

func TestCRanksGetRightData(t *testing.T) {
	onEach(t, []fabrics.Config{fabrics.RxM2, fabrics.StrictCXI, fabrics.StrictEFA}, func(t *testing.T, config fabrics.Config) {
		sources := []string{"testdata/rank.c"}
		if fabrics.Whole() {
			for _, name := range strings.Fields("messages datatypes collectives persistent windows") {
				sources = append(sources, "../libmpi/testdata/"+name+".c")
			}
		}
		c := testcluster.Borrow(t)
		for i, source := range sources {
			r := c.Do(t, with(srun(t, config, "-N2 -wn1,n2 --ntasks-per-node=2", cRank(t, source)), logged...))
			if r.Code != 0 || r.Stdout != "4 ranks passed on gompi\n" {
				t.Fatalf("%s: %v", source, r)
			}
			if i == 0 {
				wantFabric(t, config, r)
			}
		}
	})
}

func TestACancelledCallLeavesItsBufferAlone(t *testing.T) {
	onEach(t, []fabrics.Config{fabrics.RxM2, fabrics.StrictVerbs}, func(t *testing.T, config fabrics.Config) {
		play(t, config, 2, nil, "cancel")
	})
}

// Debian's libfabric is the one that takes signal handlers. The stand-in for opx has no descriptor to sleep on.
func TestARankKeepsItsSignalsAndSleeps(t *testing.T) {
	onEach(t, []fabrics.Config{fabrics.RxM1, fabrics.StrictOPX}, func(t *testing.T, config fabrics.Config) {
		play(t, config, 2, nil, "signals", "idle")
	})
}

func TestOneNodeDoesNotLoadLibfabric(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	wantScenes(t, c.Do(t, srun(t, fabrics.RxM2, "-N1 -n2", goRank(t), "long", "unloaded")), "long", "unloaded")
	wantScenes(t, c.Do(t, with(srun(t, fabrics.RxM2, "-N2 -wn1,n2 -n2", goRank(t), "unloaded"), "GOMPI_TRANSPORT=")), "unloaded")
	wantScenes(t, c.Do(t, with(srun(t, fabrics.RxM2, "-N1 -n2", goRank(t), "loaded"), "GOMPI_TRANSPORT=ofi")), "loaded")
}

// The guest's device serves only its first network namespace, so these jobs run outside a cluster.
func TestGuestRunsOnVerbs(t *testing.T) {
	if !testcluster.InGuest() {
		t.Skip("only the guest of make vm-test has an RDMA device")
	}
	for _, config := range fabrics.Selected() {
		for name, command := range map[string][]string{
			"go": slices.Concat([]string{goRank(t)}, dataScenes, []string{"cancel", "signals", "idle"}),
			"c":  {cRank(t, "testdata/rank.c")},
		} {
			t.Run(config.String()+"/"+name, func(t *testing.T) {
				cmd := exec.CommandContext(t.Context(), "timeout", append([]string{"300", installed(t, "bin/gompi"), "run", "-n", "2"}, command...)...)
				cmd.Env = slices.Concat(os.Environ(), config.Env(t), logged, []string{"GOMPI_TRANSPORT=ofi"})
				out, err := cmd.CombinedOutput()
				if err != nil || count("provider verbs;ofi_rxm on rxe0", string(out)) != 2 || count("(idle|ranks) passed", string(out)) != 1 {
					t.Fatalf("%v\n%s", err, out)
				}
			})
		}
	}
}
