//go:build e2e

package stall_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func runListener(t *testing.T, mode string) testcluster.Result {
	t.Helper()
	return testcluster.Borrow(t).Do(t, testcluster.Cmd{Env: []string{"GOMPI_STALL_ABORT=2s"}, Args: []string{
		"srun", "--mpi=gompi", "-N2", "-n2", testcluster.GoProgram(t, "./testdata/listener"), mode,
	}})
}

func TestRanksThatComputeBesideAListenerAreNotStalled(t *testing.T) {
	t.Parallel()
	if r := runListener(t, "compute"); r.Code != 0 || r.Stderr != "" {
		t.Errorf("want success and no report, got %v", r)
	}
}

func TestADeadlockBesideAListenerIsReported(t *testing.T) {
	t.Parallel()
	r := runListener(t, "deadlock")
	for _, want := range []string{
		"from any rank, tag 1, at " + lineIn(t, "listener", "listen"),
		"tag 2, at " + lineIn(t, "listener", "receive"),
		"wait cycle: rank 0 -> rank 1 -> rank 0",
	} {
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want a failure with %q, got %v", want, r)
		}
	}
}
