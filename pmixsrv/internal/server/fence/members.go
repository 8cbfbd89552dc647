package fence

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Members is the set of ranks in a fence, in one form however each of them listed it.
type Members []Part // by rising job

// Part is the members from one job.
type Part struct {
	Job   *jobmap.Job
	Ranks []int // rising; nil for all
}

// WholeJob is all the ranks of j.
func WholeJob(j *jobmap.Job) Members { return Members{{Job: j}} }

func (r Part) has(rank int) bool {
	_, found := slices.BinarySearch(r.Ranks, rank)
	return found || r.Ranks == nil
}

func (m Members) has(job uint32, rank int) bool {
	return slices.ContainsFunc(m, func(r Part) bool { return r.Job.ID == job && r.has(rank) })
}

// Size counts the ranks.
func (m Members) Size() (n int) {
	for _, part := range m {
		n += len(part.Ranks)
		if part.Ranks == nil {
			n += part.Job.Size
		}
	}
	return n
}

func (m Members) localSize() (n int) {
	for _, part := range m {
		for _, rank := range part.Job.Local {
			if part.has(rank) {
				n++
			}
		}
	}
	return n
}

// NumNodes counts the nodes that hold members.
func (m Members) NumNodes() int { return m.nodes().size() }

func (m Members) nodes() nodeSet {
	var set nodeSet
	for _, part := range m {
		if part.Ranks == nil {
			for _, b := range part.Job.Ranks.Blocks() {
				set = append(set, nodeRun{b.FirstNode, b.Nodes})
			}
		}
		for _, rank := range part.Ranks {
			set = append(set, nodeRun{part.Job.Ranks.NodeOf(rank), 1})
		}
	}
	return set.normalize()
}

func (m Members) wire() (parts []*wire.Members) {
	for _, part := range m {
		parts = append(parts, &wire.Members{Job: part.Job.ID, Ranks: rankset.Format(part.Ranks)})
	}
	return parts
}

// signature names a kind of collective among these members.
func (m Members) signature(kind string) uint64 {
	text := []byte(kind)
	for _, part := range m {
		text = fmt.Appendf(text, "\x00%d:%s", part.Job.ID, rankset.Format(part.Ranks))
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

// nodeSet is a rising list of nodes, kept as runs so that it does not grow with a regular job.
type nodeSet []nodeRun

type nodeRun struct{ first, count int }

func (s nodeSet) normalize() nodeSet {
	slices.SortFunc(s, func(a, b nodeRun) int { return cmp.Compare(a.first, b.first) })
	var merged nodeSet
	for _, run := range s {
		if n := len(merged) - 1; n >= 0 && run.first <= merged[n].first+merged[n].count {
			merged[n].count = max(merged[n].count, run.first+run.count-merged[n].first)
		} else {
			merged = append(merged, run)
		}
	}
	return merged
}

// below counts the members that are less than node.
func (s nodeSet) below(node int) (n int) {
	for _, run := range s {
		n += min(max(node-run.first, 0), run.count)
	}
	return n
}

func (s nodeSet) size() (n int) {
	for _, run := range s {
		n += run.count
	}
	return n
}

func (s nodeSet) at(index int) int {
	for len(s) > 1 && index >= s[0].count {
		index -= s[0].count
		s = s[1:]
	}
	return s[0].first + index
}

// Children lists the nodes just below node in the members' tree.
func (m Members) Children(node int) []int { return m.nodes().children(node, wire.Radix) }

func (s nodeSet) children(node, radix int) (children []int) {
	index := s.below(node)
	for i := range s.numChildren(index, radix) {
		children = append(children, s.at(index*radix+1+i))
	}
	return children
}

func (s nodeSet) numChildren(index, radix int) int {
	return min(max(s.size()-(index*radix+1), 0), radix)
}
