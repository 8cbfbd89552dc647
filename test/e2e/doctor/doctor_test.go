//go:build e2e

package doctor_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// host and report spell out format 1 of the JSON form, which later releases must keep.
type host struct {
	Name    string  `json:"name"`
	Gompi   string  `json:"gompi"`
	Slurm   string  `json:"slurm"`
	Tested  bool    `json:"tested"`
	Latency float64 `json:"latency_microseconds"`
	Program struct {
		MPI     string `json:"mpi"`
		Library string `json:"library"`
	} `json:"program"`
	LockedMemory int64 `json:"locked_memory_bytes"`
	Libfabric    *struct {
		Library   string     `json:"library"`
		Version   string     `json:"version"`
		Providers []provider `json:"providers"`
		Chosen    provider   `json:"chosen"`
	} `json:"libfabric"`
	Links struct {
		To  string `json:"to"`
		OFI link   `json:"ofi"`
		TCP link   `json:"tcp"`
	} `json:"links"`
	Problems []finding `json:"problems"`
	Notes    []finding `json:"notes"`
}

type provider struct {
	Name   string `json:"name"`
	Domain string `json:"domain"`
}

type link struct {
	Provider  provider `json:"provider"`
	Latency   float64  `json:"latency_microseconds"`
	Bandwidth float64  `json:"megabytes_per_second"`
}

type finding struct {
	Check  string `json:"check"`
	What   string `json:"what"`
	Remedy string `json:"remedy"`
}

type report struct {
	Format int    `json:"format"`
	OK     bool   `json:"ok"`
	Host   host   `json:"host"`
	Nodes  []host `json:"nodes"`

	Unchecked []struct {
		Name   string `json:"name"`
		What   string `json:"what"`
		Remedy string `json:"remedy"`
	} `json:"unchecked"`
}

func doctor(t *testing.T, c *testcluster.Cluster, args ...string) report {
	t.Helper()
	r := c.Run(t, append([]string{"gompi", "doctor", "--json"}, args...)...)
	var rep report
	if err := json.Unmarshal([]byte(r.Stdout), &rep); err != nil || rep.Format != 1 || rep.OK != (r.Code == 0) {
		t.Fatalf("%v: %v", err, r)
	}
	return rep
}

// assertProblems checks that each node in want has just that problem, and that the others passed a real job.
func assertProblems(t *testing.T, rep report, want map[string]string) {
	t.Helper()
	if rep.OK != (len(want) == 0) || len(rep.Host.Problems) > 0 || len(rep.Nodes) < len(want) {
		t.Errorf("got %+v", rep)
	}
	for _, node := range rep.Nodes {
		pattern, broken := want[node.Name]
		switch p := node.Problems; {
		case !broken && (len(p) > 0 || !node.Tested || node.Gompi == "" || node.Slurm == ""):
			t.Errorf("%s is healthy, but got %+v", node.Name, node)
		case broken && (len(p) != 1 || p[0].Remedy == "" || !regexp.MustCompile(pattern).MatchString(p[0].Check+": "+p[0].What)):
			t.Errorf("%s: want %q, got %+v", node.Name, pattern, p)
		}
	}
}

func TestANodeThatIsCompletingIsWaitedFor(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 1, Conf: []string{"Epilog=/run/epilog"}, Setup: func(c *testcluster.Cluster) error {
		_, err := c.Shell("n1", `printf '#!/bin/sh\nexec /bin/sleep 2\n' >/run/epilog; chmod 755 /run/epilog`)
		return err
	}})
	c.Srun(t, "true").OK(t)
	assertProblems(t, doctor(t, c), nil)
}

func TestAHealthyCluster(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	rep := doctor(t, c)
	assertProblems(t, rep, nil)
	if len(rep.Nodes) != 4 || slices.ContainsFunc(rep.Nodes, func(h host) bool { return h.Latency <= 0 }) {
		t.Errorf("want four nodes with latencies, got %+v", rep.Nodes)
	}
	r := c.Run(t, "salloc", "--quiet", "-w", "n[2-3]", "gompi", "doctor")
	table := regexp.MustCompile(`^HOST +GOMPI +SLURM +LATENCY +VERDICT\nhead \(here\) .* ok\nn2 .* µs +ok\nn3 .* µs +ok\n` +
		`\nNODES +LOCKED MEMORY +LIBFABRIC +PROVIDERS\nn\[2-3\] .*\n(\nnote: .*\n  remedy: .*\n)*\nno problems found\n$`)
	if !table.MatchString(r.OK(t)) || !strings.Contains(r.Stderr, "running a test job on n[2-3]...") {
		t.Error(r)
	}
	if r := c.Run(t, "gompi", "doctor", "--nodes", "n1,n9"); r.Code != 1 || !strings.Contains(r.Stdout, "n9: no open partition has the node, so it was not checked") {
		t.Error(r)
	}
}

