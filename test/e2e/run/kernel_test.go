//go:build e2e

package run

import (
	"slices"
	"testing"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

func TestKernelsWithoutAUsablePidfd(t *testing.T) {
	t.Parallel()
	for _, kind := range tc.OldKernels {
		t.Run(kind, func(t *testing.T) {
			c := borrow(t)
			run := func(args ...string) tc.Result { return c.Run(t, slices.Concat(tc.OldKernel(t, kind), args)...) }
			app := world(t)
			run("gompi", "dvm", "start", "--host", "localhost:4").OK(t)
			for _, launcher := range [][]string{{"gompi", "run"}, {"gompi", "dvm", "run"}} {
				launch := func(args ...string) tc.Result { return run(slices.Concat(launcher, args)...) }
				if got := launch("-n", "1", "sh", "-c", "sleep 0.3; echo alive").OK(t); got != "alive\n" {
					t.Errorf("a slow rank printed %q", got)
				}
				wantLines(t, launch("-n", "3", app), worldLines("head", "head", "head")...)
				wantFault(t, launch("-n", "4", app, "die"), 137, "rank 3 on ", "KILL")
				wantFault(t, launch("-n", "4", app, "abort"), 42, "on purpose")
				wantFault(t, launch("-n", "2", app, ":", "sh", "-c", "exit 3"), 3, "rank 2 on ", "before calling init")
			}
			run("gompi", "dvm", "stop").OK(t)
			wantLines(t, run(app), worldLines("head")...)
		})
	}
}
