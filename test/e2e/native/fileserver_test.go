//go:build e2e

package native_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// killFileServer covers a directory with a FUSE file system that never answers, as a dead NFS server's does not.
func killFileServer(t *testing.T, c *testcluster.Cluster, host, dir string) {
	t.Helper()
	device, err := os.OpenFile("/dev/fuse", os.O_RDWR, 0)
	if err != nil {
		testcluster.Missing(t, err.Error())
	}
	t.Cleanup(func() { _ = device.Close() })
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other", device.Fd())
	if err := c.Enter(host, func() error { return unix.Mount("dead", dir, "fuse", 0, options) }); err != nil {
		t.Fatal(err)
	}
}

// startFromServer starts a job whose last rank is about to open a file in /run/apps, where copies of files lie too.
func startFromServer(t *testing.T, daemonPrefix []string, program string, files ...string) (*testcluster.Cluster, *testcluster.Process) {
	t.Helper()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1, DaemonPrefix: daemonPrefix})
	c.Root(t, "n1", `mkdir /run/apps && cp "$@" /run/apps`, files...)
	env := envOf(peermpi.MPICH4(), abortSoon, "LD_LIBRARY_PATH=/run/apps", "GOMPI_STALL_PTRACE=on")
	p := c.Start(t, srun("-n3", env, program, "open", "/run/apps/input"))
	p.WaitOutput(t, "started", 3)
	killFileServer(t, c, "n1", "/run/apps")
	// After a slow start a sampler may have the files open already. The next one will not.
	for _, sampler := range subject.Find(c, "n1", "gompi-sampler") {
		c.Root(t, "n1", `kill -KILL "$1" || true`, fmt.Sprint(sampler.PID)) // it may have ended
	}
	return c, p
}

const blockedRank = "rank 2 on n1: outside MPI, blocked in openat on /run/apps/input"

func TestADeadFileServerThatHoldsTheProgram(t *testing.T) {
	t.Parallel()
	for name, daemonPrefix := range map[string][]string{"by perf": nil, "by ptrace": testcluster.NoPerf(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, p := startFromServer(t, daemonPrefix, "/run/apps/habits", habits(t, peermpi.MPICH4()))
			wantAbort(t, p.Wait(t), "ranks 0-1 on n1: waiting in MPI_Barrier, at habits\n  "+blockedRank)
		})
	}
}

func TestADeadFileServerThatHoldsTheMPILibrary(t *testing.T) {
	t.Parallel()
	program := habits(t, peermpi.MPICH4())
	libraries, _ := filepath.Glob("/usr/lib/*/libmpich.so.12") // the pattern is well formed
	c, p := startFromServer(t, nil, program, libraries...)
	p.WaitOutput(t, "gompi: on n1, the file system does not answer for /run/apps/libmpich.so.12, so the job may be stuck", 1)
	inspectUntil(t, c, "", blockedRank)
	c.Run(t, "scancel", "1").OK(t)
	if r := p.Wait(t); strings.Count(r.Stderr, "gompi:") != 1 {
		t.Errorf("want one message, got %v", r)
	}
}
