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
// The engine has no collectives, opens no connection itself, and trusts its
// callers to have checked ranks and tags.
package engine

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/shm"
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
	// Address returns what a peer published for a transport, or an error that
	// wraps ErrNoAddress. It is called without the lock.
	Address func(ctx context.Context, id transport.Identity, name string) ([]byte, error)
	// Linked, if set, hears which transport reaches a peer.
	Linked func(id transport.Identity, name string)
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
	unsettled  bool         // a callback is due, or a parked waiter may be ready
	settling   bool
	polling    bool             // inside a transport's Poll, where Send is not allowed
	header     transport.Header // of the frame being sent, here so that it does not escape
	small      [offerSize]byte  // likewise its payload

	transports []transport.Transport
	shared     *shm.Transport // nil unless it is one of them
	peers      []*peer        // by index; nil until first used
	backlog    []*peer        // linked, with something left to send
	window     int            // eager bytes that may be unconsumed at one peer
	foreign    map[transport.Identity]int
	dialling   int

	comms     map[uint64]*Comm
	lastComm  *Comm
	requests  requestPool
	frames    framePool
	receiving requestList // matched receives whose bytes are still to come
	incoming  int         // bytes accepted since receiving was last empty
	scratch   []byte      // for packing one frame

	completed  []*Request // their callbacks are due
	active     frameQueue // active messages for the handlers
	unhandled  frameQueue
	handlers   map[uint8]func(peer int, payload []byte)
	due        []func()
	onFailure  []func(peer int)
	failures   []int  // peers, in the order that they failed
	progress   uint64 // completions and bytes moved
	finishing  bool
	stopped    bool
	waiting    waitState
	background background

	config   Config
	born     time.Time
	lifetime context.Context
	end      context.CancelFunc
	helpers  sync.WaitGroup
}

// New makes an engine that can already serve as a transport's Host.
func New(config Config) *Engine {
	const allPeers, least, most = 64 << 20, 2 * transport.MaxWhole, 4 << 20
	e := &Engine{
		config:   config,
		window:   min(max(allPeers/config.Size, least), most),
		comms:    map[uint64]*Comm{},
		foreign:  map[transport.Identity]int{},
		handlers: map[uint8]func(int, []byte){},
		born:     time.Now(),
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
		if s, ok := t.(*shm.Transport); ok {
			e.shared = s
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
	transports := e.transports
	e.transports, e.backlog = nil, nil
	for _, c := range e.comms {
		c.err, c.closed = errSessionClosed, true
	}
	for _, p := range e.peers {
		if p != nil {
			p.link, p.shared = nil, false
		}
	}
	for r := range e.requests.pending {
		r.Abandon(errSessionClosed)
	}
	var owned []*Request
	for r := e.requests.owned.head; r != nil; r = r.next {
		owned = append(owned, r)
	}
	for _, r := range owned {
		r.Abandon(errSessionClosed)
	}
	e.unsettled = true
	e.background.kick()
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
	e.mu.Lock()
	e.contenders.Add(-1)
}

// Unlock runs the callbacks that are due, and releases the lock.
func (e *Engine) Unlock() {
	if e.unsettled {
		e.settle()
	}
	e.mu.Unlock()
}
