//go:build e2e

package doctor_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// assertNotes runs the doctor, which must find no problem, and matches each node's notes.
func assertNotes(t *testing.T, c *testcluster.Cluster, user testcluster.Account, want ...string) {
	t.Helper()
	var rep report
	out := c.Do(t, testcluster.Cmd{User: user, Args: []string{"gompi", "doctor", "--json"}}).OK(t)
	if err := json.Unmarshal([]byte(out), &rep); err != nil || len(rep.Nodes) != len(want) {
		t.Fatalf("%v: %s", err, out)
	}
	assertProblems(t, rep, nil)
	for i, node := range rep.Nodes {
		var notes []string
		for _, n := range node.Notes {
			if n.Check != "fabric" {
				notes = append(notes, n.Check+": "+n.What+"; "+n.Remedy)
			}
		}
		if got := strings.Join(notes, "\n"); !regexp.MustCompile(want[i]).MatchString(got) {
			t.Errorf("%s: want %q, got %q", node.Name, want[i], got)
		}
	}
}

func TestAKernelThatRefusesPerfDrawsANote(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 3, DaemonPrefix: testcluster.NoPerf(t)})
	for _, node := range c.Nodes {
		c.ShowSysctl(t, node, "perf_event_paranoid", "3")
	}
	text := c.Run(t, "gompi", "doctor").OK(t)
	const want = `
note: n[1-3]: the kernel refuses perf to users (kernel.perf_event_paranoid is 3), so Open MPI and MPICH jobs get no stall reports by themselves
  remedy: set the sysctl kernel.perf_event_paranoid to 2, or set GOMPI_STALL_PTRACE=on, which stops ranks briefly
`
	if !strings.Contains(text, want) || !strings.HasSuffix(text, "\nno problems found\n") {
		t.Errorf("got\n%s", text)
	}

	c.ShowSysctl(t, "n1", "perf_event_paranoid", "2")
	c.Root(t, "n2", "echo stall_ptrace = on >/etc/gompi/gompi.conf")
	c.ShowSysctl(t, "n3", "yama/ptrace_scope", "2")
	assertNotes(t, c, testcluster.User,
		`^perf: the kernel refuses perf samples \(permission denied\).*seccomp.*GOMPI_STALL_PTRACE=on.*$`,
		`^perf: .*as GOMPI_STALL_PTRACE allows.*$`,
		`^perf: .*paranoid to 2\nptrace: kernel.yama.ptrace_scope is 2.*gompi inspect.*$`)
}

func TestRootIsToldWhatUsersAreRefused(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	c.ShowSysctl(t, "n1", "perf_event_paranoid", "2")
	c.ShowSysctl(t, "n2", "perf_event_paranoid", "3")
	// The machine itself may lack debug registers, or be in a container.
	assertNotes(t, c, testcluster.Root, `^$|refuses perf (samples|breakpoints)`, `^perf: .*paranoid is 3`)
}
