package place

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// These tests give one of hwloc's synthetic topologies to a real mpirun, and to Assign by way of the
// sysfs that a kernel would show for it. The two must put each rank on the same host and CPUs.

const (
	// The second thread of each core is numbered after all the first ones.
	twoSockets = "pack:2 numa:2 l3:1 l2:2 core:1 pu:2(indexes=0,8,1,9,2,10,3,11,4,12,5,13,6,14,7,15)"
	// The kernel's numbers alternate between the sockets, and each NUMA node has two caches.
	alternating = "pack:2 numa:1 l3:2 l2:3 core:1 pu:1(indexes=0,2,4,6,8,10,1,3,5,7,9,11)"
	// Each cache has two NUMA nodes.
	fourSockets = "pack:4 l3:1 numa:2 l2:2 core:1 pu:2"
)

// A topology is hwloc's XML, of at most 32 CPUs.
type topology struct {
	file    string
	objects map[string][]hardware.CPUs // by hwloc's type, in its logical order
}

type xmlObject struct {
	Type     string      `xml:"type,attr"`
	CPUSet   string      `xml:"cpuset,attr"`
	Children []xmlObject `xml:"object"`
}

func synthesize(t *testing.T, description string) topology {
	t.Helper()
	testcluster.Need(t, "lstopo-no-graphics")
	topo := topology{filepath.Join(t.TempDir(), "topology.xml"), map[string][]hardware.CPUs{}}
	text, err := exec.Command("lstopo-no-graphics", "--input", description, "--of", "xml", "-").Output()
	var root xmlObject
	if err != nil || xml.Unmarshal(text, &root) != nil || os.WriteFile(topo.file, text, 0o644) != nil {
		t.Fatalf("lstopo: %v\n%s", err, text)
	}
	topo.add(root)
	return topo
}

func (topo topology) add(o xmlObject) {
	mask, _ := strconv.ParseUint(o.CPUSet, 0, 32)
	var cpus hardware.CPUs
	for cpu := range 32 {
		if mask>>cpu&1 == 1 {
			cpus = append(cpus, cpu)
		}
	}
	topo.objects[o.Type] = append(topo.objects[o.Type], cpus)
	for _, child := range o.Children {
		topo.add(child)
	}
}

