// Package engine matches messages and moves them between ranks.
//
// New makes a rank's engine, Start gives it its transports, and NewComm its
// communicators. Sends and receives become Requests, which whoever waits
// completes by polling the transports; a background goroutine polls only while
// nobody else does. Finish tells the peers that this rank is done, and Stop
// releases everything.
//
// One lock guards an Engine with its Comms and Requests, and every method needs
// it held unless it says otherwise. Callbacks run with it held, on any
// goroutine, from Progress, a wait or Unlock. They may post, but must not block.
//
// The engine has no collectives, opens no connection itself, knows no transport by
// name, and trusts its callers to have checked ranks and tags.
package engine

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/sparse"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Wildcards, and the rank that stands for nobody.
const (
	AnySource = math.MinInt32 + iota
	AnyTag
	NoRank
)

// Config describes a rank to its engine.
type Config struct {
	Job        string
	Rank, Size int
	// NodeOf numbers the node of a rank of this job. It must not block.
	NodeOf func(rank int) int
	// Address returns what a peer published for a transport. Its error wraps ErrNoAddress
	// if that transport cannot reach the peer. It is called without the lock.
	Address func(ctx context.Context, id procid.ID, name string) ([]byte, error)
	// HasClosed, if set, asks the launcher whether a process of another job has closed
	// its session. It is called without the lock.
	HasClosed func(ctx context.Context, id procid.ID) bool
	// Linked, if set, hears which transport reaches a peer.
	Linked func(id procid.ID, name string)
	// Unneeded, if set, hears of a process of another job whose address will not be
	// asked for again, unless PeerOf names it first.
	Unneeded func(id procid.ID)
	// Working, if set, reports whether the program has work of its own under way.
	// It is called without the lock.
	Working func() bool
	// MainFunction names what the rank's main goroutine runs.
	MainFunction string
	// Tester is set if the program is not written in Go.
	Tester Tester
	// Front is set if the program calls through C.
	Front Front
	// Fault, if set, hears of a bad address: see GuardFaults. The lock may be held, and it must not return.
	Fault func(address uintptr)
	// RequestFailed, if set, hears of each error of a request that is exposed.
	RequestFailed func(r *Request)
	// ToldOfDeaths says that the launcher reports each death, so that a blocked rank need seldom look.
	ToldOfDeaths bool
	// Synchronous makes every send of the program's wait until it is matched.
	Synchronous bool
	// SharedProcess says that other ranks are goroutines of this process, so a
	// waiter yields to them and not to the kernel.
	SharedProcess bool
}

// Engine is the state of one rank.
type Engine struct {
	mu         sync.Mutex
	contenders atomic.Int32 // goroutines blocked in Lock
	unsettled  bool         // settle has work: a callback is due, or a parked waiter may be ready
	settling   bool
	polling    bool                 // inside a transport's Poll, where Send is not allowed
	holding    bool                 // a transport may have held a frame back since the last poll
	deferring  bool                 // the front may have deferred receives since the last poll
	header     transport.Header     // of the frame being sent, here so that it does not escape
	small      [smallestBuffer]byte // likewise its payload

	transports  []transport.Transport
	sharer      transport.Sharer   // the first of them that is one, or nil
	peers       sparse.Table[peer] // by index, from their first use
	backlog     []*peer            // linked, with something left to send
	unwatched   []*peer            // those that may have no link, and that watch has not yet dialled
	creditLimit int                // eager bytes that may be unconsumed at one peer
	foreign     map[procid.ID]int
	foreigners  int            // indices given out beyond this job's
	ended       []*peer        // of other jobs, finished and gone
	uses        map[int32]int  // of other jobs' processes, by communicators and tombstones
	unused      map[int32]bool // those whose uses have ended, until Config.Unneeded has heard
	dialling    int

	comms      map[uint64]*Comm
	peakComms  int
	tombstones tombstones
	lastComm   *Comm
	requests   requestPool
	frames     framePool
	receiving  requestList // matched receives whose bytes are still to come
	nextPull   *Request    // the first of them that pullStalled has not tried
	copies     []longCopy  // oldest first
	incoming   int         // bytes cleared to send since receiving was last empty
	claimed    indexedList // matched probes that hold an RTS
	arrived    uint64      // gives messages their order
	taken      latest
	remainders map[uint64]*remainder // by the id that their Data names
	cancelled  []requestRef          // those that may be going on after Cancel
	cancelling bool                  // there are some
	reviewed   time.Time
	scratch    []byte // for packing one frame

	completed  []*Request // their callbacks are due
	active     frameQueue // active messages for the handlers
	unhandled  frameQueue
	handlers   [math.MaxUint8 + 1]func(peer int, payload []byte) // by Topic
	due        []func()
	onFailure  []func(peer int)
	onFinished []func(peer int)
	onProof    []func(peer int)
	failures   []int  // peers, in the order that they failed
	progress   uint64 // completions and bytes moved
	finishing  bool
	stopped    bool
	waiting    waitState
	policy     spinPolicy
	pacing     pacing
	polls      pollingState
	background background

	keepsReceives bool // Finish has left some posted

	config   Config
	born     time.Time
	lifetime context.Context
	end      context.CancelFunc
	helpers  sync.WaitGroup
	turns    sync.RWMutex // each contender reads it, so that StepAside can wait for them

	outlasted  outlasted
	unreceived *unreceivedState // nil outside test jobs
}

