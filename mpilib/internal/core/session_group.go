package core

import (
	"cmp"
	"context"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
)

// CreateFromGroup returns a communicator of the processes in g, which may belong to several jobs and
// must include this one. Only they call it, with the same name, and it waits for no other's call.
// Calls with different names may come in any order.
func (s *Session) CreateFromGroup(ctx context.Context, g Group, name string) (*Comm, error) {
	return s.world.createAmong(ctx, signature.Create.String(), g, signature.Mix(s.hashMembers(g), hashText(name)), name)
}

// hashMembers gives the same number in every process, which indices of peers in other jobs do not.
func (s *Session) hashMembers(g Group) uint64 {
	s.e.Lock()
	defer s.e.Unlock()
	var hash uint64
	for rank := range g.Size() {
		id := s.e.Identity(int(g.peer(rank)))
		hash = signature.Mix(signature.Mix(hash, hashText(id.Job)), uint64(id.Rank))
	}
	return hash
}

// Sorted returns g's processes in an order that is the same in all of them.
func (s *Session) Sorted(g Group) Group {
	s.e.Lock()
	defer s.e.Unlock()
	return g.with(slices.SortedFunc(g.peers.All(), func(a, b int32) int {
		x, y := s.e.Identity(int(a)), s.e.Identity(int(b))
		return cmp.Or(cmp.Compare(x.Job, y.Job), cmp.Compare(x.Rank, y.Rank))
	}))
}