func (topo topology) machine() hardware.Machine {
	sys := fstest.MapFS{}
	write := func(cpu int, name string, value string) {
		sys[fmt.Sprintf("cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: []byte(value + "\n")}
	}
	for kind, objects := range topo.objects {
		for number, cpus := range objects {
			for _, cpu := range cpus {
				switch kind {
				case "Package":
					write(cpu, "topology/physical_package_id", fmt.Sprint(number))
				case "Core":
					write(cpu, "topology/thread_siblings_list", rankset.Format(cpus))
				case "NUMANode":
					write(cpu, fmt.Sprint("node", number), "")
				case "L2Cache", "L3Cache":
					write(cpu, "cache/index"+kind[1:2]+"/level", kind[1:2])
					write(cpu, "cache/index"+kind[1:2]+"/shared_cpu_list", rankset.Format(cpus))
				}
			}
		}
	}
	return hardware.Read(sys, topo.objects["Machine"][0])
}

// cpus reads a list of logical cores. Open MPI 5 prints the kernel's numbers
// instead for hardware threads, and for cores that have only one.
func (topo topology) cpus(kind, list string) (cpus hardware.CPUs) {
	numbers, _ := rankset.Parse(list)
	if kind == "hwt" || len(topo.objects["Core"]) == len(topo.objects["PU"]) {
		return numbers
	}
	for _, number := range numbers {
		cpus = append(cpus, topo.objects["Core"][number]...)
	}
	return cpus
}

// pool returns two hosts like those of Open MPI's simulator, with a slot for each core.
func (topo topology) pool() []Host {
	slots, machine := len(topo.objects["Core"]), topo.machine()
	return []Host{{Name: "nodeA0", Slots: slots, Machine: machine}, {Name: "nodeA1", Slots: slots, Machine: machine}}
}

// launch returns what a launcher prints, whatever its status.
func launch(t *testing.T, launcher string, env []string, args ...string) string {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, launcher, append(args, "true")...)
	cmd.Env = slices.Concat(os.Environ(), env, []string{"TMPDIR=" + t.TempDir(), "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"})
	// Hydra passes on the end of its input, and dies of SIGPIPE, with nothing printed, if the job has ended by then.
	if _, err := cmd.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	out, _ := cmd.CombinedOutput()
	return string(out)
}

var (
	mapLine   = regexp.MustCompile(`Data for node: (\w+)|Process rank: (\d+) Bound: (.*)`)
	boundList = regexp.MustCompile(`\[(core|hwt)(?::L| )([\d,-]+)`)
)

// readMap puts the output of --display-map in the form of layout.
func (topo topology) readMap(out string) string {
	places, host := map[int]string{}, ""
	for _, line := range mapLine.FindAllStringSubmatch(out, -1) {
		if line[1] != "" {
			host = line[1]
			continue
		}
		var cpus hardware.CPUs
		for _, list := range boundList.FindAllStringSubmatch(strings.ReplaceAll(line[3], "[hwt ", "["), -1) {
			cpus = append(cpus, topo.cpus(list[1], list[2])...)
		}
		rank, _ := strconv.Atoi(line[2])
		places[rank] = describePlace(host, cpus)
	}
	return joinPlaces(places)
}

func compare(t *testing.T, pool []Host, line, want, out string) {
	t.Helper()
	if got := layout(pool, line); got != want {
		t.Errorf("%s\n got %s\nwant %s\nfrom %s", line, got, want, out)
	}
}

func TestSameAsOpenMPI5(t *testing.T) {
	peer := peermpi.OpenMPI5()
	if err := peer.Check(); err != nil {
		testcluster.MissingFromConda(t, err.Error())
	}
	rankfile := filepath.Join(t.TempDir(), "ranks")
	if err := os.WriteFile(rankfile, []byte("rank 0=nodeA1 slot=1:0-1\nrank 2=+n0 slot=0,1\nrank 1=nodeA0 slot=1:*\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	everywhere := []string{
		"--map-by core",
		"-n 15 --map-by package",
		"-n 14 --map-by numa --bind-to core",
		"-n 14 --map-by l3cache",
		"--map-by ppr:2:package:PE=2",
		"-n 7 --map-by package:PE=2",
		"-n 5 --map-by hwthread",
		"-n 13 --map-by package:span --bind-to core",
		"-n 4 --map-by node:PE=3",
		"--map-by rankfile:file=" + rankfile,
	}
	for description, lines := range map[string][]string{
		alternating: everywhere,
		fourSockets: everywhere,
		twoSockets: append(slices.Clip(everywhere),
			"-n 10 --map-by socket --rank-by slot --bind-to core",
			"-n 14 --map-by socket --rank-by node --bind-to core",
			"-n 14 --map-by socket --rank-by span --bind-to core",
			"-n 10 --map-by socket:span --rank-by fill --bind-to core",
			"-n 10 --map-by node --bind-to core",
			"-n 10 --map-by node --rank-by slot --bind-to core",
			"-n 6 --map-by l2cache",
			"-n 6 --map-by socket --bind-to none",
			"--map-by ppr:1:numa",
			"--map-by ppr:1:l3cache --bind-to core --rank-by node",
			"--map-by ppr:2:node:PE=4",
			"--map-by slot:PE=2",
			"-n 4 --map-by socket:PE=3",
			"-n 2 --map-by slot:PE=2 --bind-to hwthread",
			"-n 4 --map-by socket:PE=2:HWTCPUS",
			"-n 4 --map-by socket:HWTCPUS --bind-to hwthread",
			"-n 2 --map-by slot:PE=3:HWTCPUS --bind-to core",
			"-n 2 --map-by pe-list=1,2",
			"-n 3 --map-by pe-list=5,2,3:ordered",
		),
	} {
		topo := synthesize(t, description)
		for _, line := range lines {
			out := launch(t, peer.Launcher, nil, slices.Concat([]string{
				"--prtemca", "hwloc_use_topo_file", topo.file, "--prtemca", "ras", "simulator", "--prtemca", "ras_simulator_num_nodes", "2",
				"--do-not-launch", "--display", "map",
			}, strings.Fields(line))...)
			compare(t, topo.pool(), line, topo.readMap(out), out)
		}
	}
}

// Only Open MPI 4 ranks by objects, and binds to one that is larger than the mapping's. These are the
// maps that 4.1.4 prints. It is not run, because with simulated nodes it sometimes crashes while it prints one.
func TestSameAsOpenMPI4(t *testing.T) {
	pool := synthesize(t, twoSockets).pool()
	for line, want := range map[string]string{
		"-n 8 --map-by ppr:2:socket --rank-by core --bind-to core":        "nodeA0:0,8 nodeA0:1,9 nodeA0:4,12 nodeA0:5,13 nodeA1:0,8 nodeA1:1,9 nodeA1:4,12 nodeA1:5,13",
		"-n 8 --map-by ppr:2:socket --rank-by socket --bind-to core":      "nodeA0:0,8 nodeA0:4,12 nodeA0:1,9 nodeA0:5,13 nodeA1:0,8 nodeA1:4,12 nodeA1:1,9 nodeA1:5,13",
		"-n 8 --map-by ppr:2:socket --rank-by socket:span --bind-to core": "nodeA0:0,8 nodeA0:4,12 nodeA1:0,8 nodeA1:4,12 nodeA0:1,9 nodeA0:5,13 nodeA1:1,9 nodeA1:5,13",
		"-n 6 --map-by socket --rank-by slot --bind-to core":              "nodeA0:0,8 nodeA0:4,12 nodeA0:1,9 nodeA0:5,13 nodeA0:2,10 nodeA0:6,14",
		"-n 6 --map-by core --bind-to socket":                             "nodeA0:0-3,8-11 nodeA0:0-3,8-11 nodeA0:0-3,8-11 nodeA0:0-3,8-11 nodeA0:4-7,12-15 nodeA0:4-7,12-15",
		"-n 4 --map-by slot --bind-to socket":                             "nodeA0:0-3,8-11 nodeA0:4-7,12-15 nodeA0:0-3,8-11 nodeA0:4-7,12-15",
	} {
		compare(t, pool, line, want, "Open MPI 4.1.4")
	}
}

func TestSameAsMPICH(t *testing.T) {
	peer := peermpi.MPICH4()
	if err := peer.Check(); err != nil {
		testcluster.Missing(t, err.Error())
	}
	topo := synthesize(t, twoSockets)
	for _, line := range []string{"-n 4 -bind-to core:2", "-n 4 -bind-to core:3", "-n 3 -bind-to numa:2", "-n 3 -bind-to hwthread:4", "-n 3 -bind-to socket"} {
		out := launch(t, peer.Launcher, []string{"HWLOC_XMLFILE=" + topo.file, "HYDRA_TOPO_DEBUG=1"}, strings.Fields(line)...)
		places := map[int]string{}
		for _, found := range regexp.MustCompile(`process (\d+) binding: ([01]+)`).FindAllStringSubmatch(out, -1) {
			var cpus hardware.CPUs
			for cpu, bit := range found[2] {
				if bit == '1' {
					cpus = append(cpus, cpu)
				}
			}
			rank, _ := strconv.Atoi(found[1])
			places[rank] = describePlace("nodeA0", cpus)
		}
		compare(t, topo.pool(), line, joinPlaces(places), out)
	}
}
