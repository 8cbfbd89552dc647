//go:build e2e

// Package surroundings checks that Go ranks work on a hostile node, or fail naming the limit.
package surroundings

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// srun is a step whose tasks run script in a shell, with the program as $0.
func srun(t *testing.T, layout, script string) testcluster.Cmd {
	args := append([]string{"srun", "--mpi=gompi"}, strings.Fields(layout)...)
	args = append(args, "sh", "-c", script, testcluster.GoProgram(t, "./testdata/exchange"))
	return testcluster.Cmd{Args: args, Env: []string{"GOMPI_DEBUG=debug"}}
}

var links = regexp.MustCompile(`reaches rank \d+ over (\w+)`)

// wantRight checks the result, and the set of transports that carried it.
func wantRight(t *testing.T, r testcluster.Result, transports string) {
	t.Helper()
	var used []string
	for _, match := range links.FindAllStringSubmatch(r.Stderr, -1) {
		used = append(used, match[1])
	}
	slices.Sort(used)
	if got := strings.Join(slices.Compact(used), ","); !strings.HasSuffix(r.OK(t), "right\n") || got != transports {
		t.Errorf("want the right answer over %s, got %s and %v", transports, got, r)
	}
}

func TestJobsThatMustWork(t *testing.T) {
	for _, job := range []struct{ name, layout, script, transports string }{
		{"plain", "-N2 -n4", `exec "$0"`, "shm,tcp"},
		{"one processor", "-N2 -n4", `GOMAXPROCS=1 exec "$0"`, "shm,tcp"},
		{"only tcp", "-N1 -n3", `GOMPI_TRANSPORT=^shm exec "$0"`, "tcp"},
		{"only shm", "-N1 -n3", `GOMPI_TRANSPORT=shm exec "$0"`, "shm"},
		{"one rank without shm", "-N1 -n3", `[ $SLURM_PROCID = 1 ] && export GOMPI_TRANSPORT=tcp; exec "$0"`, "shm,tcp"},
		{"process_vm_readv denied", "-N1 -n3", `exec "$0" deny-pull`, "shm"},
		{"stopped sender", "-N1 -n2", `exec "$0" frozen`, "shm"},
		{"missing TMPDIR", "-N2 -n4", `TMPDIR="/no such/$(printf %0300d 0)" exec "$0"`, "shm,tcp"},
		{"64 descriptors", "-N2 -n16", `ulimit -n 64; exec "$0"`, "shm,tcp"},
		{"small files", "-N1 -n3", `ulimit -f 8; exec "$0"`, "tcp"},
		{"2 GB of address space", "-N1 -n8", `ulimit -v 2000000; exec "$0"`, "shm"},
	} {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			wantRight(t, testcluster.Borrow(t).Do(t, srun(t, job.layout, job.script)), job.transports)
		})
	}
}

func TestJobsThatMustNameTheirLimit(t *testing.T) {
	for _, job := range []struct{ name, layout, script, message string }{
		{"shm across nodes", "-N2 -n4", `GOMPI_TRANSPORT=shm exec "$0"`, `GOMPI_TRANSPORT leaves out tcp, but the job spans 2 nodes`},
		{"nothing in common", "-N1 -n2", `GOMPI_TRANSPORT=$([ $SLURM_PROCID = 1 ] && echo tcp || echo shm) exec "$0"`, `no transport in common; check GOMPI_TRANSPORT`},
		{"unknown transport", "-N1 -n3", `GOMPI_TRANSPORT=rdma exec "$0"`, `GOMPI_TRANSPORT.*shm, tcp and ofi`},
		{"small files without tcp", "-N1 -n3", `ulimit -f 8; GOMPI_TRANSPORT=shm exec "$0"`, `file too large.*ulimit -f`},
		{"20 descriptors", "-N1 -n16", `ulimit -n 20; exec "$0"`, `too many open files.*ulimit -n`},
		{"9 descriptors", "-N2 -n4", `ulimit -n 9; exec "$0"`, `too many open files.*ulimit -n`},
	} {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			cmd := srun(t, job.layout, job.script)
			cmd.Env = nil
			r := testcluster.Borrow(t).Do(t, cmd)
			if r.Code == 0 || strings.Count(r.Stderr, "gompi: ") != 1 || !regexp.MustCompile(job.message).MatchString(r.Stderr) {
				t.Errorf("want a failure with one message like %q, got %v", job.message, r)
			}
		})
	}
}

func TestRanksInNamespacesOfTheirOwn(t *testing.T) {
	const unshare = "unshare --map-current-user "
	for name, flags := range map[string]string{"pid": "--pid --fork", "mount and ipc": "--mount --ipc", "network": "--net"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			if r := c.Run(t, "sh", "-c", unshare+flags+" true"); r.Code != 0 {
				t.Skipf("this kernel gives users no namespaces: %s", r.Stderr)
			}
			r := c.Do(t, srun(t, "-N1 -n3", "exec "+unshare+flags+` "$0"`))
			if name != "network" {
				wantRight(t, r, "shm")
			} else if r.Code == 0 || !strings.Contains(r.Stderr, "network namespace") {
				t.Errorf("a rank with no network at all must say so, but got %v", r)
			}
		})
	}
}

func TestTheSizeOfDevShmDoesNotMatter(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1})
	c.Root(t, "n1", "mount -o remount,size=4k /dev/shm")
	wantRight(t, c.Do(t, srun(t, "-n4", `exec "$0"`)), "shm")
	c.AssertClean(t)
}

func TestOnlyTheJobsRanksGetItsMemory(t *testing.T) {
	t.Parallel()
	c, intruder := testcluster.Borrow(t), testcluster.GoProgram(t, "./testdata/intruder")
	start := func(cmd testcluster.Cmd) (*testcluster.Process, *os.File) {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { r.Close(); w.Close() })
		cmd.Stdin = r
		return c.Start(t, cmd), w
	}
	job, resume := start(srun(t, "-wn1 -n4", `exec "$0" pause`))
	job.WaitOutput(t, "paused", 1)
	for _, user := range []testcluster.Account{testcluster.Stranger, testcluster.User} {
		p, release := start(testcluster.Cmd{Args: []string{intruder}, Host: "n1", User: user, Dir: "/"})
		defer p.Wait(t)
		defer release.Close()
		p.WaitOutput(t, "sockets gave", 1)
		if p.Stdout() != "4 sockets gave 0 bytes\n" {
			t.Errorf("as %s: %s", user, p.Stdout())
		}
	}
	resume.Close()
	wantRight(t, job.Wait(t), "shm")
}
