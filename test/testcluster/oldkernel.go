package testcluster

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// OldKernels are the kinds of kernel that OldKernel imitates: one without pidfd_open, and one
// whose pidfds are always readable, as in RHEL 8.5 and 8.6. Both lack close_range and clone3.
var OldKernels = []string{"no-pidfd", "unpollable-pidfd"}

// OldKernel returns the words to put before a command so that it, and all that it starts, see
// such a kernel. They work on any host of a cluster, and outside one.
func OldKernel(t testing.TB, kind string) []string {
	t.Helper()
	program, err := buildOnce("oldkernel", "oldkernel", func(out string) error {
		checkout, err := Checkout()
		if err != nil {
			return err
		}
		source := filepath.Join(checkout, "test/testcluster/testdata/oldkernel.c")
		return runTool(exec.Command("cc", "-Wall", "-Wextra", "-Werror", "-o", out, source))
	})
	must(t, err)
	return []string{program, kind}
}

// NoPerf returns the words to put before a command, or in Config.DaemonPrefix, so that
// perf_event_open fails with EACCES there, as it does for users of Debian's kernel.
func NoPerf(t testing.TB) []string {
	t.Helper()
	return OldKernel(t, "no-perf")
}
