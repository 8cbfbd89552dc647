//go:build e2e

package faults

import (
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestKernelWithoutAUsablePidfd(t *testing.T) {
	t.Parallel()
	for _, kind := range testcluster.OldKernels {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Config{Nodes: 2, DaemonPrefix: testcluster.OldKernel(t, kind)})
			c.Root(t, "n2", "mount -o remount,hidepid=2 /proc")
			for _, m := range []subject.MPI{subject.Go, subject.OpenMPI, subject.MPICH} {
				subject.Succeeded(t, c.Do(t, m.Srun(t, subject.Layout, "loop", "100")), 4)
			}
			m := subject.Go
			named(t, c, c.Do(t, withLastRank(t, m, "exit 3")), `rank 3 on n2 .*before calling init`)
			named(t, c, c.Do(t, m.Srun(t, subject.Layout, "killed")), `rank 3 on n2 .*(killed|without finalizing)`)
			named(t, c, c.Do(t, m.Srun(t, subject.Layout, "abort", "42")), `rank 3 on n2 .*(?i:abort).*42`)
			c.Run(t, "gompi", "doctor").OK(t)
			c.AssertClean(t)
		})
	}
}
