//go:build e2e

package libmpi_test

import (
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestProgramsReadAndWriteFiles(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"files.c", "datareps.c", "files.f90"} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			dir := strings.TrimSpace(c.Run(t, "mktemp", "-d", "-p", c.Home).OK(t))
			wantPassed(t, c.Run(t, openMPIABI().command(t, source, dir)...), "1")
			wantPassed(t, c.Run(t, launch("gompi run -n 4", mpichABI().command(t, source, dir))...), "4")
			wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 3 -n 5 -m cyclic", standardABI(t).command(t, source, dir))...), "5")
			if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
				t.Errorf("left behind: %v, %v", left, err)
			}
		})
	}
}

func TestArraySectionsInWindowsAndFiles(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	dir := strings.TrimSpace(c.Run(t, "mktemp", "-d", "-p", c.Home).OK(t))
	wantPassed(t, c.Run(t, launch("srun --mpi=gompi -N 2 -n 3", standardABI(t).command(t, "sections.f90", dir))...), "3")
}

func TestAFailedWriteIsPrintedOnceIfNoHandlerWasChosen(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Run(t, launch("gompi run -n 3", standardABI(t).command(t, "files.c", "careless"))...)
	if r.Code != 0 || strings.Count(r.Stderr, "\n") != 1 || !strings.Contains(r.Stderr, "MPI_File_write_all: write /dev/full: no space left on device") {
		t.Error(r)
	}
}

func TestAStallReportNamesACollectiveWrite(t *testing.T) {
	t.Parallel()
	args := launch("gompi run -n 2", standardABI(t).command(t, "files.c", "stall"))
	r := testcluster.Borrow(t).Do(t, testcluster.Cmd{Args: args, Env: []string{"GOMPI_STALL_ABORT=1s"}})
	if r.Code == 0 || !strings.Contains(r.Stderr, "waiting in MPI_File_write_all") || !strings.Contains(r.Stderr, atIn(t, "files.c", "alone")) {
		t.Error(r)
	}
}
