package coll

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// A world runs one agreement with a seeded order of events. A rank that dies
// loses any tail of each of its outgoing queues, and each other rank learns of
// the death at a time of its own.
type world struct {
	ranks  []*simulatedRank
	queues map[[2]int][][]byte // by sender and receiver
}

type simulatedRank struct {
	*world
	g       *agreement
	rank    int
	vote    bool
	dead    bool
	noticed map[int]bool
}

func (s *simulatedRank) Rank() int          { return s.rank }
func (s *simulatedRank) Size() int          { return len(s.ranks) }
func (s *simulatedRank) gone(rank int) bool { return s.noticed[rank] }

func (s *simulatedRank) deliver(rank int, b *ballot) {
	link := [2]int{s.rank, rank}
	s.queues[link] = append(s.queues[link], b.encode())
}

func (w *world) step(r *rand.Rand, lethal bool) {
	s, other := w.ranks[r.IntN(len(w.ranks))], r.IntN(len(w.ranks))
	link := [2]int{other, s.rank}
	switch {
	case s.dead:
	case lethal && (s.g.decided != nil && r.IntN(6) == 0 || r.IntN(150) == 0):
		s.dead = true
		for to := range w.ranks {
			queue := w.queues[[2]int{s.rank, to}]
			w.queues[[2]int{s.rank, to}] = queue[:r.IntN(len(queue)+1)]
		}
	case s.g.voters == nil && r.IntN(3) == 0:
		s.g.voters, s.g.ok = s, s.vote
	case w.ranks[other].dead && r.IntN(2) == 0:
		s.noticed[other] = true
	case len(w.queues[link]) > 0:
		s.g.receive(decodeBallot(w.queues[link][0]))
		w.queues[link] = w.queues[link][1:]
	case s.g.voters != nil:
		s.g.Ready(false)
	}
}

func TestSurvivorsGetOneDecision(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		w := &world{queues: map[[2]int][][]byte{}}
		for rank := range 1 + r.IntN(6) {
			w.ranks = append(w.ranks, &simulatedRank{
				world: w, g: newAgreement(agreementID{}), rank: rank, vote: r.IntN(5) > 0, noticed: map[int]bool{},
			})
		}
		undecided := func(s *simulatedRank) bool { return !s.dead && s.g.decided == nil }
		for steps := 0; slices.ContainsFunc(w.ranks, undecided); steps++ {
			if w.step(r, steps < 400); steps > 100000 {
				t.Fatalf("seed %d: a survivor never decides", seed)
			}
		}
		var first *ballot
		everyVote := !slices.ContainsFunc(w.ranks, func(s *simulatedRank) bool { return !s.vote })
		for _, s := range w.ranks {
			if s.dead {
				continue
			}
			d := s.g.decided
			if first == nil {
				first = d
			}
			if d.OK != first.OK || !slices.Equal(d.failed, first.failed) {
				t.Fatalf("seed %d: survivors decided %+v and %+v", seed, first, d)
			}
			if d.OK && !s.vote || !d.OK && everyVote || slices.Contains(d.failed, int32(s.rank)) {
				t.Fatalf("seed %d: rank %d voted %v and lives, but the decision is %+v", seed, s.rank, s.vote, d)
			}
		}
	}
}

func FuzzDecodeBallot(f *testing.F) {
	f.Add((&ballot{ballotHeader{Kind: ballotDecided, Rank: 2}, []int32{1, 5}}).encode())
	f.Fuzz(func(t *testing.T, payload []byte) {
		if b := decodeBallot(payload); b != nil && (len(b.encode()) != len(payload) || len(b.failed) > maxFailedListed) {
			t.Errorf("accepted %x as %+v", payload, b)
		}
	})
}
