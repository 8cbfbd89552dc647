//go:build e2e

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// unevenLaunchers put ranks 0, 2 and 3 on n2, and rank 1 on n1.
func unevenLaunchers(t *testing.T) map[string][]string {
	t.Helper()
	hostfile := scratch(t, "hosts")
	if err := os.WriteFile(hostfile, []byte("n2\nn1\nn2\nn2\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	return map[string][]string{
		"srun":      {"env", "SLURM_HOSTFILE=" + hostfile, "srun", "--mpi=gompi", "-n4", "--distribution=arbitrary"},
		"gompi run": strings.Fields("gompi run --launcher local --host n2:3,n1:1 --map-by node -n 4"),
	}
}

// Each release of libpmix has its own way to ask for the maps.
func TestMapsAndGroupInformation(t *testing.T) {
	t.Parallel()
	environments := map[string]string{"4.2": "", "5.0.8": "openmpi5", "6.1": "pmix6"}
	if *allPeers {
		environments["5.0.6"] = "pmix506"
	}
	for name, environment := range environments {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, c := buildPMIx(t, environment, "testdata/keys.c"), testcluster.Borrow(t)
			var want []string
			for rank, here := range []int{3, 1, 3, 3} {
				want = append(want,
					"(vector,(0,2,1),(0,1,2)) n2:0:2:3 n1:1 raw:n2,n1 raw:0,2,3;1",
					fmt.Sprintf("rank %d: %d here, spawned 0, restarts 0, directory 1, %s maps groups in %s", rank, here, program, c.Home),
					"ids 10 11 12 13 20 21 22 23")
			}
			for _, launcher := range unevenLaunchers(t) {
				wantLines(t, run(t, c, nil, append(launcher, program, "maps", "groups")), want)
			}
		})
	}
}

// twoCores returns a CPU of each of two cores that share a socket and a NUMA node.
func twoCores(t *testing.T) (first, second string) {
	t.Helper()
	m, err := hardware.Local()
	if err != nil {
		t.Fatal(err)
	}
	cores := m.Within(m[hardware.NUMA][0])
	cores = cores.Within(cores[hardware.Socket][0])
	if len(cores[hardware.Core]) < 2 {
		t.Skip("binding takes two cores")
	}
	return fmt.Sprint(cores[hardware.Core][0][0]), fmt.Sprint(cores[hardware.Core][1][0])
}

func TestLocalityIsWhatMpirunGives(t *testing.T) {
	t.Parallel()
	twoCores(t)
	program, c := buildPMIx(t, "openmpi5", "testdata/keys.c"), testcluster.Borrow(t)
	args := []string{"-n", "2", "--map-by", "core", "--bind-to", "core", program, "locality"}
	theirs := run(t, c, nil, append([]string{peermpi.OpenMPI5().Launcher}, args...)).OK(t)
	if strings.Count(theirs, ":CR") != 4 {
		t.Fatalf("mpirun gave no locality:\n%s", theirs)
	}
	wantLines(t, run(t, c, nil, append([]string{"gompi", "run"}, args...)), strings.Split(strings.TrimSpace(theirs), "\n"))
}

func TestOpenMPISplitsByAWrappersBinding(t *testing.T) {
	forPeers(t, []peermpi.Peer{peermpi.OpenMPI4(), peermpi.OpenMPI5()}, func(t *testing.T, peer peermpi.Peer) {
		first, second := twoCores(t)
		program := testcluster.CProgram(t, peer, "testdata/split.c")
		wrapper := []string{"sh", "-c", `shift $PMIX_RANK; taskset -c "$1" "$0"; exit`, program, first, second, first}
		wantLines(t, srun(t, testcluster.Borrow(t), nil, append([]string{"-N1", "-n3"}, wrapper...)...), []string{
			"socket 3, NUMA node 3, thread 2", "socket 3, NUMA node 3, thread 1", "socket 3, NUMA node 3, thread 2",
		})
	})
}

// Rank 1 waits for rank 0 to finish, and so calls init late.
func TestLocalityFollowsSlurmsBindingOfALateRank(t *testing.T) {
	t.Parallel()
	first, second := twoCores(t)
	c := testcluster.Start(t, testcluster.Config{Nodes: 1, Conf: []string{"TaskPlugin=task/affinity"}})
	program := buildPMIx(t, "", "testdata/keys.c")
	const inTurn = `until [ $PMIX_RANK = 0 ] || [ -e "$1" ]; do sleep 0.1; done; "$0" locality && touch "$1"`
	bind := "--cpu-bind=map_cpu:" + second + "," + first
	out := srun(t, c, nil, "--exclusive", "-n2", bind, "sh", "-c", inTurn, program, filepath.Join(c.Home, "done")).OK(t)
	for rank, cpu := range []string{second, first} {
		for reader := range 2 {
			if want := fmt.Sprintf("rank %d sees %d on %s at SK", reader, rank, cpu); !strings.Contains(out, want) {
				t.Errorf("no %q in:\n%s", want, out)
			}
		}
	}
}
