package launch

import (
	"sync"

	"github.com/gompi-hpc/gompi/internal/net/netif"
)

// A quota counts the users of a share of this process's descriptors. It follows changes to their limit.
type quota struct {
	descriptorsEach uint64
	freed           *sync.Cond
	users           uint64
}

// newQuota admits one user for so many descriptors of the limit.
func newQuota(descriptorsEach uint64) *quota {
	return &quota{descriptorsEach: descriptorsEach, freed: sync.NewCond(new(sync.Mutex))}
}

func (q *quota) full() bool { return q.users >= max(netif.OpenFileLimit()/q.descriptorsEach, 1) }

func (q *quota) take() {
	q.freed.L.Lock()
	defer q.freed.L.Unlock()
	for q.full() {
		q.freed.Wait()
	}
	q.users++
}

func (q *quota) tryTake() bool {
	q.freed.L.Lock()
	defer q.freed.L.Unlock()
	if q.full() {
		return false
	}
	q.users++
	return true
}

func (q *quota) give() {
	q.freed.L.Lock()
	defer q.freed.L.Unlock()
	q.users--
	q.freed.Signal()
}
