package engine

import (
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/procid"
)

// A process of another job gets an index when it is first named. Its address is needed
// while a communicator uses it, and its record is kept until it has finished and gone.

// PeerOf returns the index of a process, of this job or of another, that the caller is about to use.
func (e *Engine) PeerOf(id procid.ID) int {
	index := e.IndexOf(id)
	delete(e.unused, int32(index))
	return index
}

// IndexOf is PeerOf for a caller that has no lasting use for the process.
func (e *Engine) IndexOf(id procid.ID) int {
	if id.Job == e.config.Job {
		return id.Rank
	}
	index, known := e.foreign[id]
	if !known {
		index = e.config.Size + e.foreigners
		e.foreign[id] = index
		e.peer(index).id = id
		e.foreigners++
	}
	return index
}

// KnowsOtherJobs reports whether a process of another job has ever had an index.
func (e *Engine) KnowsOtherJobs() bool { return e.foreigners > 0 }

// forgotten reports whether an index that has no record once had one.
func (e *Engine) forgotten(index int) bool {
	return index >= e.config.Size && index < e.config.Size+e.foreigners
}

// use counts a use of the processes of other jobs among peers, and returns those.
func (e *Engine) use(peers []int32) (foreign []int32) {
	for _, index := range peers {
		if int(index) >= e.config.Size {
			foreign = append(foreign, index)
			e.uses[index]++
			delete(e.unused, index)
		}
	}
	return foreign
}

// endUse takes what use returned.
func (e *Engine) endUse(foreign []int32) {
	for _, index := range foreign {
		e.uses[index]--
		if e.uses[index] == 0 {
			delete(e.uses, index)
			e.unused[index] = true
		}
	}
}

// reportUnused waits for any dial to end, since that may not have asked for the address yet.
func (e *Engine) reportUnused() {
	for index := range e.unused {
		p := e.known(int(index))
		if p != nil && p.dialling {
			continue
		}
		delete(e.unused, index)
		if p != nil {
			e.reportUnneeded(p)
		}
	}
}

func (e *Engine) reportUnneeded(p *peer) {
	if p.index >= e.config.Size && e.config.Unneeded != nil {
		e.config.Unneeded(p.id)
	}
}

// forgetEnded drops the records of the processes of other jobs that have finished
// and gone, once no communicator holds them. Their indices are never used again.
func (e *Engine) forgetEnded() {
	if len(e.ended) == 0 {
		return
	}
	members := map[int]bool{}
	for _, c := range e.comms {
		for _, index := range c.foreign {
			members[int(index)] = true
		}
	}
	e.ended = shrunk(slices.DeleteFunc(e.ended, func(p *peer) bool {
		if members[p.index] {
			return false
		}
		e.peers.Set(p.index, nil)
		delete(e.foreign, p.id)
		return true
	}))
}

// markEnded stands in for a peer that forgetEnded has dropped, which a group may still name.
func (e *Engine) markEnded(p *peer) {
	p.id = procid.ID{Job: "(ended)"}
	p.err, p.gone = e.peerError(p, Finished, nil), true
	p.proved = true
	e.ended = append(e.ended, p)
}
