//go:build e2e

package run

import (
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// position prints the rank, size, local rank and local size under gompi's names, Open MPI's and MPICH's.
const position = `echo $GOMPI_RANK $GOMPI_WORLD_SIZE $GOMPI_LOCAL_RANK $GOMPI_LOCAL_SIZE , ` +
	`$OMPI_COMM_WORLD_RANK $OMPI_COMM_WORLD_SIZE $OMPI_COMM_WORLD_LOCAL_RANK $OMPI_COMM_WORLD_LOCAL_SIZE , ` +
	`$PMI_RANK $PMI_SIZE $MPI_LOCALRANKID $MPI_LOCALNRANKS`

func underEveryName(positions ...string) []string {
	var lines []string
	for _, p := range positions {
		lines = append(lines, p+" , "+p+" , "+p)
	}
	return lines
}

func shell(script string) tc.Cmd { return tc.Cmd{Args: []string{"sh", "-ec", script}} }

func TestWrappersLearnTheirPosition(t *testing.T) {
	c := borrow(t)
	show := writeFile(t, c.Home+"/position", "#!/bin/sh\n"+position+"\n", 0o755)
	const salloc = "salloc -Q -w n[1-2] -n3 "
	dealt := underEveryName("0 3 0 2", "1 3 0 1", "2 3 1 2")
	wantLines(t, c.Do(t, shell(salloc+"gompi run --map-by node "+show)), dealt...)
	wantLines(t, c.Do(t, shell("gompi dvm start --launcher local --host a:2,b >/dev/null; trap 'gompi dvm stop >/dev/null' EXIT; gompi dvm run --map-by node "+show)), dealt...)
	// The outer job's variables must reach neither inner one.
	wantLines(t, c.Do(t, shell("gompi run -n 1 gompi run -n 2 "+show)), underEveryName("0 2 0 2", "1 2 1 2")...)
	wantLines(t, c.Do(t, shell("gompi run -n 1 srun --mpi=gompi -w n[1-2] -n3 -m cyclic "+show)), "0 3 0 2 , , 0 3", "1 3 0 1 , , 1 3", "2 3 1 2 , , 2 3")
}

func TestSpawnedRanksLearnTheirOwnPosition(t *testing.T) {
	c := borrow(t)
	parent := tc.GoProgram(t, "./testdata/spawner")
	for _, launcher := range []string{"gompi run -n 1", "srun --mpi=gompi -n1"} {
		args := append(strings.Fields(launcher), parent, "sh", "-c", position+`; exec "$0"`, parent)
		wantLines(t, c.Do(t, tc.Cmd{Args: args}), underEveryName("0 2 0 2", "1 2 1 2")...)
	}
}

// Both ranks 0 and both sizes agree, so that only the launcher's own traces can tell them apart.
func TestGoRankFindsTheInnermostLauncher(t *testing.T) {
	c := borrow(t)
	inner := map[string]string{
		"srun --mpi=pmi2":  "srun --mpi=pmi2, through PMI-1",
		"srun --mpi=pmix":  "srun --mpi=pmix, through PMIx",
		"srun --mpi=gompi": "srun --mpi=gompi, through PMIx",
		"gompi run":        "gompi, through PMIx",
	}
	for _, peer := range peermpi.Installed() {
		inner[peer.Launcher] = "Open MPI's mpirun, through PMIx"
		if peer.Family == peermpi.MPICH {
			inner[peer.Launcher] = "MPICH's mpiexec, through PMI-1"
		}
	}
	for launcher, want := range inner {
		args := slices.Concat(gompiRun("-n", "1"), strings.Fields(launcher), []string{"-n", "1", "gompi", "info"})
		if r := c.Do(t, tc.Cmd{Args: args}); !strings.Contains(r.OK(t), want) || strings.Contains(r.Stdout+r.Stderr, "unknown setting") {
			t.Errorf("want %q and no warning, got %v", want, r)
		}
	}
}
