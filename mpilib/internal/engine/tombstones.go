package engine

import (
	"maps"
	"slices"
)

// forgottenIDs covers the frames that were under way when the last member closed.
const forgottenIDs = 1024

// tombstones tell a frame for a closed communicator, which is dropped, from one
// for a communicator that this rank has yet to make, which is kept.
type tombstones struct {
	closed    map[uint64]tombstone // other members may still use these
	peak      int
	forgotten []forgottenComm // a ring, once it is full
	next      int
}

type tombstone struct {
	foreign []int32 // its members of other jobs
	intact  bool    // it had met no failure when it was closed
}

type forgottenComm struct {
	id     uint64
	intact bool
}

func (t *tombstones) add(id uint64, stone tombstone) {
	if t.closed == nil {
		t.closed = map[uint64]tombstone{}
	}
	t.closed[id] = stone
}

func (t *tombstones) find(id uint64) (closed, intact bool) {
	if stone, found := t.closed[id]; found {
		return true, stone.intact
	}
	i := slices.IndexFunc(t.forgotten, func(c forgottenComm) bool { return c.id == id })
	return i >= 0, i >= 0 && t.forgotten[i].intact
}

// Closed reports whether this rank has closed the communicator with the given id.
func (e *Engine) Closed(id uint64) bool {
	closed, _ := e.tombstones.find(id)
	return closed
}

// Made reports whether this rank has, or has lately had, the communicator with the given id.
func (e *Engine) Made(id uint64) bool {
	c := e.comms[id]
	return c != nil && c.size > 0 || e.Closed(id)
}

// NeverMade drops what has come, and what comes for a while, for a communicator that this rank has failed to make.
func (e *Engine) NeverMade(id uint64) {
	if c := e.comm(id); c != nil {
		c.err = errCommClosed
		c.Free()
		e.Forget(id)
	}
}

// Forget says of a closed communicator that its other members will send no more.
func (e *Engine) Forget(id uint64) {
	t := &e.tombstones
	e.endUse(t.closed[id].foreign)
	entry := forgottenComm{id, t.closed[id].intact}
	t.closed = Delete(t.closed, id, &t.peak)
	if len(t.forgotten) < forgottenIDs {
		t.forgotten = append(t.forgotten, entry)
		return
	}
	t.forgotten[t.next] = entry
	t.next = (t.next + 1) % forgottenIDs
}

// Delete returns a table of communicators without id. A Go map keeps its memory,
// so one that has fallen far below its peak length is made anew.
func Delete[V any](table map[uint64]V, id uint64, peak *int) map[uint64]V {
	const small = 16
	*peak = max(*peak, len(table))
	delete(table, id)
	if *peak <= small || len(table) > *peak/4 {
		return table
	}
	*peak = len(table)
	return maps.Collect(maps.All(table))
}

// CommRecords counts the communicators that are open, expected, or closed and not yet forgotten.
func (e *Engine) CommRecords() int { return len(e.comms) + len(e.tombstones.closed) }
