// Package hardware describes the CPUs of a host: which of them share a core,
// a cache, a NUMA node or a socket. A Machine is read once from sysfs, and is
// plain data from then on. The package binds nothing, and knows no devices.
package hardware

import "slices"

// A Level is a kind of object that holds CPUs, by its name in mpirun's options.
type Level string

// The levels. A NUMA node may be larger or smaller than a socket or a cache.
const (
	Node   Level = "node"
	Socket Level = "socket"
	NUMA   Level = "numa"
	L3     Level = "l3cache"
	L2     Level = "l2cache"
	L1     Level = "l1cache"
	Core   Level = "core"
	Thread Level = "hwthread"
)

// Levels lists them all, from the usually largest.
var Levels = []Level{Node, Socket, NUMA, L3, L2, L1, Core, Thread}

// CPUs holds the kernel's numbers of hardware threads.
type CPUs []int

// A Machine lists the objects of each level that it has, in hwloc's logical order:
// an object's index is its logical number, and those inside one larger object are neighbours.
type Machine map[Level][]CPUs

// All returns every CPU, in logical order.
func (m Machine) All() CPUs { return slices.Concat(m[Thread]...) }

// Numbers maps each CPU to the logical number of its object at level.
func (m Machine) Numbers(level Level) map[int]int {
	numbers := map[int]int{}
	for number, object := range m[level] {
		for _, cpu := range object {
			numbers[cpu] = number
		}
	}
	return numbers
}

// Within returns the machine that has only cpus, with its objects in their order.
func (m Machine) Within(cpus CPUs) Machine {
	part := Machine{}
	for level := range m {
		part[level] = Group(cpus, m.Numbers(level))
	}
	return part
}

// Group collects the CPUs that have the same key, in order of appearance. It leaves out those with none.
func Group[Key comparable](cpus CPUs, keys map[int]Key) []CPUs {
	var groups []CPUs
	index := map[Key]int{}
	for _, cpu := range cpus {
		key, hasKey := keys[cpu]
		if !hasKey {
			continue
		}
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], cpu)
	}
	return groups
}
