package coll

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// A placement says which of a communicator's ranks share a node. Nodes are
// numbered in the order of their lowest ranks. It never changes, since duplicates share it.
type placement struct {
	nodeOf      func(rank int) int
	ranksBefore func(node int) int // how many ranks the lower nodes have; node may be nodes
	ranks       int
	nodes       int
	firstRanks  []sweep // by their first nodes
	mostLocal   int     // ranks on the fullest node
	consecutive bool    // each node's ranks form one run

	local     []int // the ranks on this node
	localRank int
}

// A sharedPlacement is that of a communicator and its duplicates. The first to need it works it out.
type sharedPlacement struct {
	once      sync.Once
	placement *placement
}

// A sweep gives the lowest ranks of consecutive nodes: rank for node, and stride more for each further one.
type sweep struct{ node, rank, stride int }

// maxLayoutBlocks bounds placeJob, whose work is their square. Block, cyclic and plane layouts have a few.
const maxLayoutBlocks = 64

// placeJob returns the placement of a whole job, at a cost that does not depend on its size.
// It returns nil if the layout is irregular, or numbers its nodes in another order.
func placeJob(rank int, layout rankset.Map) *placement {
	if len(layout.Blocks()) > maxLayoutBlocks {
		return nil
	}
	p := &placement{nodeOf: layout.NodeOf, consecutive: true}
	p.ranksBefore = func(node int) int { return countBefore(node, layout) }
	for _, b := range layout.Blocks() {
		if b.FirstNode > p.nodes {
			return nil
		}
		if b.FirstNode < p.nodes-1 || b.Nodes > 1 && b.Rounds > 1 {
			p.consecutive = false
		}
		if end := b.FirstNode + b.Nodes; end > p.nodes {
			first := p.ranks + (p.nodes-b.FirstNode)*b.PerNode
			p.firstRanks = append(p.firstRanks, sweep{p.nodes, first, b.PerNode})
			p.nodes = end
		}
		p.ranks += b.Nodes * b.PerNode * b.Rounds
		p.mostLocal = max(p.mostLocal, countOn(b.FirstNode, layout)) // the count rises only where a block starts
	}
	p.local = layout.Ranks(layout.NodeOf(rank))
	p.localRank = p.localRankOf(rank)
	return p
}

func countOn(node int, layout rankset.Map) (ranks int) {
	for _, b := range layout.Blocks() {
		if node >= b.FirstNode && node < b.FirstNode+b.Nodes {
			ranks += b.PerNode * b.Rounds
		}
	}
	return ranks
}

func countBefore(node int, layout rankset.Map) (ranks int) {
	for _, b := range layout.Blocks() {
		lower := min(max(node-b.FirstNode, 0), b.Nodes)
		ranks += lower * b.PerNode * b.Rounds
	}
	return ranks
}

// placeRanks returns any placement. It looks at every rank, and keeps an entry for every node.
func placeRanks(rank, size int, hostOf func(rank int) int) *placement {
	nodes := map[int]int{} // by hostOf's answer
	p := &placement{nodeOf: func(rank int) int { return nodes[hostOf(rank)] }, ranks: size, consecutive: true}
	here := hostOf(rank)
	var lastHost, node int
	var counts []int // by node
	for r := range size {
		host := hostOf(r)
		if r == 0 || host != lastHost {
			var seen bool
			node, seen = nodes[host]
			if seen {
				p.consecutive = false
			} else {
				node = len(nodes)
				nodes[host] = node
				p.firstRanks = append(p.firstRanks, sweep{node: node, rank: r})
				counts = append(counts, 0)
			}
		}
		lastHost = host
		counts[node]++
		if host == here {
			p.local = append(p.local, r)
		}
	}
	p.nodes = len(nodes)
	p.mostLocal = slices.Max(counts)
	before := make([]int, p.nodes+1)
	for node, count := range counts {
		before[node+1] = before[node] + count
	}
	p.ranksBefore = func(node int) int { return before[node] }
	p.localRank = p.localRankOf(rank)
	return p
}

// compact returns the same placement in constant room if it is regular, as that of a row or column of a grid is.
func (p *placement) compact(rank int) *placement {
	if p.nodes <= maxLayoutBlocks {
		return p
	}
	nodeOf := make([]int, p.ranks)
	for r := range nodeOf {
		nodeOf[r] = p.nodeOf(r)
	}
	return cmp.Or(placeJob(rank, rankset.NewMap(nodeOf)), p)
}

// firstRank returns the lowest rank on a node.
func (p *placement) firstRank(node int) int {
	next := sort.Search(len(p.firstRanks), func(i int) bool { return p.firstRanks[i].node > node })
	s := p.firstRanks[next-1]
	return s.rank + (node-s.node)*s.stride
}

func (p *placement) localRankOf(rank int) int {
	i, _ := slices.BinarySearch(p.local, rank)
	return i
}
