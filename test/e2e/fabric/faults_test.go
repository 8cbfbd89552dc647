//go:build e2e

package fabric_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/fabrics"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// wantFailure checks that the job failed with one message, which matches the pattern.
func wantFailure(t *testing.T, r testcluster.Result, pattern string) {
	t.Helper()
	if r.Code == 0 || count("gompi: ", r.Stderr) != 1 || count("gompi: .*"+pattern, r.Stderr) != 1 || strings.Contains(r.Stderr, fabrics.Breach) {
		t.Errorf("want one message like %q, got %v", pattern, r)
	}
}

// Slurm's PMI-2 server tells nobody that a rank has died, so the transport has to.
func TestAKilledPeerIsNamed(t *testing.T) {
	onEach(t, []fabrics.Config{fabrics.RxM2, fabrics.StrictVerbs}, func(t *testing.T, config fabrics.Config) {
		c := testcluster.Borrow(t)
		for _, state := range []string{"idle", "sending", "receiving"} {
			// Once a task has been killed, srun may exit without reading the other's last lines.
			r := c.Do(t, srun(t, config, "--mpi=pmi2 -N2 -wn1,n2 -n2 --output=rank.%t", goRank(t), "outlive", state))
			said := c.Run(t, "sh", "-c", "cat rank.*; rm rank.*").OK(t)
			named := count("rank 0 got: .*rank 1 on n2", said)
			if config.Provider == fabrics.RxD1.Provider { // it never ends a read, so the job has to end
				named = max(named, count("lost rank 1 on n2 .*does not give the buffer back", said))
			}
			if named != 1 || strings.Contains(said, fabrics.Breach) {
				t.Errorf("killed while %s: %s%v", state, said, r)
			}
		}
	})
}

func TestAKillInMidTransferEndsTheJobWithOneMessage(t *testing.T) {
	onEach(t, []fabrics.Config{fabrics.StrictCXI}, func(t *testing.T, config fabrics.Config) {
		wantFailure(t, testcluster.Borrow(t).Do(t, srun(t, config, "-N2 -wn1,n2 -n2", goRank(t), "kill")), "rank 1 on n2 ")
	})
}

func TestAStrangerInjectsNothing(t *testing.T) {
	t.Parallel()
	const port = "7000"
	c, stranger := testcluster.Borrow(t), testcluster.CgoProgram(t, "./testdata/stranger")
	job := c.Start(t, with(srun(t, fabrics.RxM2, "-N2 -wn1,n2 -n2", goRank(t), "listen", "short"), "FI_TCP_PORT_LOW_RANGE="+port, "FI_TCP_PORT_HIGH_RANGE="+port))
	job.WaitOutput(t, "listening", 2)
	cmd := testcluster.Cmd{Host: "n3", User: testcluster.Stranger, Dir: "/", Env: fabrics.RxM2.Env(t), Args: []string{stranger, testcluster.Address("n1") + ":" + port}}
	if r := c.Do(t, cmd); r.Code != 0 || r.Stdout != "sent\n" {
		t.Errorf("the stranger did not reach the endpoint: %v", r)
	}
	c.Run(t, "touch", "go").OK(t)
	wantScenes(t, job.Wait(t), "listen", "short")
}

func TestAProgramWithoutTheImportIsStaticAndSaysWhatToImport(t *testing.T) {
	t.Parallel()
	hello := testcluster.GoProgram(t, "../../../examples/hello")
	if got := neededLibraries(t, hello); len(got) > 0 {
		t.Errorf("a program without the import needs %v", got)
	}
	if got := strings.Join(neededLibraries(t, goRank(t)), " "); !strings.Contains(got, "libc.so") || strings.Contains(got, "libfabric") {
		t.Errorf("a program with the import needs %s to start, want libc but not libfabric", got)
	}
	wantFailure(t, testcluster.Borrow(t).Do(t, srun(t, fabrics.RxM1, "-N2 -wn1,n2 -n2", hello)), "built without it; import github.com/gompi-hpc/gompi/mpilib/ofi")
}

func neededLibraries(t *testing.T, program string) []string {
	t.Helper()
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	libraries, err := file.ImportedLibraries()
	if err != nil {
		t.Fatal(err)
	}
	return libraries
}

// shadow returns a directory whose libfabric.so.1 a command has made.
func shadow(t *testing.T, command string) string {
	t.Helper()
	dir, err := testcluster.MkdirTemp("shadow")
	if err != nil {
		t.Fatal(err)
	}
	words := append(strings.Fields(command), filepath.Join(dir, "libfabric.so.1"))
	if out, err := exec.CommandContext(t.Context(), words[0], words[1:]...).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return dir
}

func TestWhatIsUnavailableFailsWithTheReason(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for variable, want := range map[string]string{
		"LD_LIBRARY_PATH=" + shadow(t, "touch"):                            "cannot load libfabric: .*file too short",
		"LD_LIBRARY_PATH=" + shadow(t, "cc -shared -xc "+os.DevNull+" -o"): "cannot load libfabric: .*undefined symbol: fi_",
		"FI_PROVIDER=absent": `no provider for FI_PROVIDER="absent"`,
	} {
		for _, command := range [][]string{{goRank(t), "short"}, {cRank(t, "testdata/rank.c")}} {
			wantFailure(t, c.Do(t, with(srun(t, fabrics.RxM2, "-N2 -wn1,n2 -n2", command...), variable)), want)
		}
	}
}

// onSecondNode gives the ranks there another value of a variable.
func onSecondNode(assignment string, command ...string) []string {
	return append([]string{"sh", "-c", `[ $SLURM_NODEID = 0 ] || export "$0"; exec "$@"`, assignment}, command...)
}

func TestNodesWithDifferentProvidersFailClearly(t *testing.T) {
	t.Parallel()
	cmd := srun(t, fabrics.RxM2, "-N2 -wn1,n2 -n2", onSecondNode("FI_PROVIDER=sockets", goRank(t), "short")...)
	wantFailure(t, testcluster.Borrow(t).Do(t, cmd), "(sockets.*tcp;ofi_rxm|tcp;ofi_rxm.*sockets).*set FI_PROVIDER")
}

// Endpoints of the stand-in find each other only in one directory.
func TestAFabricThatDoesNotJoinTheNodesIsNamed(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	cmd := srun(t, fabrics.StrictVerbs, "-N2 -wn1,n2 -n2", onSecondNode("FI_STRICT_DIR="+c.Home, goRank(t), "short")...)
	wantFailure(t, c.Do(t, with(cmd, "GOMPI_PEER_TIMEOUT=3s")), "nothing has reached it over libfabric's provider strict_verbs")
}
