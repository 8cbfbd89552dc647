package engine

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/internal/shm"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// peer is another process, or this one. This job's ranks are their own indices,
// and processes of other jobs follow in the order that they become known.
type peer struct {
	index  int
	link   transport.Transport // nil until a transport has attached it
	limits transport.Limits
	shared bool // the link is shared memory, which takes a frame whole or not at all
	self   bool

	queue      frameQueue
	streams    requestList // accepted sends, which go whenever queue is empty
	backlogged bool
	ahead      uint64 // the receive that its latest offer matched on arrival, or 0
	unconsumed int    // cost of the eager messages sent and not yet repaid
	owed       int    // cost of those consumed here and not yet repaid

	err          error // why it will match nothing more
	gone         bool  // no frame can reach it
	dialling     bool
	watched      bool
	saidGoodbye  bool // this rank did, to it
	heardGoodbye bool // it has confirmed that
	id           transport.Identity
}

func (e *Engine) peer(index int) *peer {
	if index >= len(e.peers) || e.peers[index] == nil {
		e.addPeer(index)
	}
	return e.peers[index]
}

func (e *Engine) addPeer(index int) {
	id := transport.Identity{Job: e.config.Job, Rank: index}
	if index >= len(e.peers) {
		e.peers = slices.Grow(e.peers, index+1-len(e.peers))[:index+1]
	}
	p := &peer{index: index, id: id, self: index == e.config.Rank, limits: transport.Limits{Eager: transport.MinEager}}
	if p.self {
		p.limits.Eager = transport.MaxWhole
	}
	e.peers[index] = p
}

// PeerOf returns the index of a process, of this job or of another.
func (e *Engine) PeerOf(id transport.Identity) int {
	if id.Job == e.config.Job {
		return id.Rank
	}
	index, known := e.foreign[id]
	if !known {
		index = e.config.Size + len(e.foreign)
		e.foreign[id] = index
		e.peer(index).id = id
	}
	return index
}

// Identity returns the process that a peer index stands for.
func (e *Engine) Identity(peer int) transport.Identity {
	if peer < e.config.Size {
		return transport.Identity{Job: e.config.Job, Rank: peer}
	}
	return e.peers[peer].id
}

// Local reports whether a peer is a rank of this job on this node. It needs no lock.
func (e *Engine) Local(peer int) bool { return e.NodeOf(peer) == e.NodeOf(e.config.Rank) }

// NodeOf numbers the node of a peer. Each process of another job gets a negative
// number of its own. It needs no lock.
func (e *Engine) NodeOf(peer int) int {
	if peer >= e.config.Size {
		return -peer
	}
	return e.config.NodeOf(peer)
}

// Linked reports whether a peer has a link, or this rank has begun to make one.
func (e *Engine) Linked(peer int) bool {
	p := e.peer(peer)
	return p.link != nil || p.dialling
}

// dial starts to link to p, unless that is under way.
func (e *Engine) dial(p *peer) {
	if p.dialling || p.link != nil || p.gone || p.self || e.stopped {
		return
	}
	p.dialling = true
	e.dialling++
	transports := e.transports
	e.helpers.Go(func() {
		err := e.tryTransports(p, transports)
		e.Lock()
		defer e.Unlock()
		p.dialling = false
		e.dialling--
		if err == nil || p.link != nil || e.stopped {
			return
		}
		// A link wanted only for news of the peer can be done without: the peer
		// may yet manage to dial this rank. A refusal means that it has ended, though
		// perhaps in good order, so that counts only if something has waited for it.
		if p.needsLink() || p.watched && errors.Is(err, syscall.ECONNREFUSED) {
			e.lose(p, Unreachable, err)
		}
	})
}

func (p *peer) needsLink() bool {
	for f := p.queue.head; f != nil; f = f.next {
		if f.header.Kind != withdrawn {
			return true
		}
	}
	return false
}

func (e *Engine) tryTransports(p *peer, transports []transport.Transport) error {
	var reasons []error
	for _, t := range transports {
		if _, nodeOnly := t.(*shm.Transport); nodeOnly && !e.Local(p.index) {
			continue
		}
		address, err := e.config.Address(e.lifetime, p.id, t.Name())
		if errors.Is(err, ErrNoAddress) {
			continue
		}
		if err != nil {
			return err
		}
		if err = t.Dial(e.lifetime, p.id, address); err == nil {
			return nil
		}
		reasons = append(reasons, fmt.Errorf("%s: %w", t.Name(), err))
	}
	return dialFailure(reasons)
}

// Attach implements transport.Host. The first link to a peer carries all that
// this rank sends to it, which keeps the frames in order.
func (e *Engine) Attach(t transport.Transport, id transport.Identity, install func(peer int)) bool {
	if id.Rank < 0 || id.Job == e.config.Job && (id.Rank >= e.config.Size || id.Rank == e.config.Rank) {
		return false
	}
	e.Lock()
	defer e.Unlock()
	if e.stopped {
		return false
	}
	p := e.peer(e.PeerOf(id))
	e.rouse()
	e.waiting.settled = 0 // more links tend to follow, and they need the scheduler
	install(p.index)
	if p.link != nil {
		return true
	}
	_, shared := t.(*shm.Transport)
	p.link, p.limits, p.shared = t, t.Limits(), shared
	if e.config.Linked != nil {
		e.config.Linked(id, t.Name())
	}
	if shared {
		e.shared.Nudge(p.index) // a Nudge may have been waiting for the link
	}
	if e.finishing {
		e.sayGoodbye(p)
	}
	e.schedule(p)
	e.flush()
	return true
}