// New makes an engine that can already serve as a transport's Engine.
func New(config Config) *Engine {
	e := &Engine{
		config:      config,
		creditLimit: creditLimitFor(config.Size),
		taken:       latest{},
		remainders:  map[uint64]*remainder{},
		comms:       map[uint64]*Comm{},
		foreign:     map[procid.ID]int{},
		uses:        map[int32]int{},
		unused:      map[int32]bool{},
		policy:      spinPolicy{inProcess: config.SharedProcess},
		born:        time.Now(),
	}
	e.lifetime, e.end = context.WithCancel(context.Background())
	return e
}

// Start takes over the transports, best first, and begins background progress.
// It is called once, without the lock, before their addresses are published.
// After an error the caller still calls Stop.
func (e *Engine) Start(transports ...transport.Transport) error {
	e.Lock()
	defer e.Unlock()
	e.transports = transports
	for _, t := range transports {
		if s, ok := t.(transport.Sharer); ok && e.sharer == nil {
			e.sharer = s
		}
	}
	if err := e.background.open(transports); err != nil {
		return err
	}
	e.helpers.Go(e.serve)
	return nil
}

// Stop fails what is pending with ErrClosed, and ends the transports and every
// goroutine. It is called without the lock, and does nothing the second time.
func (e *Engine) Stop() error {
	e.Lock()
	if e.stopped {
		e.Unlock()
		return nil
	}
	e.stopped = true
	e.RecallLeases()
	transports := e.transports
	e.transports, e.backlog = nil, nil
	e.endCopies()
	for _, c := range e.comms {
		c.err, c.closed = errSessionClosed, true
	}
	for p := range e.peers.Values() {
		p.setLink(nil)
	}
	for r := range e.requests.pending {
		r.Abandon(errSessionClosed)
	}
	for _, t := range transports {
		if rdma, ok := t.(transport.RDMA); ok {
			rdma.Shutdown()
		}
	}
	var owned []*Request
	for r := e.requests.owned.head; r != nil; r = r.next {
		owned = append(owned, r)
	}
	for _, r := range owned {
		r.Abandon(errSessionClosed)
	}
	e.unsettled = true
	e.background.wake()
	e.Unlock()

	e.end()
	e.helpers.Wait()
	err := e.background.close()
	for _, t := range transports {
		err = errors.Join(err, t.Close())
	}
	return err
}

// Lock takes the engine's lock.
func (e *Engine) Lock() {
	if !e.mu.TryLock() {
		e.contend()
	}
}

// contend lets a spinning waiter see that it should step aside.
func (e *Engine) contend() {
	e.contenders.Add(1)
	e.turns.RLock()
	e.mu.Lock()
	e.turns.RUnlock()
	e.contenders.Add(-1)
}

// Unlock runs the callbacks that are due, and releases the lock.
func (e *Engine) Unlock() {
	if e.unsettled {
		e.settle()
	}
	e.mu.Unlock()
}
