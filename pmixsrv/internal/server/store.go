package server

import (
	"maps"
	"slices"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Committed data stays on its rank's node until someone asks. An answer brings the data of the
// rank's neighbours too, since whoever wants one rank of a node tends to want the others.
const (
	blockRanks     = 128       // neighbours are among this many consecutive ranks of a node
	neighbourBytes = 256 << 10 // and take no more than this
	smallJobBytes  = 32 << 10  // the most that the other nodes' ranks may add to an answer
	everyNode      = -1        // in a Block
	// MaxCommitted is how many bytes one rank may commit in each scope.
	MaxCommitted = 64 << 20

	// A server that leaves gives its data to the head, unless the job is too large for that.
	maxKeptRanks = 1 << 16
)

// store holds the gets that are open. The data itself is with each Rank, or with its job if it was fetched.
type store struct {
	server *Server
	gets   map[*Get]bool
}

// RankData is what a rank has committed for one audience: its own node, or the others.
type RankData struct {
	Rank   int
	Values []pmix.KVal

	run   uint32
	bytes int
}

// HasKey reports whether values has key. The empty key means any.
func HasKey(values []pmix.KVal, key string) bool {
	return key == "" || slices.ContainsFunc(values, func(kv pmix.KVal) bool { return kv.Key == key })
}

// Block names the ranks that one fetch may bring.
type Block struct {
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

// Commit keeps two sets, because a library may give one key different values near and far.
func (r *Rank) Commit(near, far []pmix.KVal) error {
	if r.committed != nil && r.committed.run == r.run {
		near = mergeValues(r.committed.Values, near)
		far = mergeValues(wire.Values.NewDecoder(r.exported.Values).KVals(), far)
	}
	nearBytes, packed := len(wire.Values.NewEncoder().KVals(near).Payload()), wire.Values.NewEncoder().KVals(far).Payload()
	if max(nearBytes, len(packed)) > MaxCommitted {
		return wire.Refuse(pmix.StatusOutOfResource, "a rank may commit at most %d MiB", MaxCommitted>>20)
	}
	r.committed = &RankData{Rank: r.Number, Values: near, run: r.run, bytes: nearBytes}
	r.exported = &wire.RankData{Proc: r.wireID(), Run: r.run, Values: packed}
	r.wakeReaders()
	return nil
}

// whenCommitted calls read once the rank has committed in the given run, or never will.
func (r *Rank) whenCommitted(run uint32, read func()) {
	if r.gone || r.committed != nil && r.committed.run >= run {
		read()
		return
	}
	r.readers = append(r.readers, func() { r.whenCommitted(run, read) })
}

func (r *Rank) wakeReaders() {
	readers := r.readers
	r.readers = nil
	for _, read := range readers {
		read()
	}
}

// blockOf gives a rank's block, and the ranks in it.
func (j *jobState) blockOf(rank int) (Block, []int) {
	onNode := j.NodeMates(rank)
	position, _ := slices.BinarySearch(onNode, rank)
	index := position / blockRanks
	return Block{j.ID, j.Ranks.NodeOf(rank), index}, onNode[index*blockRanks : min((index+1)*blockRanks, len(onNode))]
}

// isSmallAndAtHand reports whether a job fits in one block and all its data is here, as after a fence that collects.
func (j *jobState) isSmallAndAtHand() bool {
	if j.Size > blockRanks || len(j.Local)+len(j.remote) < j.Size {
		return false
	}
	bytes := 0
	for _, data := range j.remote {
		bytes += data.bytes
	}
	return bytes <= smallJobBytes
}

func (st *store) serveFetch(f *wire.Fetch, reply func(*wire.Reply)) {
	s := st.server
	owner := s.localRank(f.Proc)
	if owner == nil {
		reply(wire.Refusal(pmix.StatusNotFound, "that rank is not on "+s.Config.NodeName))
		return
	}
	answer := func() {
		ranks := []int{owner.Number}
		if f.Neighbours {
			_, ranks = owner.job.blockOf(owner.Number)
		}
		r, room := &wire.Reply{}, neighbourBytes
		for _, rank := range ranks {
			data := owner.job.ranks[rank].exported
			if data != nil && (rank == owner.Number || len(data.Values) <= room) {
				r.Data = append(r.Data, data)
				room -= len(data.Values)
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

func (st *store) remember(data []*wire.RankData) {
	s := st.server
	for _, d := range data {
		if j := s.jobs[d.Proc.GetJob()]; j != nil && s.localRank(d.Proc) == nil {
			rank := int(d.Proc.GetRank())
			j.remote[rank] = &RankData{Rank: rank, Values: wire.Values.NewDecoder(d.Values).KVals(), run: d.Run, bytes: len(d.Values)}
		}
	}
}

// fetch asks a rank's server or, if that has left, the head, which keeps its data.
func (st *store) fetch(node int, f *wire.Fetch, done func(*wire.Reply)) {
	s := st.server
	m := &wire.Message{Body: &wire.Message_Fetch{Fetch: f}}
	s.peers.with(node, func(l *link.Link) {
		if l == nil {
			s.head.ask(m, done)
			return
		}
		l.Call(m, func(r *wire.Reply) {
			if l.Lost() {
				s.head.ask(m, done)
			} else {
				done(r)
			}
		})
	})
}

// PutPair adds to PMI's store. Other nodes see the pair after the next Barrier.
func (r *Rank) PutPair(key, value string) {
	r.job.pairs[key] = value
	r.unshared = r.unshared.Add([]byte(key), []byte(value))
}

// Pair reads PMI's store.
func (r *Rank) Pair(key string) (value string, found bool) {
	value, found = r.job.pairs[key]
	return value, found
}

func (j *jobState) addPairs(pairs wire.Pairs) {
	if added := pairs.Len(); added > len(j.pairs) { // growing step by step would allocate twice as much
		larger := make(map[string]string, len(j.pairs)+added)
		maps.Copy(larger, j.pairs)
		j.pairs = larger
	}
	maps.Insert(j.pairs, pairs.All())
}
