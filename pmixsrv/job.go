package pmixsrv

import (
	"cmp"
	"slices"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// job is a server's view of one namespace. Until the server has joined,
// the first job has only its name and size.
type job struct {
	id       uint32
	name     string
	size     int
	ranks    rankset.Map
	appSizes []uint32
	parent   *wire.Proc // nil unless spawned
	local    []int      // the ranks on this node, rising
	procs    map[int]*proc

	remote   map[int]*rankData // what has been fetched since the last fence
	epoch    int               // counts fences, to tell a fetch that crossed one
	fetching map[block][]func()
	pairs    map[string]string // PMI's store, as of the last barrier

	nodePairs   map[string]string // PMI-2 node attributes
	nodeReaders map[string][]func()
}

func newJob(id uint32, name string, size int) *job {
	return &job{
		id: id, name: name, size: size, procs: map[int]*proc{},
		remote: map[int]*rankData{}, fetching: map[block][]func(){}, pairs: map[string]string{},
		nodePairs: map[string]string{}, nodeReaders: map[string][]func(){},
	}
}

func (j *job) define(def *wire.Job, node int) (err error) {
	if j.ranks, err = rankset.ParseMap(def.RankMap); err != nil {
		return err
	}
	j.size, j.appSizes, j.parent, j.local = j.ranks.Size(), def.AppSizes, def.Parent, j.ranks.Ranks(node)
	return nil
}

// app gives the program that a rank runs, with that program's first rank and size.
func (j *job) app(rank int) (number, first, size int) {
	for i, n := range j.appSizes {
		if rank < first+int(n) {
			return i, first, int(n)
		}
		first += int(n)
	}
	return 0, 0, j.size
}

// nodeMates lists the ranks on the same node as rank, itself included.
func (j *job) nodeMates(rank int) []int {
	if j.procs[rank] != nil {
		return j.local
	}
	return j.ranks.Ranks(j.ranks.NodeOf(rank))
}

func (j *job) has(rank pmix.Rank) bool { return uint64(rank) < uint64(j.size) }

func (j *job) proc(rank int) pmix.Proc { return pmix.Proc{Namespace: j.name, Rank: pmix.Rank(rank)} }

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
		index, s = index-s[0].count, s[1:]
	}
	return s[0].first + index
}

// parseRanks reads a set that one of the step's own processes wrote.
func parseRanks(text string) []int {
	ranks, _ := rankset.Parse(text)
	return ranks
}
