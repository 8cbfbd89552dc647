//go:build e2e

package doctor_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// assertUnchecked checks that just the nodes in want were left out, each for a reason that matches.
func assertUnchecked(t *testing.T, rep report, want map[string]string) {
	t.Helper()
	if len(rep.Unchecked) != len(want) {
		t.Errorf("want %v unchecked, got %+v", want, rep.Unchecked)
	}
	for _, u := range rep.Unchecked {
		pattern, wanted := want[u.Name]
		if !wanted || u.Remedy == "" || !regexp.MustCompile(pattern).MatchString(u.What) {
			t.Errorf("want %q, got %+v", pattern, u)
		}
	}
}

// assertAllPass checks that the doctor tests every node, each with a peer.
func assertAllPass(t *testing.T, c *testcluster.Cluster, args ...string) {
	t.Helper()
	rep := doctor(t, c, args...)
	assertProblems(t, rep, nil)
	assertUnchecked(t, rep, nil)
	if len(rep.Nodes) != len(c.Nodes) {
		t.Errorf("got %+v", rep.Nodes)
	}
	for _, node := range rep.Nodes {
		if node.Latency <= 0 {
			t.Errorf("%s ran alone", node.Name)
		}
	}
}

func TestEveryNodeThatIsNotCheckedIsNamed(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 6, Conf: []string{"PartitionName=all Nodes=n[1-4] Default=YES State=UP"}})
	c.Root(t, testcluster.Head, `scontrol create partitionname=closed nodes=n5 state=down
		scontrol update nodename=n3 state=drain reason=test`)
	for _, share := range [][]string{{"-wn1"}, {"-wn2", "--exclusive"}} {
		c.Run(t, append([]string{"salloc", "--no-shell"}, share...)...).OK(t)
	}
	rep := doctor(t, c)
	assertProblems(t, rep, nil)
	assertUnchecked(t, rep, map[string]string{
		"n1": "partly in use", "n2": "is allocated", "n3": "is drained", "n5": "partition closed is down", "n6": "no open partition",
	})

	text := c.Do(t, testcluster.Cmd{Args: []string{"gompi", "doctor"}, Env: []string{"SINFO_PARTITION=closed", "SQUEUE_PARTITION=closed"}}).OK(t)
	if !strings.Contains(text, "\nnot checked: n1: the node is partly in use\n  remedy: name it with --nodes") ||
		!strings.HasSuffix(text, "\npassed: n4; not checked: n[1-3,5-6]\n") ||
		strings.Contains(text, "no problems found") || strings.Contains(text, "GOMPI_SKIP_FABRIC_PROBE") {
		t.Errorf("got\n%s", text)
	}

	rep = doctor(t, c, "--nodes", "n[1-2]")
	assertProblems(t, rep, map[string]string{"n2": "slurm: the node is allocated, so it was not checked"})
	assertUnchecked(t, rep, map[string]string{"n2": "is allocated"})
	if r := c.Run(t, "gompi", "doctor", "--partition", "closed"); r.Code != 1 || !strings.Contains(r.Stdout, "no node could be checked") {
		t.Error(r)
	}
	if r := c.Run(t, "salloc", "-wn4", "gompi", "doctor", "--nodes", "n1,n4"); r.Code != 1 || !strings.Contains(r.Stdout, "n1: the node is not in job ") {
		t.Error(r)
	}
}

func TestPartitionLimitsAreKept(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "nft")
	c := testcluster.Start(t, testcluster.Config{Nodes: 3})
	c.Root(t, testcluster.Head, "scontrol update partition=all maxnodes=2 minnodes=2 maxtime=2")
	assertAllPass(t, c)
	assertProblems(t, doctor(t, c, "--nodes", "n2"), nil) // fewer than a job must have

	// The node that is left over still meets a peer.
	c.Root(t, "n3", `nft 'add table inet t; add chain inet t in { type filter hook input priority 0; }
		add rule inet t in iif eth0 tcp dport != 6818 tcp flags syn / syn,ack reject with tcp reset'`)
	c.Root(t, testcluster.Head, "scontrol update partition=all minnodes=1 maxtime=60")
	assertProblems(t, doctor(t, c), map[string]string{"n3": "network: n1 cannot connect to it"})

	c.Root(t, testcluster.Head, "scontrol update partition=all rootonly=yes; scontrol create partitionname=open nodes=n1")
	rep := doctor(t, c)
	assertProblems(t, rep, nil)
	const refused = "^in partition all, Slurm refuses the job: .*denied"
	assertUnchecked(t, rep, map[string]string{"n2": refused, "n3": refused})
	c.AssertClean(t)
}

func TestSkippingTheFabricProbeIsSuggestedOnlyWhereItIsSafe(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2})
	for _, node := range c.Nodes { // which hides any devices that the machine has
		c.Root(t, node, `mkdir -p /etc/openmpi; echo 'pml = ^ucx' >/etc/openmpi/openmpi-mca-params.conf
			for dir in /sys/class /proc/driver /dev/infiniband /dev/dri; do [ ! -d $dir ] || mount -t tmpfs tmpfs $dir; done`)
	}
	expect := func(want bool, situation string, args ...string) {
		t.Helper()
		text := c.Run(t, append([]string{"gompi", "doctor"}, args...)...).OK(t)
		if strings.Contains(text, "remedy: set GOMPI_SKIP_FABRIC_PROBE = on in /etc/gompi/gompi.conf") != want {
			t.Errorf("%s, got\n%s", situation, text)
		}
	}
	expect(true, "with no fabric")
	expect(false, "with n2 unseen", "--nodes", "n1")
	c.Root(t, "n2", "mkdir -p /sys/class/infiniband/mlx5_0")
	expect(false, "with an adapter in n2")
	c.Root(t, "n2", "rm -r /sys/class/infiniband; echo skip_fabric_probe = on >/etc/gompi/gompi.conf")
	expect(false, "with the setting on")
}
