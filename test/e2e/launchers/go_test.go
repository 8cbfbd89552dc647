//go:build e2e

package launchers

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// launcher is a way to start three ranks.
type launcher struct {
	name, words string
	peer        *peermpi.Peer // whose mpiexec comes before words
	nodes       string
	abortCode   int
	chosen      string // a pattern for the deciding line of gompi info
}

func launchers(t *testing.T) []launcher {
	t.Helper()
	const cyclic = " -w n[1-2] -n3 --distribution=cyclic"
	all := []launcher{
		{"gompi", "srun --mpi=gompi" + cyclic, nil, "0 2|1", 42, `slurm +mine +srun --mpi=gompi, through PMIx`},
		{"pmix", "srun --mpi=pmix" + cyclic, nil, "0 2|1", anyFailure, `slurm +mine +srun --mpi=pmix, through PMIx`},
		{"pmi2", "srun --mpi=pmi2" + cyclic, nil, "0 2|1", anyFailure, `slurm +mine +srun --mpi=pmi2, through PMI-1`},
		{"pals", "srun --mpi=cray_shasta" + cyclic, nil, "0 2|1", 42, `alps +mine +PALS`},
		{"alps", "env GOMPI_SIZE=3 " + aprun(t) + " -n 3 -N 2", nil, "0 1|2", 42, `alps +mine +aprun`},
		{"gompi-run", "gompi run -n 3", nil, "0 1 2", 42, `standalone +mine +gompi, through PMIx`},
	}
	for _, peer := range peermpi.All() {
		l := launcher{peer.Name, "-n 3", &peer, "0 1 2", 42, `standalone +mine +MPICH's mpiexec, through PMI-1`}
		if peer.Family == peermpi.OpenMPI {
			l.words, l.chosen = "--oversubscribe -n 3", `standalone +mine +Open MPI's mpirun, through PMIx`
		}
		all = append(all, l)
	}
	return all
}

func aprun(t *testing.T) string {
	t.Helper()
	dir, err := testcluster.MkdirTemp("aprun")
	if err != nil {
		t.Fatal(err)
	}
	return install(t, "../testdata/aprun", dir)
}

func rendezvous(c *testcluster.Cluster) string { return filepath.Join(c.Home, "meeting place") }

func run(t *testing.T, c *testcluster.Cluster, launcher string, program ...string) testcluster.Result {
	t.Helper()
	return c.Do(t, testcluster.Cmd{Args: command(launcher, program...), Env: []string{"GOMPI_RENDEZVOUS=" + rendezvous(c)}})
}

func needPeer(t *testing.T, peer peermpi.Peer) {
	t.Helper()
	if err := peer.Check(); err != nil {
		testcluster.Missing(t, err.Error())
	}
}

func TestOneBinaryUnderEveryLauncher(t *testing.T) {
	t.Parallel()
	for _, l := range launchers(t) {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			if l.peer != nil {
				needPeer(t, *l.peer)
				l.words = l.peer.Launcher + " " + l.words
			}
			c := borrow(t)
			if l.name == "pmix" {
				if r := c.Run(t, "srun", "--mpi=list"); !strings.Contains(r.Stdout+r.Stderr, "pmix") {
					testcluster.Missing(t, "this Slurm was built without its pmix plugin")
				}
			}
			for _, action := range [][]string{nil, {"child"}, {"bare-child"}, {"init"}} {
				assertNodes(t, run(t, c, l.words, append([]string{probe(t)}, action...)...).OK(t), l.nodes)
			}
			if info := run(t, c, l.words, "gompi", "info").OK(t); !regexp.MustCompile(`(?m)^` + l.chosen).MatchString(info) {
				t.Errorf("gompi info lacks %q:\n%s", l.chosen, info)
			}
			assertFault(t, run(t, c, l.words, probe(t), "abort"), l.abortCode, "rank 1 on ", "on purpose")
			assertFault(t, run(t, c, l.words, probe(t), "late"), anyFailure, "rank 1 on ", "finished")
			assertNoRendezvousFile(t, c)
		})
	}
}

// Open MPI 4's mpirun crashes or hangs in about a fifth of the aborts that find ranks in its fence.
func TestAnAbortWhileOthersFinishEndsMpirunCleanly(t *testing.T) {
	t.Parallel()
	peer := peermpi.OpenMPI4()
	needPeer(t, peer)
	c := testcluster.Borrow(t)
	mpirun := peer.Launcher + " --oversubscribe -n 12"
	assertNodes(t, run(t, c, mpirun, probe(t)).OK(t), "0 1 2 3 4 5 6 7 8 9 10 11")
	for range 10 {
		assertFault(t, run(t, c, mpirun, probe(t), "late"), 1, "rank 1 on ", "finished")
	}
}

