package mpi

import "context"

// The active messages of a roll call.
const (
	topicRollCall = 232 + iota
	topicRollCalled
)

// A rollCall is the barrier at Close once a rank has died, when the launcher's cannot complete.
// Without it, a survivor that left early would look dead to those that still run.
// The lowest rank that can be reached waits for all the others to finish, and then lets them go.
type rollCall struct {
	s      *Session
	caller int
	heard  int // the caller knows that the ranks below this have finished or died
	over   bool
}

// newRollCall's begun hears that another rank has started the roll call. It needs the engine's lock.
func (s *Session) newRollCall(begun func()) *rollCall {
	r := &rollCall{s: s, caller: -1}
	s.e.HandleActive(topicRollCall, func(int, []byte) { begun() })
	s.e.HandleActive(topicRollCalled, func(int, []byte) { r.over = true })
	return r
}

// attend returns once every rank has called Close or died. It needs the engine's lock.
func (r *rollCall) attend(ctx context.Context) error { return r.s.e.Await(ctx, "Close", r) }

// Ready follows the caller, or does its work.
func (r *rollCall) Ready(bool) bool {
	e, me := r.s.e, r.s.env.Rank
	for !r.over && (r.caller < 0 || e.Gone(r.caller)) {
		if r.caller++; r.caller < me {
			e.SendActive(r.caller, topicRollCall, nil)
		} else {
			r.heard = me + 1
			r.tellHigherRanks(topicRollCall) // a rank says that it has finished only over a link
		}
	}
	if r.over || r.caller < me {
		return r.over
	}
	for r.heard < r.s.env.Size && e.PeerErr(r.heard) != nil {
		r.heard++
	}
	if r.over = r.heard == r.s.env.Size; r.over {
		r.tellHigherRanks(topicRollCalled)
	}
	return r.over
}

func (r *rollCall) tellHigherRanks(topic uint8) {
	for rank := r.s.env.Rank + 1; rank < r.s.env.Size; rank++ {
		r.s.e.SendActive(rank, topic, nil)
	}
}
