package engine

// In an intercommunicator, the program's messages go only to the other group, and name its
// ranks from 0. Frames and requests hold ranks of the whole communicator, so a member that
// treats it as one group can exchange messages with one that does not.

// SetRemoteStart makes c an intercommunicator whose other group starts at the given rank.
func (c *Comm) SetRemoteStart(rank int) { c.remoteStart = rank }

// Member returns the rank in c that a caller means by rank on a lane. It needs no lock.
func (c *Comm) Member(lane Lane, rank int) int {
	if c.remoteStart == 0 || rank < 0 || lane != User && lane != Partitioned {
		return rank
	}
	return rank + c.remoteStart
}

// Shown undoes Member. It needs no lock.
func (c *Comm) Shown(lane Lane, member int) int {
	if c.remoteStart == 0 || member < c.remoteStart || lane != User && lane != Partitioned {
		return member
	}
	return member - c.remoteStart
}

// Source returns the sender of r's message, as the caller numbers it.
func (r *Request) Source() int { return r.comm.Shown(r.lane, r.Status.Source) }

// shownStatus is r.Status for the text of an error.
func (r *Request) shownStatus() Status {
	st := r.Status
	st.Source = r.Source()
	return st
}
