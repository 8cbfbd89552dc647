//go:build !linux || gompi_portable

package mpitest_test

import (
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// A job that is skipped cannot fail as those tests want it to.
func init() { delete(runners, "RunProcesses") }

func TestRunProcessesSkips(t *testing.T) {
	var inner *testing.T
	t.Run("job", func(t *testing.T) {
		inner = t
		mpitest.RunProcesses(t, 2, func(t *testing.T, _ *mpi.Comm) { t.Error("a rank ran") })
	})
	if inner != nil && !inner.Skipped() { // -run may leave it out
		t.Error("the test passed with no rank run")
	}
}