// pluginForAnotherSlurm returns a copy of the plugin that claims Slurm 21.08.7.
func pluginForAnotherSlurm(t *testing.T, install testcluster.Install) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(install.PluginDir, "mpi_gompi.so"))
	if err != nil {
		t.Fatal(err)
	}
	release := testcluster.SlurmRelease()
	for micro := range 32 {
		data = bytes.ReplaceAll(data, binary.NativeEndian.AppendUint32(nil, uint32(release/100<<16|release%100<<8|micro)), binary.NativeEndian.AppendUint32(nil, 21<<16|8<<8|7))
	}
	dir, err := testcluster.MkdirTemp("old-plugin")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "mpi_gompi.so"), data, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestBrokenInstallsAreNamedAndNoNodeGetsStuck(t *testing.T) {
	t.Parallel()
	install, err := testcluster.Installed()
	if err != nil {
		t.Fatal(err)
	}
	const version = "github.com/gompi-hpc/gompi/internal/proto/version."
	newer := testcluster.GoProgram(t, "../../../cmd/gompi", "-ldflags", "-X "+version+"Release=9.0.0 -X "+version+"oldestProtocol=9 -X "+version+"newestProtocol=9")
	newerServer := testcluster.GoProgram(t, "../../../cmd/gompid", "-ldflags", "-X "+version+"Release=9.0.0")
	oldPlugin := pluginForAnotherSlurm(t, install)
	c := testcluster.Start(t, testcluster.Config{Nodes: 11, Setup: func(c *testcluster.Cluster) error {
		for node, script := range map[string]string{
			"n1": `mount -t tmpfs tmpfs "$1"`,
			"n2": `mount -t tmpfs tmpfs "$1"`,
			"n3": `mount --bind "$3" "$1"`,
			"n4": `mount --bind /dev/null "$2/gompid"`,
			"n5": `mount --bind /dev/null "$2/gompi"`,
			"n6": `mount --bind "$4" "$2/gompi"; mount --bind "$5" "$2/gompid"`,
			"n7": `mount --bind "$5" "$2/gompid"`,
			"n8": `echo 'stall_report = soon' >/etc/gompi/gompi.conf`,
		} {
			if _, err := c.Shell(node, script, install.PluginDir, install.Prefix+"/bin", oldPlugin, newer, newerServer); err != nil {
				return err
			}
		}
		return nil
	}})
	c.Root(t, "n2", `umount "$1"`, install.PluginDir) // installed after slurmd started
	c.Root(t, testcluster.Head, "scontrol update nodename=n9 state=drain reason=test")
	assertProblems(t, doctor(t, c, "--nodes", "n[1-11]"), map[string]string{
		"n1": "plugin: there is no mpi_gompi.so in ",
		"n2": "plugin: slurmd has not loaded the plugin",
		"n3": "plugin: .* was built for Slurm 21.08.7, not ",
		"n4": "install: the plugin cannot run its server",
		"n5": "install: gompi does not run",
		"n6": `version: gompi 9.0.0 \(protocol 9\) cannot work with this host's`,
		"n7": "version: the plugin runs .*gompid, which is 9.0.0",
		"n8": "settings: /etc/gompi/gompi.conf:1: GOMPI_STALL_REPORT cannot be",
		"n9": "slurm: the node is drained",
	})
	c.Root(t, testcluster.Head, "scontrol update nodename=n9 state=resume; scontrol reconfigure")
	testcluster.Eventually(t, "the remedy to work", func() bool { return doctor(t, c, "--nodes", "n2").OK })
	c.AssertClean(t)
}

func TestBrokenNetworksAndLimitsAreNamed(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "nft")
	c := testcluster.Start(t, testcluster.Config{Nodes: 5})
	c.Root(t, "n1", `nft 'add table inet t; add chain inet t in { type filter hook input priority 0; }
		add rule inet t in iif eth0 tcp dport != 6818 tcp flags syn / syn,ack drop'`)
	c.Root(t, "n2", `echo 'interfaces = ib0' >/etc/gompi/gompi.conf`)
	assertProblems(t, doctor(t, c), map[string]string{
		"n1": `network: n\[2-5\] cannot connect to it: port \d+ at \[10.77.0.1\]: no answer`,
		"n2": "network: cannot listen: GOMPI_INTERFACES=ib0 selects none",
	})
	r := c.Run(t, "bash", "-c", "ulimit -n 200; exec gompi doctor --nodes n[3-4]")
	if r.Code != 1 || !strings.Contains(r.Stdout, "head,n[3-4]: the limit is 200 open files, and jobs need 1000\n  remedy: raise ulimit -n") {
		t.Error(r)
	}
	c.AssertClean(t)
}

func TestAProgramsLibraryIsComparedAcrossNodes(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 4})
	const source = "../../../bench/programs/c/ring.c"
	for want, program := range map[string]string{
		`^Open MPI 4\.\d+\.\d+$`: testcluster.CProgram(t, peermpi.OpenMPI4(), source),
		`^MPICH 4\.\d+\.\d+$`:    testcluster.CProgram(t, peermpi.MPICH4(), source),
		`^gompi `:                testcluster.GoProgram(t, "../../../examples/hello"),
	} {
		rep := doctor(t, c, "--nodes", "n4", program)
		assertProblems(t, rep, nil)
		if !regexp.MustCompile(want).MatchString(rep.Nodes[0].Program.MPI) {
			t.Errorf("want %s, got %+v", want, rep.Nodes[0].Program)
		}
	}
	program := testcluster.CProgram(t, peermpi.OpenMPI4(), source)
	library := doctor(t, c, "--nodes", "n4", program).Host.Program.Library
	c.Root(t, "n1", `cp "$1" /run/patched; echo >>/run/patched; mount --bind /run/patched "$1"`, library)
	c.Root(t, "n2", `mount --bind /dev/null "$1"`, library)
	c.Root(t, "n3", `mount -t tmpfs tmpfs "$1"`, filepath.Dir(program))
	assertProblems(t, doctor(t, c, program), map[string]string{
		"n1": `program: .* gets Open MPI .*, but on this host Open MPI`,
		"n2": "program: .*libmpi",
		"n3": "program: .*: no such file",
	})
	c.AssertClean(t)
}
