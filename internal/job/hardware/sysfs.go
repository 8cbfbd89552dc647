//go:build linux && !gompi_portable

package hardware

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Sysfs is where the kernel describes the CPUs.
const Sysfs = "/sys/devices/system/cpu"

// Local describes the CPUs that the calling thread may use.
func Local() (Machine, error) {
	allowed, err := Allowed()
	if err != nil {
		return nil, err
	}
	return Read(os.DirFS(Sysfs), allowed), nil
}

// Allowed returns the CPUs that the calling thread may use, in ascending order.
func Allowed() (CPUs, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, err
	}
	var allowed CPUs
	for cpu, count := 0, set.Count(); len(allowed) < count; cpu++ {
		if set.IsSet(cpu) {
			allowed = append(allowed, cpu)
		}
	}
	return allowed, nil
}

// Read describes the allowed CPUs, which are in ascending order. A level that sys does
// not show for all of them is left out, as caches are in many virtual machines.
func Read(sys fs.FS, allowed CPUs) Machine {
	keys := map[Level]map[int]string{}
	for _, level := range Levels {
		keys[level] = map[int]string{}
	}
	cores := map[string]map[Level]string{}
	for _, cpu := range allowed {
		dir := "cpu" + strconv.Itoa(cpu)
		core := readLine(sys, dir+"/topology/thread_siblings_list")
		if core == "" || cores[core] == nil { // the threads of a core share all else
			cores[core] = readAboveCore(sys, dir)
		}
		cores[core][Core], cores[core][Thread] = core, dir
		for level, key := range cores[core] {
			if key != "" {
				keys[level][cpu] = key
			}
		}
	}
	m := Machine{}
	for level, byCPU := range keys {
		if len(byCPU) == len(allowed) {
			m[level] = Group(allowed, byCPU)
		}
	}
	return m.Within(logicalOrder(m))
}

// Enclosing names the objects above a core that hold both the first and the last of cpus, and so
// in practice all of them. Unlike Read, it reads only a few files however large the machine is.
func Enclosing(sys fs.FS, cpus CPUs) map[Level]string {
	if len(cpus) == 0 {
		return nil
	}
	first := readAboveCore(sys, "cpu"+strconv.Itoa(cpus[0]))
	last := readAboveCore(sys, "cpu"+strconv.Itoa(cpus[len(cpus)-1]))
	maps.DeleteFunc(first, func(level Level, name string) bool { return name == "" || name != last[level] })
	return first
}

// readAboveCore returns, for each level, a text that is the same for the CPUs of one object.
func readAboveCore(sys fs.FS, dir string) map[Level]string {
	keys := map[Level]string{Node: "all", NUMA: "all"} // a kernel without NUMA has one node
	keys[Socket] = readLine(sys, dir+"/topology/physical_package_id")
	nodes, _ := fs.Glob(sys, dir+"/node[0-9]*")
	if len(nodes) > 0 {
		keys[NUMA] = path.Base(nodes[0])
	}
	caches, _ := fs.Glob(sys, dir+"/cache/index[0-9]*")
	for _, cache := range caches {
		level := Level("l" + readLine(sys, cache+"/level") + "cache")
		if slices.Contains(Levels, level) && keys[level] == "" { // the kernel lists data before instructions
			keys[level] = readLine(sys, cache+"/shared_cpu_list")
		}
	}
	return keys
}

// readLine returns "" for a file that cannot be read.
func readLine(sys fs.FS, name string) string {
	text, _ := fs.ReadFile(sys, name)
	return strings.TrimSpace(string(text))
}

// logicalOrder sorts the CPUs of m, whose objects are in order of their lowest CPU, from the largest level down.
func logicalOrder(m Machine) CPUs {
	paths := map[int][]int{}
	for _, level := range Levels {
		for cpu, number := range m.Numbers(level) {
			paths[cpu] = append(paths[cpu], number)
		}
	}
	cpus := m.All()
	slices.SortFunc(cpus, func(a, b int) int { return slices.Compare(paths[a], paths[b]) })
	return cpus
}
