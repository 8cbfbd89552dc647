package pmixsrv

import (
	"fmt"
	"hash/fnv"

	"github.com/gompi-hpc/gompi/internal/rankset"
)

// keyProcessMapping is how a PMI client learns which ranks share a node.
const keyProcessMapping = "PMI_process_mapping"

// pmiNodes numbers a job's nodes as MPICH does: without gaps, in order of their first ranks.
func pmiNodes(m rankset.Map) map[int]int {
	numbers := map[int]int{}
	for _, b := range m.Blocks() {
		for node := b.FirstNode; node < b.FirstNode+b.Nodes; node++ {
			if _, seen := numbers[node]; !seen {
				numbers[node] = len(numbers)
			}
		}
	}
	return numbers
}

func processMapping(m rankset.Map) string {
	numbers, nodeOf := pmiNodes(m), make([]int, m.Size())
	for rank := range nodeOf {
		nodeOf[rank] = numbers[m.NodeOf(rank)]
	}
	return mappingText(rankset.NewMap(nodeOf))
}

// mpichSegments names the shared memory that MPICH 5 leaves behind if it is killed. PMI has no way
// to register a file, but the names follow from the job's.
func mpichSegments(job string, node int) []string {
	id := fnv.New32a()
	id.Write([]byte(job))
	suffix := fmt.Sprintf("_%x_%d", id.Sum32(), node)
	return []string{"/dev/shm/mpich_shm" + suffix, "/dev/shm/mpich_vci" + suffix}
}

// mappingText writes triples of first node, node count and ranks per node. A client repeats them
// until it has placed every rank, so a periodic layout needs only its first period. A layout that
// does not fit in a value gives "", and MPICH then compares host names.
func mappingText(m rankset.Map) string {
	text, covered := "(vector", 0
	for _, b := range m.Blocks() {
		for range b.Rounds {
			text += fmt.Sprintf(",(%d,%d,%d)", b.FirstNode, b.Nodes, b.PerNode)
			if len(text)+len(")\x00") > pmiValueMax-pmiLineOverhead {
				return ""
			}
			if covered += b.Nodes * b.PerNode; hasPeriod(m, covered) {
				return text + ")"
			}
		}
	}
	return ""
}

// pmiLineOverhead leaves room for the rest of the reply, as clients limit whole lines to pmiValueMax too.
const pmiLineOverhead = 64

func hasPeriod(m rankset.Map, period int) bool {
	for rank := period; rank < m.Size(); rank++ {
		if m.NodeOf(rank) != m.NodeOf(rank-period) {
			return false
		}
	}
	return true
}
