//go:build cgo

package binding

import (
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
)

// An origin is a call and the memory that it was given. A request keeps it, since a bad buffer may first be touched later.
type origin struct {
	site    callSite
	buffers []addressRange
}

type addressRange struct{ start, end Address }

func (o *origin) covers(at Address) bool {
	return slices.ContainsFunc(o.buffers, func(r addressRange) bool { return r.start <= at && at < r.end })
}

func (o *origin) noteBuffer(start, end Address) {
	o.buffers = append(o.buffers, addressRange{start, end})
}

// givenBuffer is at for an argument of the running call.
func (s *shape) givenBuffer(base Address, count int) datatype.Buffer {
	reach := (count - 1) * s.extent()
	running.noteBuffer(base.plus(s.trueLower+min(reach, 0)), base.plus(s.trueUpper+max(reach, 0)))
	return s.at(base, count)
}

// faulted ends the job for a bad address that the call has touched. The engine may be locked, so no handler can go on.
func (c *Call) faulted(at Address) {
	if !c.covers(at) {
		blameRequestAt(at, bool(c.thread.holds_lock))
	}
	c.endJob(fmt.Errorf("the memory at %#x cannot be used; check the call's buffers, counts and datatypes", at))
}

// Fault ends the job for a bad address that one of Go's own threads has touched.
func (program) Fault(at uintptr) {
	blameRequestAt(Address(at), false)
	cause := fmt.Errorf("the memory at %#x cannot be used; check that windows and buffers stay allocated until their transfers end", at)
	session.Fail(session.Describe("", core.NoRank, core.AnyTag, cause))
}

// blameRequestAt ends the job in the name of the call that gave an address to a pending request, if there is one.
func blameRequestAt(at Address, locked bool) {
	// A call that keeps the lock is stuck behind the fault, and changes nothing.
	for tries := 0; !locked && tries < 1000 && !stateLock.TryLock(); tries++ {
		time.Sleep(time.Millisecond)
	}
	for _, r := range slices.Concat(requests.slots, detached) {
		if r != nil && r.state == pending && r.buffer == nil && r.origin.covers(at) {
			starter := Call{function: r.origin.site.function(), origin: r.origin}
			starter.endJob(fmt.Errorf("the memory at %#x cannot be used; check the call's buffers, counts and datatypes, "+
				"and that nothing is freed before its request completes", at))
		}
	}
}
