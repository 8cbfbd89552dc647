//go:build e2e

package doctor_test

import (
	"regexp"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func expectOutput(t *testing.T, r testcluster.Result, code int, pattern string) {
	t.Helper()
	if r.Code != code || !regexp.MustCompile(pattern).MatchString(r.Stdout+r.Stderr) {
		t.Errorf("want code %d and %q, got %v", code, pattern, r)
	}
}

func TestTheFabricIsVerifiedAndTimedBesideTCP(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	const figures = `\d+\.\d µs, \d+ MB/s`
	r := c.Run(t, "sh", "-c", "ulimit -l 64; FI_PROVIDER=tcp exec gompi doctor --fabric --nodes n[1-2]")
	expectOutput(t, r, 0, `\nn\[1-2\] +64 KiB +\d+\.\d+\S* +tcp.*\n\nLINK .*\n`+
		`n1 to n2 +tcp\S* on eth0 +verified +`+figures+` +`+figures+`\nn2 to n1 +tcp\S* on eth0 +verified `)

	r = c.Run(t, "srun", "--mpi=gompi", "-N1", "-n2", "gompi-fabric", "check")
	expectOutput(t, r, 1, "needs one rank on each of two or more nodes")
}

func TestNodesWithoutTheFabricAreNamed(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 4})
	for _, node := range c.Nodes {
		c.Root(t, node, `echo 'transport = shm,ofi' >/etc/gompi/gompi.conf`)
	}
	info := func(node string) testcluster.Result {
		return c.Do(t, testcluster.Cmd{Host: node, Args: []string{"gompi", "info"}})
	}
	r := info("n1")
	expectOutput(t, r, 0, `\nlibfabric +\d+\.\d+\S*, /\S+\nprovider +\S+ on eth0, .+\n`)
	library := regexp.MustCompile(`/\S+/libfabric\.so\S*`).FindString(r.Stdout)

	// n3 has no libfabric, and n4's offers another provider.
	c.Root(t, "n3", `mount --bind /dev/null "$1"`, library)
	c.Root(t, "n4", `cp "$1" /run/helper; printf '#!/bin/sh\nFI_PROVIDER=sockets exec /run/helper "$@"\n' >/run/wrapper
		chmod 755 /run/wrapper; mount --bind /run/wrapper "$1"`, c.Prefix+"/bin/gompi-fabric")
	rep := doctor(t, c, "--fabric")
	assertProblems(t, rep, map[string]string{
		"n3": "fabric: ofi is asked for, but is not available: .*libfabric.so.1",
		"n4": `fabric: ranks would use sockets of libfabric .*, but on n\[1-2\] `,
	})
	n1 := rep.Nodes[0]
	if f := n1.Libfabric; f == nil || f.Library != library || f.Version == "" || !slices.Contains(f.Providers, f.Chosen) || n1.LockedMemory == 0 {
		t.Fatalf("got %+v with %+v", n1, f)
	}
	if l := n1.Links; l.To != "n2" || l.OFI.Provider != n1.Libfabric.Chosen || min(l.OFI.Latency, l.OFI.Bandwidth, l.TCP.Latency, l.TCP.Bandwidth) <= 0 {
		t.Errorf("got %+v", l)
	}
	expectOutput(t, info("n3"), 1, `\nprovider +none: .*libfabric.so.1`)
	expectLocal(t, c, "n3", 1, `^gompi: n3: ofi is asked for, but is not available: .*\n$`)

	c.Root(t, "n3", `rm /etc/gompi/gompi.conf`)
	assertProblems(t, doctor(t, c, "--nodes", "n3"), nil)
	c.AssertClean(t)
}
