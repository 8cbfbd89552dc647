//go:build e2e

package run

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/test/peermpi"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

var salloc = []string{"salloc", "--quiet", "--nodelist=n[1-2]", "--ntasks-per-node=2"}

// checkLauncher runs what every launcher must do. launch runs gompi run on two slots each of n1 and n2.
func checkLauncher(t *testing.T, c *tc.Cluster, launch func(args ...string) tc.Cmd) {
	wantLines(t, c.Do(t, launch(world(t))), worldLines("n1", "n1", "n2", "n2")...)
	wantLines(t, c.Do(t, launch(append([]string{"-n", "3", "--map-by", "node"}, where...)...)), "0 n1", "1 n2", "2 n1")
	wantFault(t, c.Do(t, launch(world(t), "die")), 137, "rank 3 on n2")

	words := []string{"a b", "it's", `"q"`, "$HOME", "`id`", "", "*", `back\slash`, "\xff"}
	cmd := launch(append([]string{"--ppn", "1", "-x", "V=x 'y'", "sh", "-c", `printf '<%s>' "$V" "$(cat)" "$@"; echo`, "sh"}, words...)...)
	cmd.Stdin = strings.NewReader("input")
	tail := "<" + strings.Join(words, "><") + ">"
	wantLines(t, c.Do(t, cmd), "<x 'y'><input>"+tail, "<x 'y'><>"+tail)

	p := c.Start(t, launch("sh", "-c", `env | grep -a gompi-ticket; echo ready; until [ -e go ]; do sleep 0.05; done`))
	p.WaitOutput(t, "ready", 4)
	for _, host := range c.Hosts() {
		for _, proc := range c.Processes(host) {
			if strings.Contains(strings.Join(proc.Args, " "), "gompi-ticket-") {
				t.Errorf("the ticket is on a command line on %s: %q", host, proc.Args)
			}
		}
	}
	defer os.Remove(writeFile(t, c.Home+"/go", "", 0o644))
	wantLines(t, p.Wait(t), "ready", "ready", "ready", "ready")
}

func TestSlurmLauncher(t *testing.T) {
	c := borrow(t)
	checkLauncher(t, c, func(args ...string) tc.Cmd { return tc.Cmd{Args: slices.Concat(salloc, gompiRun(args...))} })

	// An uneven allocation, from a batch script on one of its nodes.
	c.Run(t, "sbatch", "--wait", "-N2", "-n3", "-c2", "--nodelist=n[3-4]", "-o", "batch.out", "--wrap", "gompi run "+world(t)).OK(t)
	wantLines(t, c.Run(t, "cat", "batch.out"), worldLines("n3", "n3", "n4")...)
	wantFault(t, c.Run(t, slices.Concat(salloc, gompiRun("--host", "n1,n4", "true"))...), 1, "cannot start a daemon on n[1,4] with slurm")
}

func TestALPSLauncher(t *testing.T) {
	c := borrow(t)
	aprun, err := os.ReadFile("../testdata/aprun")
	if err != nil {
		t.Fatal(err)
	}
	writeFile(t, c.Home+"/alps/aprun", string(aprun), 0o755)
	launch := func(args ...string) tc.Cmd {
		return tc.Cmd{Args: append([]string{"sh", "-c", `PATH=$HOME/alps:$PATH exec "$@"`, "sh"},
			gompiRun(append([]string{"--launcher", "alps", "--host", "n[1-2]:2"}, args...)...)...)}
	}
	checkLauncher(t, c, launch)
	wantFault(t, c.Run(t, gompiRun("--launcher", "alps", "--host", "login", "true")...), 1, "launcher alps: host login is not a name that ends in a node id")
	wantFault(t, c.Run(t, gompiRun("--launcher", "alps", "--host", "n1", "true")...), 1, `"aprun": executable file not found`)

	writeFile(t, c.Home+"/alps/gompi-launcher-broken", "#!/bin/sh\necho hello\n", 0o755)
	wantFault(t, c.Do(t, launch("--launcher", "broken", "true")), 1, "does not answer as a launcher plugin")

	c.Root(t, tc.Head, `cp "$1/gompi" "$1/gompi-launcher-alps" "$2"`, c.Prefix+"/bin", c.Home+"/alps")
	alone := c.Run(t, "env", "PATH=/usr/bin", "alps/gompi", "run", "--launcher", "alps", "--host", "n1", "true")
	wantFault(t, alone, 1, "needs gompi-plugin-host beside gompi")
}

