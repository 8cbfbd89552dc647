package core

import (
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
)

func linkCount(c *Comm) (links int) {
	c.e.Lock()
	defer c.e.Unlock()
	for peer := range c.Size() {
		if c.e.Linked(peer) {
			links++
		}
	}
	return links
}

// A link is made by the first message, so links show whom a rank has dealt with.
func TestASparseCallDealsOnlyWithPartnersAndTheBarrier(t *testing.T) {
	const ranks, distance = 24, 7
	nodeOf := make([]int, ranks)
	for rank := range nodeOf {
		nodeOf[rank] = rank
	}
	var counted sync.WaitGroup
	counted.Add(ranks)
	runJob(t, nodeOf, func(c *Comm) {
		check(t, c.Collective(t.Context(), callOf[byte](signature.Barrier, nil, nil, 0)))
		forBarrier := linkCount(c)

		var got []byte
		src := []coll.Block{{Rank: (c.Rank() + distance) % ranks, Count: 1, Bytes: []byte{byte(c.Rank())}}}
		_, err := c.AlltoallSparseInto(t.Context(), callOf[byte](signature.AppendAlltoallSparse, nil, nil, 0), src, func(total int) []byte {
			got = make([]byte, total)
			return got
		})
		check(t, err)
		wantValues(t, "the call", got, []byte{byte((c.Rank() + ranks - distance) % ranks)})

		const partners, auditNeighbors = 2, 2
		if added := linkCount(c) - forBarrier; added > partners+auditNeighbors {
			t.Errorf("rank %d made %d links beyond the barrier's %d", c.Rank(), added, forBarrier)
		}
		counted.Done()
		counted.Wait() // closing makes links of its own
	})
}
