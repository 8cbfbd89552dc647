//go:build e2e

// These tests give the test cluster the networks that real clusters have.
package network_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// start gives a cluster of three nodes in which script has run on every host, with $1 as the host's number.
func start(t *testing.T, script string, conf ...string) *testcluster.Cluster {
	t.Helper()
	testcluster.Need(t, "nft")
	return testcluster.Start(t, testcluster.Config{Nodes: 3, Conf: conf, Setup: func(c *testcluster.Cluster) error {
		for _, host := range c.Hosts() {
			if _, err := c.Shell(host, script, strings.TrimPrefix(testcluster.Address(host), "10.77.0.")); err != nil {
				return err
			}
		}
		return nil
	}})
}

// filter is a script that applies one rule to a host's incoming packets.
func filter(rule string) string {
	return fmt.Sprintf("\nnft 'add table inet t; add chain inet t in { type filter hook input priority 0; }; add rule inet t in %s'\n", rule)
}

// secondNetwork puts 10.88.0.N on eth0, listed ahead of the cluster's own address.
const secondNetwork = `ip addr del 10.77.0.$1/24 dev eth0; ip addr add 10.88.0.$1/24 dev eth0; ip addr add 10.77.0.$1/24 dev eth0`

func talk(t *testing.T, env ...string) testcluster.Cmd {
	return testcluster.Cmd{Env: env, Args: []string{"srun", "--mpi=gompi", "-N3", "-n6", testcluster.GoProgram(t, "./testdata/talk")}}
}

func assertTalks(t *testing.T, c *testcluster.Cluster, env ...string) {
	t.Helper()
	if r := c.Do(t, talk(t, env...)); r.Code != 0 || r.Stderr != "" || strings.Count(r.Stdout, "talked") != 6 {
		t.Errorf("with %v: %v", env, r)
	}
}

func assertFails(t *testing.T, r testcluster.Result, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("want a failure that says %q, got %v", want, r)
		}
	}
}

func TestAwkwardNetworksJustWork(t *testing.T) {
	for name, c := range map[string]struct {
		script    string
		env, conf []string
	}{
		"the same bridge address on every node": {script: `ip link add docker0 type bridge; ip addr add 172.17.0.1/16 dev docker0; ip link set docker0 up`},
		// A timeout longer than the test's own shows that nothing waits for it.
		"an interface that drops packets": {script: secondNetwork + filter("ip daddr 10.88.0.0/24 drop"), env: []string{"GOMPI_PEER_TIMEOUT=1h"}},
		"another source address": {
			script: secondNetwork + `; ip route replace 10.88.0.0/24 dev eth0 src 10.77.0.$1`,
			env:    []string{"GOMPI_INTERFACES=10.88.0.0/24"},
		},
		"IPv6 only": {
			script: `ip -4 addr flush dev eth0; ip addr add fd77::$1/64 dev eth0 nodad; sed -i 's/^10\.77\.0\./fd77::/' /etc/hosts`,
			conf:   []string{"CommunicationParameters=EnableIPv6,DisableIPv4"},
		},
		"a firewall between nodes": {
			script: `[ $1 != 254 ] || exit 0` + filter("iif eth0 tcp dport != { 6818, 7000-7009 } tcp flags syn / syn,ack drop"),
			env:    []string{"GOMPI_PORTS=7000-7009"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cluster := start(t, c.script, c.conf...)
			assertTalks(t, cluster, c.env...)
			cluster.AssertClean(t)
		})
	}
}

func TestInterfacesChooseTheNetwork(t *testing.T) {
	t.Parallel()
	c := start(t, secondNetwork+filter("ip daddr 10.88.0.0/24 counter"))
	unused := func() bool { return strings.Contains(c.Root(t, "n2", "nft list ruleset"), "packets 0 ") }
	for _, value := range []string{"^10.88.0.0/16", "10.77.0.0/24"} {
		assertTalks(t, c, "GOMPI_INTERFACES="+value)
		if !unused() {
			t.Fatalf("%s let traffic onto the second network", value)
		}
	}
	assertTalks(t, c, "GOMPI_INTERFACES=10.88.0.0/24")
	if unused() {
		t.Error("the second network was chosen but not used")
	}
	assertTalks(t, c, "GOMPI_INTERFACES=eth*")
	r := c.Do(t, talk(t, "GOMPI_INTERFACES=ib0"))
	assertFails(t, r, "GOMPI_INTERFACES=ib0 selects none of this host's addresses (eth0 10.88.0.")
	if strings.Count(r.Stderr, "gompi:") != 1 {
		t.Errorf("want one message, got %v", r)
	}
	c.AssertClean(t)
}

func TestABlockedNetworkIsNamed(t *testing.T) {
	for rule, want := range map[string]string{"reject with tcp reset": "connection refused", "drop": "timed out"} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			c := start(t, secondNetwork+filter("ip daddr 10.88.0.0/24 tcp flags syn / syn,ack "+rule))
			r := c.Do(t, talk(t, "GOMPI_INTERFACES=10.88.0.0/24", "GOMPI_PEER_TIMEOUT=3s"))
			assertFails(t, r, "no address leads to it (10.88.0.", want, "check the firewall")
			if strings.Count(r.Stderr, "gompi:") != 1 {
				t.Errorf("want one message, got %v", r)
			}
			c.AssertClean(t)
		})
	}
}

// Under Slurm's own plugin only the ranks can notice.
func TestALinkThatDiesInMidTransferIsNamed(t *testing.T) {
	t.Parallel()
	c := start(t, secondNetwork)
	cmd := talk(t, "GOMPI_INTERFACES=10.88.0.0/24", "GOMPI_PEER_TIMEOUT=3s")
	cmd.Args[1] = "--mpi=pmi2"
	cmd.Args = append(cmd.Args, "/run/never")
	p := c.Start(t, cmd)
	p.WaitOutput(t, "talked", 6)
	c.Root(t, "n2", filter("ip daddr 10.88.0.0/24 drop"))
	assertFails(t, p.Wait(t), "has not answered over TCP for 3s (GOMPI_PEER_TIMEOUT)")
	c.AssertClean(t)
}

func TestAStoppedRankWithFullBuffersIsNoFault(t *testing.T) {
	t.Parallel()
	c := start(t, `echo 4096 16384 16384 >/proc/sys/net/ipv4/tcp_rmem`)
	cmd := talk(t, "GOMPI_PEER_TIMEOUT=3s")
	cmd.Args = append(cmd.Args, "/run/enough")
	p := c.Start(t, cmd)
	p.WaitOutput(t, "talked", 6)
	signal := func(name string) {
		for _, proc := range c.Processes("n2") {
			if proc.Name == "talk" {
				c.Root(t, "n2", `kill -s "$1" "$2"`, name, fmt.Sprint(proc.PID))
			}
		}
	}
	// Stop until a sender on n1 is caught probing a closed window.
	testcluster.Eventually(t, "a full buffer", func() bool {
		signal("CONT")
		signal("STOP")
		time.Sleep(300 * time.Millisecond)
		return strings.Contains(c.Root(t, "n1", "ss -tno")+c.Root(t, "n3", "ss -tno"), "persist")
	})
	time.Sleep(7 * time.Second) // the thing under test is that this much time changes nothing
	signal("CONT")
	c.Root(t, "n1", "touch /run/enough")
	p.Wait(t).OK(t)
	c.AssertClean(t)
}