// startSSH returns a cluster whose first two nodes run sshd, and let User in.
func startSSH(t *testing.T) *tc.Cluster {
	tc.Need(t, "ssh", "ssh-keygen", "/usr/sbin/sshd")
	t.Parallel()
	c := tc.Start(t, tc.Config{Nodes: 3})
	c.Run(t, "sh", "-ec", `mkdir .ssh; cd .ssh; ssh-keygen -q -t ed25519 -N '' -f id_ed25519; cp id_ed25519.pub authorized_keys
		printf '%s\n' 'StrictHostKeyChecking accept-new' 'KexAlgorithms curve25519-sha256' >config`).OK(t)
	for _, host := range c.Nodes[:2] {
		c.Root(t, host, `mkdir /run/sshd; ssh-keygen -q -t ed25519 -N '' -f /run/key
			/usr/sbin/sshd -f /dev/null -h /run/key -o StrictModes=no`)
		tc.Eventually(t, "sshd listens on "+host, func() bool { return c.Root(t, host, "ss -4Hltn sport = :22") != "" })
	}
	t.Cleanup(func() {
		tc.Eventually(t, "only the two sshd are left", func() bool {
			left := c.Leftovers()
			return len(left) == 2 && strings.Contains(left[0], "[listener]") && strings.Contains(left[1], "[listener]")
		})
	})
	return c
}

func TestSSHLauncher(t *testing.T) {
	c := startSSH(t)
	hostfile := writeFile(t, c.Home+"/hosts", "\ufeff# both forms\r\nn1 slots=2\r\n\r\nn2:2\r\n", 0o644)
	launch := func(args ...string) tc.Cmd {
		return tc.Cmd{Args: gompiRun(append([]string{"--hostfile", hostfile}, args...)...)}
	}
	checkLauncher(t, c, launch)

	wantLines(t, c.Run(t, gompiRun("-host", "n2", world(t), ":", "-host", "head,n1", world(t))...), worldLines("n2", "head", "n1")...)
	withUsers := writeFile(t, c.Home+"/users", "n1 user="+string(tc.User)+"\nn2 username=nobody\n^n2 // which would refuse\n", 0o644)
	wantLines(t, c.Run(t, append(gompiRun("--hostfile", withUsers, "--host", "n1"), where...)...), "0 n1")
	wantFault(t, c.Run(t, gompiRun("--host", "n1,n3", "true")...), 1, "cannot start a daemon on n3 with ssh", "Connection refused")

	// gompi lies under a path that needs quoting, and then under one that n1 lacks.
	c.Run(t, "sh", "-ec", `mkdir "it's here"; cp "$(command -v gompi)" "it's here"; cp "it's here/gompi" /tmp`).OK(t)
	wantLines(t, c.Run(t, append([]string{c.Home + "/it's here/gompi", "run", "--host", "n1"}, where...)...), "0 n1")
	wantFault(t, c.Run(t, "/tmp/gompi", "run", "--host", "n1", "true"), 1, "/tmp/gompi is not installed on n1")

	const version = " -X github.com/gompi-hpc/gompi/internal/proto/version."
	future := tc.GoProgram(t, "../../../cmd/gompi", "-ldflags", version+"Release=9.0.0"+version+"oldestProtocol=9"+version+"newestProtocol=9")
	c.Root(t, "n1", `cp "$1" /tmp/gompi`, future)
	wantFault(t, c.Run(t, "/tmp/gompi", "run", "--host", "n1", "true"), 1, "on head", "on n1", "9.0.0")
	c.Root(t, "n1", "rm /tmp/gompi")
	c.Run(t, "rm", "/tmp/gompi").OK(t)

	c.Run(t, "gompi", "dvm", "start", "--hostfile", hostfile).OK(t)
	wantLines(t, c.Run(t, "gompi", "dvm", "run", world(t)), worldLines("n1", "n1", "n2", "n2")...)
	c.Run(t, "gompi", "dvm", "stop").OK(t)

	p := c.Start(t, launch("sh", "-c", strays+`exec "$0" wait`, world(t)))
	p.WaitOutput(t, "sum", 4)
	_ = p.Signal(syscall.SIGKILL)
}

