//go:build e2e

package run

import (
	"slices"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

func TestFaults(t *testing.T) {
	c := borrow(t)
	app := world(t)
	text := writeFile(t, c.Home+"/not-a-program", "text\n", 0o644)
	hostfile := writeFile(t, c.Home+"/bad-hosts", "n1 slots=2\n\nn2 slots=two\n", 0o644)
	for name, test := range map[string]struct {
		args  []string
		code  int
		parts []string
	}{
		"exit code":        {[]string{"-n", "4", "sh", "-c", "exit $((PMIX_RANK > 1 ? 3 : 0))"}, 3, []string{"ranks 2-3 on head exited with status 3"}},
		"abort":            {[]string{"-n", "4", app, "abort"}, 42, []string{"rank 3 on head", "on purpose"}},
		"killed rank":      {[]string{"-n", "4", app, "die"}, 137, []string{"rank 3 on head", "KILL"}},
		"exit before init": {[]string{"-n", "3", app, ":", "true"}, -1, []string{"rank 3 on head"}},
		"timeout":          {[]string{"-n", "2", "--timeout", "0.3", "sleep", "600"}, 124, []string{"--timeout of 300ms"}},
		"no such program":  {[]string{"-n", "2", app, ":", "./absent"}, 127, []string{`rank 2 on head cannot run "./absent": no such file`}},
		"not executable":   {[]string{"-n", "2", text}, 126, []string{"permission denied"}},
		"no directory":     {[]string{"-wdir", "/absent", "true"}, 1, []string{`cannot enter directory "/absent" on head`}},
		"unknown option":   {[]string{"--hostfle", "h", "true"}, 2, []string{"did you mean --hostfile"}},
		"unknown launcher": {[]string{"--launcher", "pbs", "--host", "n1", "true"}, 1, []string{"gompi-launcher-pbs"}},
		"no allocation":    {[]string{"--launcher", "slurm", "--host", "n1", "true"}, 1, []string{"needs an allocation"}},
		"bad hostfile":     {[]string{"--hostfile", hostfile, "true"}, 1, []string{`bad-hosts:3: slot count "two"`}},
		"bad setting":      {[]string{"-x", "GOMPI_TRANSPORT=pigeon", app}, 1, []string{"GOMPI_TRANSPORT"}},
	} {
		t.Run(name, func(t *testing.T) { wantFault(t, c.Run(t, gompiRun(test.args...)...), test.code, test.parts...) })
	}
	wantFault(t, c.Run(t, "prlimit", "--nofile=64", "gompi", "run", "-n", "64", "sleep", "600"), -1, "ulimit -n")
}

// strays leaves one child in its process group and one in a session of its own.
const strays = "{ sleep 600 & setsid sleep 600 & } >/dev/null 2>&1; "

func TestStrayProcessesEnd(t *testing.T) {
	c := borrow(t)
	wantLines(t, c.Run(t, gompiRun("-n", "2", "sh", "-c", strays+"echo done")...), "done", "done")
}

// Open MPI's ranks keep files in /dev/shm and /tmp, which someone must remove.
func TestLauncherKilled(t *testing.T) {
	peer := peermpi.OpenMPI4()
	for _, victim := range []string{"gompi run", "guard", "daemon"} {
		t.Run(victim, func(t *testing.T) {
			c := borrow(t)
			app := tc.CProgram(t, peer, "testdata/world.c")
			p := c.Start(t, tc.Cmd{Args: gompiRun("-n", "2", "sh", "-c", strays+`exec "$0" wait`, app), Env: peer.Env})
			p.WaitOutput(t, "sum", 2)
			if victim == "gompi run" {
				_ = p.Signal(syscall.SIGKILL)
				p.Wait(t)
				return
			}
			c.Root(t, tc.Head, `kill -KILL "$1"`, process(t, c, tc.Head, victim))
			wantFault(t, p.Wait(t), -1, "on head")
		})
	}
}

func TestRemoteDaemonKilled(t *testing.T) {
	c := borrow(t)
	p := c.Start(t, tc.Cmd{Args: slices.Concat(salloc, gompiRun("sh", "-c", strays+`exec "$0" wait`, world(t)))})
	p.WaitOutput(t, "sum", 4)
	c.Root(t, "n2", `kill -KILL "$1"`, process(t, c, "n2", "daemon"))
	wantFault(t, p.Wait(t), -1, "n2")
}
