package pmixsrv

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// members is the set of ranks in a collective, in one form however each of them listed it.
type members []jobRanks // by rising job

type jobRanks struct {
	job   *job
	ranks []int // rising; nil for all
}

func wholeJob(j *job) members { return members{{job: j}} }

// resolve reads a client's list, in which a group's name stands for its ranks.
func (s *Server) resolve(procs []pmix.Proc) (members, error) {
	listed := map[uint32][]int{}
	whole := map[uint32]bool{}
	for _, p := range s.expandGroups(procs) {
		j, err := s.jobNamed(p.Namespace)
		switch {
		case err != nil:
			return nil, err
		case p.Rank == pmix.RankWildcard:
			whole[j.id] = true
		case !j.has(p.Rank):
			return nil, refuse(pmix.StatusBadParameter, "job %s has no rank %d", j.name, p.Rank)
		}
		listed[j.id] = append(listed[j.id], int(p.Rank))
	}
	var m members
	for _, id := range slices.Sorted(maps.Keys(listed)) {
		slices.Sort(listed[id])
		part := jobRanks{s.jobs[id], slices.Compact(listed[id])}
		if whole[id] || len(part.ranks) == part.job.size {
			part.ranks = nil
		}
		m = append(m, part)
	}
	return m, nil
}

func (s *Server) expandGroups(procs []pmix.Proc) (expanded []pmix.Proc) {
	for _, p := range procs {
		switch group, isGroup := s.groups[p.Namespace]; {
		case isGroup && p.Rank == pmix.RankWildcard:
			expanded = append(expanded, group...)
		case isGroup && uint64(p.Rank) < uint64(len(group)):
			expanded = append(expanded, group[p.Rank])
		default:
			expanded = append(expanded, p)
		}
	}
	return expanded
}

func (r jobRanks) has(rank int) bool {
	_, found := slices.BinarySearch(r.ranks, rank)
	return found || r.ranks == nil
}

func (m members) has(job uint32, rank int) bool {
	return slices.ContainsFunc(m, func(r jobRanks) bool { return r.job.id == job && r.has(rank) })
}

func (m members) size() (n int) {
	for _, part := range m {
		if n += len(part.ranks); part.ranks == nil {
			n += part.job.size
		}
	}
	return n
}

func (m members) localSize() (n int) {
	for _, part := range m {
		for _, rank := range part.job.local {
			if part.has(rank) {
				n++
			}
		}
	}
	return n
}

func (m members) nodes() nodeSet {
	var set nodeSet
	for _, part := range m {
		if part.ranks == nil {
			for _, b := range part.job.ranks.Blocks() {
				set = append(set, nodeRun{b.FirstNode, b.Nodes})
			}
		}
		for _, rank := range part.ranks {
			set = append(set, nodeRun{part.job.ranks.NodeOf(rank), 1})
		}
	}
	return set.normalize()
}

func (m members) wire() (parts []*wire.Members) {
	for _, part := range m {
		parts = append(parts, &wire.Members{Job: part.job.id, Ranks: rankset.Format(part.ranks)})
	}
	return parts
}

// signature names a kind of collective among these members.
func (m members) signature(kind string) uint64 {
	text := []byte(kind)
	for _, part := range m {
		text = fmt.Appendf(text, "\x00%d:%s", part.job.id, rankset.Format(part.ranks))
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}
