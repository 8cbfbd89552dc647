package pmixsrv

import (
	"slices"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Committed data stays on its rank's node until someone asks. An answer brings the data of the
// rank's neighbours too, since whoever wants one rank of a node tends to want the others.
const (
	blockRanks     = 128       // neighbours are among this many consecutive ranks of a node
	neighbourBytes = 256 << 10 // and take no more than this
	maxCommitted   = 64 << 20  // bytes that one rank may commit in each scope

	// A server that leaves gives its data to the head, unless the job is too large for that.
	maxInheritedRanks = 1 << 16
)

// stored is the format of PMIx values between servers.
var stored = pmix.Format{Dialect: pmix.V41}

// rankData is what a rank has committed for one audience: its own node, or the others.
type rankData struct {
	rank   int
	run    uint32
	values []pmix.KVal
	bytes  int
}

// hasKey takes the empty key to mean any.
func hasKey(values []pmix.KVal, key string) bool {
	return key == "" || slices.ContainsFunc(values, func(kv pmix.KVal) bool { return kv.Key == key })
}

// block names the ranks that one fetch may bring.
type block struct {
	job         uint32
	node, index int
}

func mergeValues(old, added []pmix.KVal) []pmix.KVal {
	merged := slices.Clone(old)
	index := make(map[string]int, len(old)+len(added))
	for i, kv := range old {
		index[kv.Key] = i
	}
	for _, kv := range added {
		if i, found := index[kv.Key]; found {
			merged[i] = kv
		} else {
			index[kv.Key] = len(merged)
			merged = append(merged, kv)
		}
	}
	return merged
}

// commit keeps two sets, because a library may give one key different values near and far.
func (p *proc) commit(near, far []pmix.KVal) error {
	if p.committed != nil && p.committed.run == p.run {
		near = mergeValues(p.committed.values, near)
		far = mergeValues(stored.NewDecoder(p.exported.Values).KVals(), far)
	}
	nearBytes, packed := len(stored.NewEncoder().KVals(near).Payload()), stored.NewEncoder().KVals(far).Payload()
	if max(nearBytes, len(packed)) > maxCommitted {
		return refuse(pmix.StatusOutOfResource, "a rank may commit at most %d MiB", maxCommitted>>20)
	}
	p.committed = &rankData{rank: p.rank, run: p.run, values: near, bytes: nearBytes}
	p.exported = &wire.RankData{Proc: p.id(), Run: p.run, Values: packed}
	p.wakeReaders()
	return nil
}

// whenCommitted calls read once the rank has committed in the given run, or never will.
func (p *proc) whenCommitted(run uint32, read func()) {
	if p.gone || p.committed != nil && p.committed.run >= run {
		read()
		return
	}
	p.readers = append(p.readers, func() { p.whenCommitted(run, read) })
}

func (p *proc) wakeReaders() {
	readers := p.readers
	p.readers = nil
	for _, read := range readers {
		read()
	}
}

// blockOf gives a rank's block, and the ranks in it.
func (j *job) blockOf(rank int) (block, []int) {
	onNode := j.nodeMates(rank)
	position, _ := slices.BinarySearch(onNode, rank)
	index := position / blockRanks
	return block{j.id, j.ranks.NodeOf(rank), index}, onNode[index*blockRanks : min((index+1)*blockRanks, len(onNode))]
}

func (s *Server) serveFetch(f *wire.Fetch, reply func(*wire.Reply)) {
	owner := s.localProc(f.Proc)
	if owner == nil {
		reply(refusal(pmix.StatusNotFound, "that rank is not on "+s.cfg.NodeName))
		return
	}
	answer := func() {
		ranks := []int{owner.rank}
		if f.Neighbours {
			_, ranks = owner.job.blockOf(owner.rank)
		}
		r, room := &wire.Reply{}, neighbourBytes
		for _, rank := range ranks {
			data := owner.job.procs[rank].exported
			if data != nil && (rank == owner.rank || len(data.Values) <= room) {
				r.Data, room = append(r.Data, data), room-len(data.Values)
			}
		}
		reply(r)
	}
	if f.Wait {
		owner.whenCommitted(f.Run, answer)
	} else {
		answer()
	}
}

func (s *Server) remember(data []*wire.RankData) {
	for _, d := range data {
		if j := s.jobs[d.Proc.GetJob()]; j != nil && s.localProc(d.Proc) == nil {
			rank := int(d.Proc.GetRank())
			j.remote[rank] = &rankData{rank, d.Run, stored.NewDecoder(d.Values).KVals(), len(d.Values)}
		}
	}
}

// fetch asks a rank's server or, if that has left, the head, which inherits its data.
func (s *Server) fetch(node int, f *wire.Fetch, done func(*wire.Reply)) {
	m := &wire.Message{Body: &wire.Message_Fetch{Fetch: f}}
	s.withPeer(node, func(l *link) {
		if l == nil {
			s.askHead(m, done)
			return
		}
		l.call(m, func(r *wire.Reply) {
			if l.lost {
				s.askHead(m, done)
			} else {
				done(r)
			}
		})
	})
}
