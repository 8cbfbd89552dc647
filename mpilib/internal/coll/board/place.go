package board

import (
	"hash/fnv"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
)

// MaxFlatRanks is the most ranks that always read each other's flags, with no tree.
const MaxFlatRanks = RowRanks

// levels are those that a tree follows. Each divides the one before, so it does
// not matter which is the larger on a machine.
var levels = [...]hardware.Level{hardware.Socket, hardware.NUMA, hardware.L3}

// A Place says where a rank may run. It holds no pointers, so that a message can carry it.
type Place struct {
	objects  [len(levels)]uint32 // equal on ranks that are bound within one object, or within none
	firstCPU uint32
	cpus     uint32
}

// NewPlace describes a rank that may use cpus, which lie within the named objects.
func NewPlace(cpus hardware.CPUs, within map[hardware.Level]string) Place {
	p := Place{cpus: uint32(len(cpus))}
	if len(cpus) > 0 {
		p.firstCPU = uint32(cpus[0])
	}
	for i, level := range levels {
		hash := fnv.New32a()
		hash.Write([]byte(within[level]))
		p.objects[i] = hash.Sum32()
	}
	return p
}

// Parents arranges ranks in a tree, and returns the parent of each. The lowest rank in a
// cache, NUMA node or socket speaks for it. The result is nil if the ranks are few or share
// CPUs, where each step of a tree would wait for a rank's turn to run.
func Parents(places []Place) []uint16 {
	if len(places) <= MaxFlatRanks || countCPUs(places) < len(places) {
		return nil
	}
	ranks := make([]int, len(places))
	for rank := range ranks {
		ranks[rank] = rank
	}
	parents := make([]uint16, len(places))
	setParents(parents, places, ranks, 0)
	return parents
}

// countCPUs counts a CPU twice only if it is in sets that start at different CPUs.
func countCPUs(places []Place) int {
	sets := map[uint32]uint32{}
	for _, p := range places {
		sets[p.firstCPU] = max(sets[p.firstCPU], p.cpus)
	}
	total := 0
	for _, n := range sets {
		total += int(n)
	}
	return total
}

// setParents makes ranks, which share all objects above level, a tree under the first of them.
func setParents(parents []uint16, places []Place, ranks []int, level int) {
	leaders := ranks
	if level < len(levels) {
		objects := map[int]uint32{}
		for _, rank := range ranks {
			objects[rank] = places[rank].objects[level]
		}
		leaders = nil
		for _, members := range hardware.Group(ranks, objects) {
			setParents(parents, places, members, level+1)
			leaders = append(leaders, members[0])
		}
	}
	// Sixteen at a time, so that ranks in order make whole rows.
	for len(leaders) > 1 {
		var above []int
		for members := range slices.Chunk(leaders, RowRanks) {
			for _, rank := range members[1:] {
				parents[rank] = uint16(members[0])
			}
			above = append(above, members[0])
		}
		leaders = above
	}
}