func TestHostCutOff(t *testing.T) {
	c := startSSH(t)
	p := c.Start(t, tc.Cmd{Args: gompiRun("--host", "n1,n2", "sh", "-c", "echo ready; sleep 600"), Env: []string{"GOMPI_PEER_TIMEOUT=2s"}})
	p.WaitOutput(t, "ready", 2)
	c.Root(t, tc.Head, "ip link set v2 down")
	wantFault(t, p.Wait(t), -1, "n2")
	tc.Eventually(t, "n2 ends its own ranks", func() bool {
		return !slices.ContainsFunc(c.Processes("n2"), func(p tc.Proc) bool { return p.Name == "sleep" || p.Name == "gompi" })
	})
	c.Root(t, tc.Head, "ip link set v2 up")
}

func TestOtherMPIs(t *testing.T) {
	for _, peer := range peermpi.Installed() {
		t.Run(peer.Name, func(t *testing.T) {
			c := borrow(t)
			app := tc.CProgram(t, peer, "testdata/world.c")
			lines := func(hosts ...string) []string {
				lines := worldLines(hosts...)
				for i := range lines {
					lines[i] += " local 2"
				}
				return lines
			}
			local, across, wantLocal := gompiRun("-n", "2", app), slices.Concat(salloc, gompiRun(app)), lines("head", "head")
			if peer.Family == peermpi.OpenMPI {
				local, wantLocal = append(local, "spawn"), append(wantLocal, "child 0 of 2 got 7", "child 1 of 2 got 7")
			} else {
				// Over UCX's TCP, MPICH can deadlock in MPI_Finalize under any launcher.
				across = append(across, "wait")
			}
			wantLines(t, c.Run(t, local...), wantLocal...)

			p := c.Start(t, tc.Cmd{Args: across, Env: peer.Env})
			p.WaitOutput(t, "sum", 4)
			if peer.Family == peermpi.OpenMPI {
				p.Wait(t).OK(t)
			} else {
				c.Root(t, tc.Head, `kill "$1"`, process(t, c, tc.Head, "run"))
				p.Wait(t)
			}
			wantLines(t, tc.Result{Stdout: p.Stdout(), Stderr: p.Stderr()}, lines("n1", "n1", "n2", "n2")...)
		})
	}
}

func TestHostlistsAgreeWithSlurm(t *testing.T) {
	c := borrow(t)
	for _, list := range []string{
		"n1", "b,a,b", "a b", "n[1-3,7],login", "n[3,1,1]", "n[08-11]", "n[9-11]", "n[1-02]", "n[01-2]", "n[099-101,5]", "[1-3]",
		"n1[0-2]", "gpu-[1-2],cpu_[00-01]", "r[1-2]n[01-03]", "a[1-2]b[1-3]c[1-2]", "a[1-2]b[1-2]c[1-2]d[1-2]", "10.0.0.[8-10]", "n[1-2000]",
	} {
		want := strings.Fields(c.Run(t, "scontrol", "show", "hostnames", list).OK(t))
		if got, err := hostlist.Expand(list); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s expands to %q, %v; scontrol says %q", list, got, err, want)
		}
		short := hostlist.Compress(want)
		if again := strings.Fields(c.Run(t, "scontrol", "show", "hostnames", short).OK(t)); !slices.Equal(again, want) {
			t.Errorf("%s compresses to %s, which scontrol reads as %q", list, short, again)
		}
	}
}
