package coll

import "slices"

// A placement says which of a communicator's ranks share a node. Nodes are
// numbered in the order of their lowest ranks. Its size grows with the number
// of nodes, not of ranks, until ranksByNode is called.
type placement struct {
	hostOf      func(rank int) int
	nodes       map[int]int // by hostOf's answer
	firstRanks  []int       // by node
	starts      []int       // how many ranks the earlier nodes hold, then the total
	mostLocal   int         // ranks on the fullest node
	consecutive bool        // each node's ranks form one run

	local     []int // the ranks on this node
	localRank int
	order     []int
}

func newPlacement(rank, size int, hostOf func(rank int) int) *placement {
	p := &placement{hostOf: hostOf, nodes: map[int]int{}, starts: []int{0}, consecutive: true}
	here, lastHost, node := hostOf(rank), 0, 0
	for r := range size {
		host := hostOf(r)
		if r == 0 || host != lastHost {
			var seen bool
			if node, seen = p.nodes[host]; seen {
				p.consecutive = false
			} else {
				node = len(p.firstRanks)
				p.nodes[host] = node
				p.firstRanks, p.starts = append(p.firstRanks, r), append(p.starts, 0)
			}
		}
		lastHost = host
		p.starts[node+1]++
		if host == here {
			p.local = append(p.local, r)
		}
	}
	p.mostLocal = slices.Max(p.starts)
	for node := range p.firstRanks {
		p.starts[node+1] += p.starts[node]
	}
	p.localRank = p.localRankOf(rank)
	return p
}

func (p *placement) nodeOf(rank int) int { return p.nodes[p.hostOf(rank)] }

func (p *placement) localRankOf(rank int) int {
	i, _ := slices.BinarySearch(p.local, rank)
	return i
}

// ranksByNode lists all ranks, those of node 0 first.
func (p *placement) ranksByNode() []int {
	if p.order == nil {
		next := slices.Clone(p.starts)
		p.order = make([]int, next[len(next)-1])
		for rank := range p.order {
			node := p.nodeOf(rank)
			p.order[next[node]] = rank
			next[node]++
		}
	}
	return p.order
}
