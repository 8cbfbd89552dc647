package mpi

import "context"

// The active messages of a muster.
const (
	topicPresent = 230 + iota
	topicDismissed
)

const musterRadix = 8

// A muster is a barrier at Close that the ranks run among themselves, over a tree.
type muster struct {
	missing   int // children that have yet to report
	dismissed bool
}

type allPresent struct{ *muster }

func (m allPresent) Ready(bool) bool { return m.missing == 0 }

func (m *muster) Ready(bool) bool { return m.dismissed }

// muster returns once every rank has called it. It needs the engine's lock.
func (s *Session) muster(ctx context.Context) error {
	rank := s.env.Rank
	firstChild := min(rank*musterRadix+1, s.env.Size)
	children := min(musterRadix, s.env.Size-firstChild)
	m := &muster{missing: children, dismissed: rank == 0}
	s.e.HandleActive(topicPresent, func(int, []byte) { m.missing-- })
	s.e.HandleActive(topicDismissed, func(int, []byte) { m.dismissed = true })
	if err := s.e.Await(ctx, "Close", allPresent{m}); err != nil {
		return err
	}
	if rank > 0 {
		s.e.SendActive((rank-1)/musterRadix, topicPresent, nil)
	}
	if err := s.e.Await(ctx, "Close", m); err != nil {
		return err
	}
	for child := range children {
		s.e.SendActive(firstChild+child, topicDismissed, nil)
	}
	return nil
}