func TestLaunchersInsideSlurm(t *testing.T) {
	t.Parallel()
	ompi, mpich := peermpi.OpenMPI4(), peermpi.MPICH4()
	needPeer(t, ompi)
	needPeer(t, mpich)
	// The inner launchers start their daemons with srun, which gives those a gompi server too.
	c := testcluster.Start(t, testcluster.Config{Nodes: 2, Conf: []string{"MpiDefault=gompi"}})
	const allocation = "salloc --quiet -N2 --ntasks-per-node=2 "
	for _, l := range []struct{ words, nodes string }{
		{"", "0"},
		{allocation, "0"},
		{"srun --mpi=none -n1", "0"},
		{"srun -w n[1-2] -n3 --distribution=cyclic", "0 2|1"},
		{allocation + ompi.Launcher + " -n 4", "0 1|2 3"},
		{allocation + mpich.Launcher + " -n 4", "0 1|2 3"},
		{"srun -n1 -c2 gompi run -n 2", "0 1"},
		{allocation + "srun -N1 -n1 srun --overlap --mpi=pmi2 -N1 -n2", "0 1"},
	} {
		t.Run(l.words, func(t *testing.T) { assertNodes(t, run(t, c, l.words, probe(t)).OK(t), l.nodes) })
	}
	t.Run("batch script", func(t *testing.T) {
		c.Run(t, "sbatch", "-N2", "-n4", "--output=batch.out", "--wrap", probe(t)+"; echo done").OK(t)
		var report string
		testcluster.Eventually(t, "the script's end", func() (done bool) {
			report, done = strings.CutSuffix(c.Run(t, "cat", "batch.out").Stdout, "done\n")
			return done
		})
		assertNodes(t, report, "0")
	})
}

func TestTasksWithNoManagerNameTheFlag(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, words := range []string{
		"srun --mpi=none -N2 -n4",
		"srun --mpi=none --kill-on-bad-exit -N2 -n4",
		"salloc --quiet -N1 -n4 srun --mpi=gompi -n1 srun --overlap --mpi=none -n4",
	} {
		r := run(t, c, words, together(4, probe(t))...)
		assertFault(t, r, anyFailure, "gompi: this is one of 4 Slurm tasks, but the step has no process manager; rerun with srun --mpi=gompi\n")
		if r.Stdout != "" {
			t.Errorf("%s: some rank ran: %s", words, r.Stdout)
		}
	}
	copies := run(t, c, "env GOMPI_ESS=standalone srun --mpi=none -n2", probe(t)).OK(t)
	if want := strings.Repeat("rank 0 of 1 shares a node with 0\n", 2); copies != want {
		t.Errorf("independent copies printed %q", copies)
	}
}

func TestRankMissingAtStartIsReportedUnderAStockPlugin(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	r := run(t, c, "env GOMPI_STALL_ABORT=1s srun --mpi=pmi2 -N1 -n3 sh -c", `[ "$SLURM_PROCID" = 0 ] || exec "$0"`, probe(t))
	assertFault(t, r, 1, "rank 1 on ", "has waited 1s for the job to start; a rank may have exited before Init")
}

func TestOlderPMIxFormats(t *testing.T) {
	t.Parallel()
	peer := peermpi.OpenMPI4()
	needPeer(t, peer)
	c := testcluster.Borrow(t)
	const onlyV3, described = " env -u PMIX_SERVER_URI41 -u PMIX_SERVER_URI4", "env PMIX_MCA_bfrops_base_default_type=2 "
	mpirun := peer.Launcher + " --oversubscribe -n 2"
	for _, words := range []string{mpirun + onlyV3, described + mpirun, "gompi run -n 2" + onlyV3} {
		assertNodes(t, run(t, c, words, probe(t)).OK(t), "0 1")
	}
}

func TestStaleServerIsAnError(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	saved := c.Run(t, "gompi", "run", "-n", "1", "sh", "-c", "env | grep ^PMIX_").OK(t)
	assertFault(t, c.Do(t, testcluster.Cmd{Args: []string{probe(t)}, Env: strings.Fields(saved)}), 1, "cannot join its job", "left over")
}

func TestRanksEndWhenTheirManagerDies(t *testing.T) {
	t.Parallel()
	peer := peermpi.OpenMPI4()
	needPeer(t, peer)
	c := testcluster.Start(t, testcluster.Config{Nodes: 1}) // mpirun leaves its files when killed
	// The ranks' own streams are pipes to mpirun.
	job := c.Start(t, testcluster.Cmd{Args: command(peer.Launcher+" --oversubscribe -n 3 sh -c", `exec "$0" wait 2>>errors`, probe(t))})
	job.WaitOutput(t, "waiting", 3)
	running := func(name string) (pids []string) {
		for _, p := range c.Processes(testcluster.Head) {
			if strings.HasPrefix(p.Name, name) && p.State != "Z" {
				pids = append(pids, strconv.Itoa(p.PID))
			}
		}
		return pids
	}
	c.Root(t, testcluster.Head, `kill -KILL "$@"`, running(filepath.Base(peer.Launcher)[:len("mpirun")])...)
	testcluster.Eventually(t, "the ranks' end", func() bool { return running("probe") == nil })
	assertFault(t, testcluster.Result{Code: 1, Stderr: c.Run(t, "cat", "errors").OK(t)}, 1, "rank 0 on head lost its process manager (Open MPI's mpirun")
}
