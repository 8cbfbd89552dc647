//go:build e2e

package launchers

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

const alone = "rank 0 of 1 shares a node with 0\n"

// Like Python's subprocess, this wrapper stays as the parent, and closes the socket for its child.
const closing = `eval "env -i \"$0\" $PMI_FD>&-"; exit`

// This one starts the program as a daemon, and passes on its output and status.
const detached = `exec 98>&1; exit $(eval "env -i setsid --fork sh -c 'sleep 0.1; \"$0\" >&9; echo \$?' 9>&98 98>&- $PMI_FD>&-")`

func TestClearedEnvironment(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	c.Run(t, "gompi", "dvm", "start").OK(t)
	for _, launcher := range []string{"srun --mpi=gompi -N1", "gompi run", "gompi dvm run"} {
		r := run(t, c, launcher+" -n 2 env -i", probe(t))
		if r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, " of 2 cannot join its job: its environment was cleared") {
			t.Errorf("%s: want a failure that names the cause, got %v", launcher, r)
		}

		// An earlier program of the same rank is no parent.
		r = run(t, c, launcher+" -n 2 sh -c", `"$0" >/dev/null && env -i "$0"`, probe(t))
		if r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, "its environment was cleared") {
			t.Errorf("%s: want the second program to fail, got %v", launcher, r)
		}

		r = run(t, c, launcher+" -n 2 bash -c", closing, probe(t))
		if r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, " of 2 cannot join its job: its environment was cleared") {
			t.Errorf("%s: want a failure with the socket closed too, got %v", launcher, r)
		}

		// These wrappers leave no ancestor or no server that the program can see.
		for _, script := range []string{
			`eval "exec env -i \"$0\" $PMI_FD>&-"`,
			`eval "exec env -i unshare --map-current-user --pid --fork --mount-proc \"$0\" $PMI_FD>&-"`,
			`eval "exec env -i unshare --map-current-user --net \"$0\" $PMI_FD>&-"`,
			detached,
		} {
			r = run(t, c, launcher+" -n 2 bash -c", script, probe(t))
			if r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, " of 2 cannot join its job: its environment was cleared") {
				t.Errorf("%s: want %s to fail, got %v", launcher, script, r)
			}
		}

		// Nor is an earlier program a parent there, or one that is still running.
		const beside = `exec 99< <(exec "$0" hold); read -r <&99; trap "kill $!" EXIT; `
		for _, script := range []string{`"$0" >/dev/null; ` + closing, beside + closing, beside + `env -i "$0"; exit`} {
			r = run(t, c, launcher+" -n 2 bash -c", script, probe(t))
			if r.Code == 0 || r.Stdout != "" || !strings.Contains(r.Stderr, " of 2 cannot join its job: its environment was cleared") {
				t.Errorf("%s: want the second program of %s to fail, got %v", launcher, script, r)
			}
		}

		// A running rank's helper is alone, also in a rank's second program.
		const twice = `"$0" helper "$1" >/dev/null && "$0" helper "$1"`
		assertNodes(t, run(t, c, launcher+" -n 2 sh -c", twice, probe(t), closing).OK(t), "0 1")

		assertNodes(t, run(t, c, launcher+" -n 1 env -i", probe(t)).OK(t), "0")
		if copies := run(t, c, launcher+" -n 2 env -i GOMPI_ESS=standalone", probe(t)).OK(t); copies != alone+alone {
			t.Errorf("%s: independent copies printed %q", launcher, copies)
		}
	}
	c.Run(t, "gompi", "dvm", "stop").OK(t)
	assertNodes(t, run(t, c, "env -i", probe(t)).OK(t), "0")
}

func TestClearedEnvironmentBesideOtherMPIs(t *testing.T) {
	t.Parallel()
	for _, peer := range []peermpi.Peer{peermpi.OpenMPI4(), peermpi.MPICH4()} {
		t.Run(peer.Name, func(t *testing.T) {
			t.Parallel()
			program := testcluster.CProgram(t, peer, "testdata/system.c")
			c := testcluster.Borrow(t)
			const script = `"$1" 'bash -c "$CLOSING" "$PROBE"'; bash -c "$CLOSING" "$PROBE"`
			r := c.Do(t, testcluster.Cmd{
				Args: command("gompi run -n 2 sh -c", script, "sh", program),
				Env:  append([]string{"CLOSING=" + closing, "PROBE=" + probe(t)}, peer.Env...),
			})
			if r.Code == 0 || r.Stdout != alone+alone || !strings.Contains(r.Stderr, "its environment was cleared") {
				t.Errorf("want the ranks' helpers to run alone, and their second programs to fail; got %v", r)
			}
		})
	}
}
