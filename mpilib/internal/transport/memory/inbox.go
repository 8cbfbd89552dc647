package memory

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// What a batch holds. It is allocated whole, so that a test sees no allocation or growth from its messages.
const (
	batchFrames = 512
	batchBytes  = transport.MaxWhole
)

// An entry is a frame from a rank, or the news that the rank has ended.
type entry struct {
	from   int
	ended  bool
	header transport.Header
}

// A batch is entries in the order that they came, with their payloads end to end.
type batch struct {
	entries  []entry
	payloads []byte
}

func newBatch() batch { return batch{make([]entry, 0, batchFrames), make([]byte, 0, batchBytes)} }

func (b *batch) hasRoom(payload []byte) bool {
	return len(b.entries) < batchFrames && len(b.payloads)+len(payload) <= batchBytes
}

// An inbox is where a rank's peers put their frames. A peer is known by its own inbox.
//
// Sleeping is safe because each side stores and then loads: the sleeper sets armed and
// looks at hasNews, while a peer sets hasNews and looks at armed.
type inbox struct {
	hasNews atomic.Bool // an entry has come, or a peer that refused a frame has room
	armed   atomic.Bool
	ready   chan struct{}

	mu      sync.Mutex // nobody holds two of these
	batch   batch
	writers []*inbox // the peers that have a link to this rank
	refused []*inbox // those that wait for room
	closed  bool
}

// addWriter reports whether the inbox is still open.
func (b *inbox) addWriter(writer *inbox) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers = append(b.writers, writer)
	return !b.closed
}

// close returns the writers, which must be told.
func (b *inbox) close() []*inbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.batch = batch{}
	return b.writers
}

// put reports whether it took the frame. If it had no room, the writer gets news once it has.
func (b *inbox) put(from int, h *transport.Header, payload []byte, writer *inbox) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return false
	}
	if !b.batch.hasRoom(payload) {
		if !slices.Contains(b.refused, writer) {
			b.refused = append(b.refused, writer)
		}
		return false
	}
	b.batch.entries = append(b.batch.entries, entry{from: from, header: *h})
	b.batch.payloads = append(b.batch.payloads, payload...)
	b.announce()
	return true
}

func (b *inbox) putEnd(from int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batch.entries = append(b.batch.entries, entry{from: from, ended: true})
	b.announce()
}

// take returns all that has come, and uses the memory of spent for what comes next.
func (b *inbox) take(spent batch) batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.hasNews.Store(false)
	taken := b.batch
	b.batch = batch{spent.entries[:0], spent.payloads[:0]}
	for _, writer := range b.refused {
		writer.announce()
	}
	b.refused = b.refused[:0]
	return taken
}

func (b *inbox) announce() {
	b.hasNews.Store(true)
	b.wake()
}

func (b *inbox) wake() {
	if !b.armed.Load() {
		return
	}
	select {
	case b.ready <- struct{}{}:
	default:
	}
}

// arm reports whether the rank may sleep.
func (b *inbox) arm() bool {
	select {
	case <-b.ready: // it came after the sleep that it was meant to end
	default:
	}
	b.armed.Store(true)
	return !b.hasNews.Load()
}
