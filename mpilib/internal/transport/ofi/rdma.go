//go:build linux && cgo

package ofi

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const (
	// A transfer goes in pieces, so that frames can pass between them.
	maxPiece      = 4 << 20
	piecesPerLink = 16
)

// region is registered memory. It is pinned meanwhile, and never cached: Go may give the pages back afterwards.
type region struct {
	registration *libfabric.Registration
	pinner       runtime.Pinner
	owner        *Transport
}

func (r *region) open(endpoint *libfabric.Endpoint, memory []byte, access libfabric.Access) bool {
	if endpoint == nil || !endpoint.RMA {
		return false
	}
	var err error
	r.registration, err = endpoint.Register(memory, access)
	if err != nil { // as at the limit of locked memory
		return false
	}
	r.pinner.Pin(unsafe.SliceData(memory))
	return true
}

// Remote implements [transport.Region].
func (r *region) Remote() transport.Remote {
	return transport.Remote{Address: r.registration.Address, Key: r.registration.Key}
}

// Close implements [transport.Region].
func (r *region) Close() {
	r.registration.Close()
	r.pinner.Unpin()
	delete(r.owner.offers, r)
	delete(r.owner.windows, r)
}

// Register implements [transport.RDMA].
func (t *Transport) Register(memory []byte, writable bool) transport.Region {
	access, regions := libfabric.RemoteRead, t.offers
	if writable {
		access, regions = libfabric.RemoteRead|libfabric.RemoteWrite, t.windows
	}
	r := &region{owner: t}
	if !r.open(t.endpoint, memory, access) {
		return nil
	}
	regions[r] = struct{}{}
	return r
}

// A transfer is a Read or a Write.
type transfer struct {
	region
	link    *link
	writing bool
	rest    []byte           // what has not been posted
	remote  transport.Remote // of that
	pieces  int              // posted and not completed
	filled  time.Duration    // when its latest piece of data ended
	err     error
	done    transport.Completion // nil once it has been called
}

// transfers is the part of a Transport that they need.
type transfers struct {
	// The regions that peers may only read, and those that they may write too. One that is dropped lasts until the endpoint closes.
	offers, windows map[*region]struct{}

	unfinished  int     // transfers
	backlog     []*link // those with waiting transfers
	abandoned   []*link // those that are lost, while the provider may use memory for them
	sparePieces []*operation
}

// linkTransfers is the same part of a link.
type linkTransfers struct {
	waiting    []*transfer // that have more to post, oldest first
	pieces     int
	backlogged bool
	abandonment
}

// Read implements [transport.RDMA].
func (t *Transport) Read(peer int, dst []byte, from transport.Remote, done transport.Completion) bool {
	return t.begin(peer, &transfer{rest: dst, remote: from, done: done}, libfabric.LocalRead)
}

// Write implements [transport.RDMA].
func (t *Transport) Write(peer int, src []byte, to transport.Remote, done transport.Completion) bool {
	return t.begin(peer, &transfer{writing: true, rest: src, remote: to, done: done}, libfabric.LocalWrite)
}

func (t *Transport) begin(peer int, x *transfer, access libfabric.Access) bool {
	l := t.links.Get(peer)
	if l == nil || !l.usable() || !x.open(t.endpoint, x.rest, access) {
		return false
	}
	x.owner, x.link = t, l
	t.unfinished++
	l.waiting = append(l.waiting, x)
	if !l.backlogged && !t.postWaiting(l) {
		t.postLater(l)
	}
	t.noteActivity()
	return true
}

func (t *Transport) postLater(l *link) {
	if !l.backlogged {
		l.backlogged = true
		t.backlog = append(t.backlog, l)
	}
}

// mayBeTransferring leaves out windows, which are open for long with nobody using them.
func (t *Transport) mayBeTransferring() bool { return len(t.offers) > 0 || t.unfinished > 0 }

func (t *Transport) postBacklog() {
	t.backlog = slices.DeleteFunc(t.backlog, func(l *link) bool {
		l.backlogged = !t.postWaiting(l)
		return !l.backlogged
	})
}

// postWaiting returns false if there is more to post later. A link that fails ends its own transfers.
func (t *Transport) postWaiting(l *link) bool {
	for len(l.waiting) > 0 && l.usable() {
		x := l.waiting[0]
		if l.pieces == piecesPerLink {
			return false
		}
		switch err := t.postPiece(x); {
		case errors.Is(err, libfabric.ErrAgain):
			return false
		case err != nil:
			t.fail(l, x.failure(err))
		case len(x.rest) == 0:
			l.waiting[0] = nil
			l.waiting = l.waiting[1:]
		}
	}
	return true
}

func (t *Transport) postPiece(x *transfer) error {
	if !x.writing && (len(x.rest) == 0 || t.now() >= x.link.recheckAt) {
		return t.postGuardRead(x)
	}
	if len(t.sparePieces) == 0 {
		t.sparePieces = append(t.sparePieces, t.newOperation(transferPiece))
	}
	op := t.sparePieces[len(t.sparePieces)-1]
	n := min(len(x.rest), maxPiece, t.endpoint.MaxMessage)
	post := t.endpoint.Read
	if x.writing {
		post = t.endpoint.Write
	}
	if err := post(x.rest[:n], x.registration, x.link.address, x.remote.Address, x.remote.Key, op.context); err != nil {
		return err
	}
	t.sparePieces = t.sparePieces[:len(t.sparePieces)-1]
	x.rest = x.rest[n:]
	x.remote.Address += uint64(n)
	x.addPiece(op)
	return nil
}

func (x *transfer) addPiece(op *operation) {
	op.transfer = x
	x.pieces++
	x.link.pieces++
}

func (x *transfer) failure(cause error) error {
	if x.writing {
		return fmt.Errorf("libfabric could not write to its memory: %w", cause)
	}
	return fmt.Errorf("libfabric could not read its memory: %w", cause)
}

func (t *Transport) onPiece(op *operation, err error) {
	t.sparePieces = append(t.sparePieces, op)
	op.transfer.filled = t.now()
	t.endPiece(op, err)
}

func (t *Transport) endPiece(op *operation, err error) {
	x, l := op.transfer, op.transfer.link
	op.transfer = nil
	x.pieces--
	l.pieces--
	l.pieceEnded = true
	if err != nil {
		t.fail(l, x.failure(err))
	}
	x.err = l.failure
	switch {
	case x.pieces > 0 || len(x.rest) > 0:
	case x.err != nil || x.writing || x.filled < l.validUntil:
		x.end()
	default: // it needs the guard again
		l.waiting = slices.Insert(l.waiting, 0, x)
		t.postLater(l)
	}
}

// end does nothing the second time.
func (x *transfer) end() {
	done := x.done
	if done == nil {
		return
	}
	x.done = nil
	x.owner.unfinished--
	x.Close()
	done.Transferred(x.err)
}
