package pmixsrv

import (
	"fmt"

	"github.com/gompi-hpc/gompi/internal/rankset"
)

// keyProcessMapping is how a PMI client learns which ranks share a node.
const keyProcessMapping = "PMI_process_mapping"

func processMapping(j *job) string {
	if j.parent == nil {
		return mappingText(j.ranks)
	}
	// A spawned job may use any of the step's nodes, and MPICH expects numbers without gaps.
	renamed, nodeOf := map[int]int{}, make([]int, j.size)
	for rank := range nodeOf {
		node := j.ranks.NodeOf(rank)
		if _, seen := renamed[node]; !seen {
			renamed[node] = len(renamed)
		}
		nodeOf[rank] = renamed[node]
	}
	return mappingText(rankset.NewMap(nodeOf))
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
