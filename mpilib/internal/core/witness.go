package core

import (
	"encoding/binary"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// An agreement needs proof that a rank has ended. gompi's launchers give it to the jobs
// of their own step. Any other rank looks on its own node, and asks witnesses: the ranks
// of the lost one's job, whose node or launcher may know. Both messages hold its rank.

// questionsEach is how often a witness is asked before the next, since the first question only has it look.
const questionsEach = 4

// seekProof makes one attempt. It needs the engine's lock.
func (s *Session) seekProof(peer, attempt int) {
	id := s.e.Identity(peer)
	s.e.SeekProof(peer)
	witnesses := s.witnessesOf(id)
	if len(witnesses) > 0 {
		witness := witnesses[attempt/questionsEach%len(witnesses)]
		s.e.SendActive(witness, engine.TopicEndQuery, binary.LittleEndian.AppendUint32(nil, uint32(id.Rank)))
	}
}

// witnessesOf returns the peers to ask about a process.
func (s *Session) witnessesOf(id procid.ID) []int {
	ranks := s.contacts.ranksOf(id.Job)
	if id.Job == s.env.Job && !s.env.HasHead() {
		for rank := range s.env.Size {
			if rank != s.env.Rank && s.env.NodeOf(rank) == s.env.NodeOf(id.Rank) {
				ranks = append(ranks, rank)
			}
		}
	}
	var peers []int
	for _, rank := range ranks {
		peer := s.e.IndexOf(procid.ID{Job: id.Job, Rank: rank})
		if !s.e.Gone(peer) {
			peers = append(peers, peer)
		}
	}
	return peers
}

func (s *Session) serveAsWitness() {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.HandleActive(engine.TopicEndQuery, s.onEndQuery)
	s.e.HandleActive(engine.TopicEndProof, s.onEndProof)
}

// onEndQuery answers only with proof. Without it the question will come again.
func (s *Session) onEndQuery(asker int, payload []byte) {
	rank, ok := decodeRank(payload)
	switch {
	case !ok || rank >= s.env.Size:
	case s.e.HasEnded(rank):
		s.e.SendActive(asker, engine.TopicEndProof, payload)
	default:
		s.e.SeekProof(rank)
	}
}

func (s *Session) onEndProof(witness int, payload []byte) {
	rank, ok := decodeRank(payload)
	job := s.e.Identity(witness).Job
	if ok && (job != s.env.Job || rank < s.env.Size) {
		s.e.Fail(s.e.IndexOf(procid.ID{Job: job, Rank: rank}), transport.ErrEnded)
	}
}

func decodeRank(payload []byte) (rank int, ok bool) {
	if len(payload) != 4 {
		return 0, false
	}
	rank = int(int32(binary.LittleEndian.Uint32(payload)))
	return rank, rank >= 0
}
