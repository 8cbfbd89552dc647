package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A survivorBarrier is the barrier at Close once a rank has died, when the launcher's cannot
// complete. Without it, a survivor that left early would look dead to those that still run.
// The lowest rank that can be reached is the root. It waits for all the others to finish,
// and then releases them.
type survivorBarrier struct {
	s        *Session
	root     int
	finished int // the root knows that the ranks below this have finished or died
	released bool
}

// newSurvivorBarrier has begun called when another rank enters the barrier. It needs the engine's lock.
func (s *Session) newSurvivorBarrier(begun func()) *survivorBarrier {
	b := &survivorBarrier{s: s, root: -1}
	s.e.HandleActive(engine.TopicSurvivorQuery, func(int, []byte) { begun() })
	s.e.HandleActive(engine.TopicSurvivorRelease, func(int, []byte) { b.released = true })
	return b
}

// wait returns once every rank has called Close or died. It needs the engine's lock.
func (b *survivorBarrier) wait(ctx context.Context) error { return b.s.e.Await(ctx, "Close", b) }

// Ready follows the root, or does its work.
func (b *survivorBarrier) Ready(bool) bool {
	e, me, size := b.s.e, b.s.env.Rank, b.s.env.Size
	for !b.released && (b.root < 0 || e.Gone(b.root)) {
		b.root++
		if b.root < me {
			e.SendActive(b.root, engine.TopicSurvivorQuery, nil)
		} else {
			b.finished = me + 1
			b.tellHigherRanks(engine.TopicSurvivorQuery) // a rank says that it has finished only over a link
		}
	}
	if b.released || b.root < me {
		return b.released
	}
	for b.finished < size && e.PeerErr(b.finished) != nil {
		b.finished++
	}
	b.released = b.finished == size
	if b.released {
		b.tellHigherRanks(engine.TopicSurvivorRelease)
	}
	return b.released
}

func (b *survivorBarrier) tellHigherRanks(topic engine.Topic) {
	for rank := b.s.env.Rank + 1; rank < b.s.env.Size; rank++ {
		b.s.e.SendActive(rank, topic, nil)
	}
}
