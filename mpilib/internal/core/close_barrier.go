package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

const closeBarrierRadix = 8

// when is a function as a condition for the engine to wait for.
type when func() bool

func (f when) Ready(bool) bool { return f() }

// closeBarrier returns once every rank has called it. The ranks run it among
// themselves, over a tree. It needs the engine's lock.
func (s *Session) closeBarrier(ctx context.Context) error {
	rank := s.env.Rank
	firstChild := min(rank*closeBarrierRadix+1, s.env.Size)
	children := min(closeBarrierRadix, s.env.Size-firstChild)
	arrived, released := 0, rank == 0
	s.e.HandleActive(engine.TopicCloseArrive, func(int, []byte) { arrived++ })
	s.e.HandleActive(engine.TopicCloseRelease, func(int, []byte) { released = true })
	if err := s.e.Await(ctx, "Close", when(func() bool { return arrived == children })); err != nil {
		return err
	}
	if rank > 0 {
		s.e.SendActive((rank-1)/closeBarrierRadix, engine.TopicCloseArrive, nil)
	}
	if err := s.e.Await(ctx, "Close", when(func() bool { return released })); err != nil {
		return err
	}
	for child := range children {
		s.e.SendActive(firstChild+child, engine.TopicCloseRelease, nil)
	}
	return nil
}
