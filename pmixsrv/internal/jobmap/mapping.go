package jobmap

import (
	"fmt"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// NodesInOrder lists the nodes that have ranks, in order of their first ranks. MPICH numbers them so.
func NodesInOrder(m rankset.Map) (nodes []int) {
	seen := map[int]bool{}
	for _, b := range m.Blocks() {
		for node := b.FirstNode; node < b.FirstNode+b.Nodes; node++ {
			if !seen[node] {
				seen[node] = true
				nodes = append(nodes, node)
			}
		}
	}
	return nodes
}

// ProcessMapping tells MPICH which ranks share a node, through PMI or PMIx. It may be empty.
func ProcessMapping(m rankset.Map) string {
	numbers, nodeOf := map[int]int{}, make([]int, m.Size())
	for number, node := range NodesInOrder(m) {
		numbers[node] = number
	}
	for rank := range nodeOf {
		nodeOf[rank] = numbers[m.NodeOf(rank)]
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
			if len(text)+len(")\x00") > maxMapping {
				return ""
			}
			covered += b.Nodes * b.PerNode
			if hasPeriod(m, covered) {
				return text + ")"
			}
		}
	}
	return ""
}

// maxMapping leaves room for the rest of a PMI reply, as clients limit whole lines to 1,024 bytes.
const maxMapping = 1024 - 64

func hasPeriod(m rankset.Map, period int) bool {
	for rank := period; rank < m.Size(); rank++ {
		if m.NodeOf(rank) != m.NodeOf(rank-period) {
			return false
		}
	}
	return true
}
