// Package procid names a process in the same way for the launcher's services, the
// transports and the hello of a connection. It looks nothing up.
package procid

import "cmp"

// ID names one process of one job.
type ID struct {
	Job  string
	Rank int // for a server, the index of its node
}

// Compare orders processes by job, and then by rank.
func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Job, other.Job), cmp.Compare(id.Rank, other.Rank))
}
