package engine

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// peer is another process, or this one. This job's ranks are their own indices,
// and processes of other jobs follow in the order that they become known.
type peer struct {
	index  int
	link   transport.Transport // nil until a transport has attached it
	limits transport.Limits
	direct transport.Direct // link, if it has that ability
	self   bool

	queue      frameQueue
	streams    requestList // sends that have had their CTS, which go whenever queue is empty
	backlogged bool
	ahead      uint64 // the receive that its latest RTS matched on arrival, or 0
	cleared    uint64 // the receive of the latest CTS sent to it
	unconsumed int    // cost of the eager messages sent and not yet repaid
	owed       int    // cost of those consumed here and not yet repaid
	repayAt    int
	knowsLimit bool   // it has been told this rank's credit limit
	chunks     uint64 // Data frames to it and from it

	err           error // why it will match nothing more
	gone          bool  // no frame can reach it
	proved        bool  // it is certain to have ended or finished
	seeking       bool  // SeekProof is at work
	dialling      bool
	watched       bool
	saidGoodbye   bool // this rank did, to it
	heardGoodbye  bool // it has confirmed that
	keepsReceives bool // it has finished, but may yet match a message
	id            procid.ID

	puller transport.Puller // link, if it has that ability
	sharer transport.Sharer // likewise
	lessor transport.Lessor // likewise

	lease *transport.Lease // nil unless its link is lent
	lent  int64            // the credit that the lease began with

	rdmaPeer
}

func (p *peer) setLink(t transport.Transport) {
	p.link = t
	p.direct, _ = t.(transport.Direct)
	p.puller, _ = t.(transport.Puller)
	p.sharer, _ = t.(transport.Sharer)
	p.lessor, _ = t.(transport.Lessor)
	p.rdma, _ = t.(transport.RDMA)
}

func (e *Engine) peer(index int) *peer {
	if p := e.peers.Get(index); p != nil {
		return p
	}
	return e.addPeer(index)
}

// known is peer for a caller that makes no record: it returns nil instead.
func (e *Engine) known(index int) *peer { return e.peers.Get(index) }

func (e *Engine) addPeer(index int) *peer {
	id := procid.ID{Job: e.config.Job, Rank: index}
	p := &peer{index: index, id: id, self: index == e.config.Rank, limits: transport.Limits{Eager: transport.MinEager}}
	if p.self {
		p.limits.Eager = transport.MaxWhole
	}
	p.repayAt = leastCredit / repayments
	e.peers.Set(index, p)
	e.unwatched = append(e.unwatched, p)
	if e.forgotten(index) {
		e.markEnded(p)
	}
	return p
}

// Identity returns the process that a peer index stands for.
func (e *Engine) Identity(peer int) procid.ID {
	if peer < e.config.Size {
		return procid.ID{Job: e.config.Job, Rank: peer}
	}
	return e.peer(peer).id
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
		defer e.GuardFaults()()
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
		address, err := e.config.Address(e.lifetime, p.id, t.Name())
		if errors.Is(err, ErrNoAddress) {
			continue
		}
		if err != nil {
			return err
		}
		err = t.Dial(e.lifetime, p.id, address)
		if err == nil {
			return nil
		}
		reasons = append(reasons, fmt.Errorf("%s: %w", t.Name(), err))
	}
	return dialFailure(reasons)
}

// Attach implements transport.Engine. The first link to a peer carries all that
// this rank sends to it, which keeps the frames in order.
func (e *Engine) Attach(t transport.Transport, id procid.ID, install func(peer int)) bool {
	if id.Rank < 0 || id.Job == e.config.Job && (id.Rank >= e.config.Size || id.Rank == e.config.Rank) {
		return false
	}
	defer e.GuardFaults()()
	e.Lock()
	defer e.Unlock()
	if e.stopped {
		return false
	}
	p := e.peer(e.IndexOf(id))
	if p.gone {
		return false // or it would wait for answers to frames that are dropped
	}
	e.interruptSleep()
	e.policy.noteLink()
	install(p.index)
	e.pacing.noteLink(t)
	if p.link != nil {
		return true
	}
	p.setLink(t)
	p.limits = t.Limits()
	if e.config.Linked != nil {
		e.config.Linked(id, t.Name())
	}
	if p.sharer != nil {
		p.sharer.Wake(p.index) // a call of WakePeer may have been waiting for the link
	}
	if e.finishing {
		e.sayGoodbye(p)
	}
	e.schedule(p)
	e.flush()
	return true
}
