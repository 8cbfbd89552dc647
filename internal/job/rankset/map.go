package rankset

import (
	"fmt"
	"sort"
	"strings"
)

// Block deals out consecutive ranks: PerNode to each of Nodes consecutive nodes
// from FirstNode, and that Rounds times over.
type Block struct{ FirstNode, Nodes, PerNode, Rounds int }

// Map gives the node of every rank. Block, cyclic and plane layouts take a few blocks at any size.
// A Map never changes; the zero value has no ranks.
type Map struct {
	blocks []Block
	ends   []int // ends[i] is the first rank after blocks[i]
	nodes  int
}

// NewMap returns the map in which rank r is on node nodeOf[r].
func NewMap(nodeOf []int) Map {
	var sweeps []Block
	for len(nodeOf) > 0 {
		n := 1
		for n < len(nodeOf) && nodeOf[n] == nodeOf[0] {
			n++
		}
		if last := len(sweeps) - 1; last >= 0 && sweeps[last].PerNode == n && sweeps[last].FirstNode+sweeps[last].Nodes == nodeOf[0] {
			sweeps[last].Nodes++
		} else {
			sweeps = append(sweeps, Block{nodeOf[0], 1, n, 1})
		}
		nodeOf = nodeOf[n:]
	}
	var m Map
	for len(sweeps) > 0 {
		b := sweeps[0]
		for b.Rounds < len(sweeps) && sweeps[b.Rounds] == sweeps[0] {
			b.Rounds++
		}
		m.add(b)
		sweeps = sweeps[b.Rounds:]
	}
	return m
}

// FromBlocks returns the map that blocks deal out, in order.
func FromBlocks(blocks ...Block) (Map, error) {
	var m Map
	for _, b := range blocks {
		if b.FirstNode < 0 || min(b.Nodes, b.PerNode, b.Rounds) < 1 {
			return Map{}, fmt.Errorf("the rank map has the empty or negative block %v", b)
		}
		if b.FirstNode > MaxRanks-b.Nodes || (MaxRanks-m.Size())/b.Nodes/b.PerNode < b.Rounds {
			return Map{}, fmt.Errorf("a rank map may hold at most %d ranks and nodes", MaxRanks)
		}
		m.add(b)
	}
	return m, nil
}

func (m *Map) add(b Block) {
	m.ends = append(m.ends, m.Size()+b.Nodes*b.PerNode*b.Rounds)
	m.blocks = append(m.blocks, b)
	m.nodes = max(m.nodes, b.FirstNode+b.Nodes)
}

// Size returns the number of ranks.
func (m Map) Size() int { return m.start(len(m.blocks)) }

// Nodes returns one more than the highest node index.
func (m Map) Nodes() int { return m.nodes }

// Blocks returns the map's blocks, which the caller must not change.
func (m Map) Blocks() []Block { return m.blocks }

func (m Map) start(block int) int {
	if block == 0 {
		return 0
	}
	return m.ends[block-1]
}

// NodeOf returns the node of a rank in [0, Size).
func (m Map) NodeOf(rank int) int {
	i := sort.SearchInts(m.ends, rank+1)
	b := m.blocks[i]
	return b.FirstNode + (rank-m.start(i))/b.PerNode%b.Nodes
}

// Ranks returns the ranks on a node, rising.
func (m Map) Ranks(node int) []int {
	var ranks []int
	for i, b := range m.blocks {
		if node < b.FirstNode || node >= b.FirstNode+b.Nodes {
			continue
		}
		for round := range b.Rounds {
			first := m.start(i) + (round*b.Nodes+node-b.FirstNode)*b.PerNode
			for rank := first; rank < first+b.PerNode; rank++ {
				ranks = append(ranks, rank)
			}
		}
	}
	return ranks
}

// String gives the blocks as "first,nodes,per,rounds", joined by semicolons.
func (m Map) String() string {
	parts := make([]string, len(m.blocks))
	for i, b := range m.blocks {
		parts[i] = fmt.Sprintf("%d,%d,%d,%d", b.FirstNode, b.Nodes, b.PerNode, b.Rounds)
	}
	return strings.Join(parts, ";")
}

// ParseMap reads what String wrote.
func ParseMap(text string) (Map, error) {
	if text == "" {
		return Map{}, nil
	}
	var blocks []Block
	for part := range strings.SplitSeq(text, ";") {
		var numbers [4]int
		fields := strings.SplitN(part, ",", len(numbers))
		ok := len(fields) == len(numbers)
		for i := 0; ok && i < len(numbers); i++ {
			numbers[i], ok = parseNumber(fields[i])
		}
		if !ok {
			return Map{}, fmt.Errorf("%.40q is not a block of a rank map", part)
		}
		blocks = append(blocks, Block{numbers[0], numbers[1], numbers[2], numbers[3]})
	}
	return FromBlocks(blocks...)
}
