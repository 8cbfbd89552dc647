package shm

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

// tally is an engine that checks the order of frames, and keeps none.
type tally struct {
	*transporttest.Recorder
	t   *testing.T
	got []uint64 // by peer
}

func (c *tally) Deliver(peer int, h *transport.Header, payload []byte) {
	n := c.got[peer]
	if int(h.Tag) != peer || h.Stamp != n || binary.NativeEndian.Uint64(payload[len(payload)-8:]) != n || c.Losses[peer] != nil {
		c.t.Fatalf("frame %d of rank %d is %+v, or its payload is wrong", n, peer, *h)
	}
	c.got[peer]++
}

// writer is a rank that sends numbered frames to rank 0.
type writer struct {
	*Transport
	*tally
	sent   uint64
	lease  transport.Lease
	buffer [maxFastPayload + 8]byte
	closed bool
}

func (w *writer) link() *link { return w.linkTo(0) }

func (w *writer) frame(length int) (*transport.Header, []byte) {
	binary.NativeEndian.PutUint64(w.buffer[length-8:], w.sent)
	return &transport.Header{Kind: transporttest.Whole, Tag: int32(w.config.Self.Rank), Stamp: w.sent, Length: uint32(length)}, w.buffer[:length]
}

func (w *writer) send(length int) {
	if w.lease.State.CompareAndSwap(transport.LeaseOpen, transport.LeaseClosed) {
		w.Recall(0, &w.lease)
	}
	if h, payload := w.frame(length); w.Send(0, h, payload, false) == transport.Taken {
		w.sent++
	}
}

func (w *writer) lend() {
	if w.lease.State.Load() == transport.LeaseClosed && w.Lend(0, 8, &w.lease) {
		w.lease.State.Store(transport.LeaseOpen)
	}
}

// finishLeasedWrite does what lease.h does once it has taken the lease. It knows only what the lease says.
func (w *writer) finishLeasedWrite(length int) {
	defer w.lease.State.Store(transport.LeaseOpen)
	leased := &w.lease.Fast
	for i := range fastRings {
		r := w.link().box.fastRing(i)
		var view transport.LeasedRing
		r.lend(&view)
		r.position, r.known = leased.Position, leased.Known
		if view.Data == leased.Data && r.hasRoom(length) {
			h, payload := w.frame(length)
			r.put(uint32(w.lease.Sender), w.lease.Header.Sequence, h, payload)
			leased.Position, leased.Known = r.position, r.known
			w.lease.Header.Sequence++
			w.sent++
		}
	}
}

// node is rank 0 and its peers, with mailboxes on the heap, where the race detector sees them.
type node struct {
	t     *testing.T
	ranks []*writer
}

func newNode(t *testing.T, peers int) *node {
	n := &node{t: t}
	for rank := range peers + 1 {
		engine := &tally{transporttest.NewRecorder(0), t, make([]uint64, peers+1)}
		opened, err := open(engine, transport.Config{Self: procid.ID{Rank: rank}, Size: peers + 1, LocalRanks: fewRanks + 1, InProcess: true})
		if err != nil {
			t.Fatal(err)
		}
		w := &writer{Transport: opened.(*Transport), tally: engine}
		n.ranks = append(n.ranks, w)
		t.Cleanup(func() { n.end(w) })
		if rank == 0 {
			continue
		}
		if err := w.Dial(t.Context(), procid.ID{}, n.ranks[0].Address()); err != nil {
			t.Fatal(err)
		}
		w.config.InProcess = false // or it would not lend
	}
	return n
}

func (n *node) end(w *writer) {
	if w.closed {
		return
	}
	w.closed, w.config.InProcess = true, true
	if err := w.Close(); err != nil {
		n.t.Error(err)
	}
}

// talk has the ranks from first to last send frames by turns, while those that are not stopped poll.
// It returns how many times a rank gained or lost a ring.
func (n *node) talk(first, last, rounds, burst int, stopped ...int) (changes int) {
	for range rounds {
		before := n.holders()
		for _, w := range n.ranks[first : last+1] {
			for range burst {
				w.send(8)
				n.ranks[0].Poll()
			}
		}
		for rank, w := range n.ranks {
			if !w.closed && !slices.Contains(stopped, rank) {
				w.Poll()
			}
		}
		after := n.holders()
		for rank := range n.ranks {
			if slices.Contains(before, rank) != slices.Contains(after, rank) {
				changes++
			}
		}
	}
	return changes
}

func (n *node) holders() (ranks []int) {
	for _, s := range n.ranks[0].fast {
		ranks = append(ranks, s.rank)
	}
	slices.Sort(ranks)
	return ranks
}

// check reads what is left, and checks that every frame has come and that no ring has gone missing.
func (n *node) check() {
	n.t.Helper()
	reader := n.ranks[0]
	for reader.Poll() {
		continue
	}
	for rank, w := range n.ranks {
		if reader.got[rank] != w.sent || len(w.Losses) > 0 && rank > 0 || reader.Losses[rank] != nil && !w.closed {
			n.t.Errorf("rank %d sent %d frames, and %d came; lost: %v and %v", rank, w.sent, reader.got[rank], w.Losses, reader.Losses)
		}
	}
	if taken, read := reader.own.ringsTaken.Load(), reader.ringsRead(); taken != read {
		n.t.Errorf("rings %b are taken, and %b are read", taken, read)
	}
	for i := range fastRings {
		if r := reader.own.fastRing(i); reader.ringsRead()&(1<<i) == 0 && r.peek() != nil {
			n.t.Errorf("the free ring %d starts at an old frame", i)
		}
	}
}

func TestFastRingsFollowThePeersThatTalk(t *testing.T) {
	n := newNode(t, 2*fastRings)
	n.talk(1, fastRings, fastRingAfter, 1)
	if got := n.holders(); len(got) != fastRings || got[0] != 1 {
		t.Fatalf("the first peers' rings are with %v", got)
	}
	n.talk(fastRings+1, 2*fastRings, 450, 1)
	if got := n.holders(); len(got) != fastRings || got[0] != fastRings+1 {
		t.Errorf("after 450 frames from each new peer, the rings are with %v", got)
	}
	n.check()
}

func TestBusyPeersKeepTheirRings(t *testing.T) {
	n := newNode(t, 6*fastRings) // so many that one round brings more than idleWants notices
	if changes := n.talk(1, 6*fastRings, 300, 1); changes != fastRings {
		t.Errorf("%d changes, where each ring should be taken once", changes)
	}
	n.check()
}

func TestPeersThatAreBusyByTurnsSettle(t *testing.T) {
	n := newNode(t, 2*fastRings)
	cycle := func() int { return n.talk(1, fastRings, 40, 16) + n.talk(fastRings+1, 2*fastRings, 40, 16) }
	early := cycle() + cycle() + cycle() + cycle()
	if late := cycle() + cycle(); early <= fastRings || late > 0 {
		t.Errorf("%d changes in the first four cycles, and %d in the next two", early, late)
	}
	n.check()
}

func TestAStoppedPeerKeepsOnlyItsOwnRing(t *testing.T) {
	n := newNode(t, 2*fastRings)
	n.talk(1, fastRings, fastRingAfter, 1)
	n.talk(fastRings+1, 2*fastRings, 4000, 1, 1)
	if got := n.holders(); len(got) != fastRings || got[0] != 1 || got[1] <= fastRings {
		t.Errorf("the rings are with %v", got)
	}
	if asked := n.ranks[1].own.inboxPosition.Load() / slotSize; asked == 0 || asked > 2 {
		t.Errorf("it was asked %d times", asked)
	}
	n.ranks[1].send(8) // to the ring that it has been asked for
	n.talk(fastRings+1, 2*fastRings, 3, 1)
	if got := n.holders(); len(got) != fastRings || got[0] <= fastRings {
		t.Errorf("once it runs, the rings are with %v", got)
	}
	n.check()
}

// die ends w part of the way through a write.
func (n *node) die(w *writer, rng *rand.Rand) {
	l, rank := w.link(), uint32(w.config.Self.Rank)
	if w.lease.State.Load() != transport.LeaseClosed {
		w.Recall(0, &w.lease)
	}
	switch {
	case l.fast.data != nil && rng.IntN(2) == 0 && l.fast.hasRoom(maxFastPayload):
		// Its payload looks like the marks that the next writer will store.
		for at := l.fast.position + slotSize; at < l.fast.position+frameSize(maxFastPayload); at += slotSize {
			l.fast.slot(at).mark.Store(markOf(at))
		}
	case !l.lockInbox(rank):
	case l.fast.data == nil:
		l.box.ringsTaken.Store(1<<fastRings - 1)
	default:
		l.inbox.position = l.box.inboxPosition.Load()
		if l.inbox.hasRoom(0) {
			l.inbox.put(rank|isNotice, l.sequence, &transport.Header{Kind: returnsRing}, nil)
		}
	}
	n.end(w)
}

// hurry makes every ring that is idle now look as if it had long been so.
func (n *node) hurry() {
	reader := n.ranks[0]
	reader.wants += idleWants << keptDoublings
	for _, s := range reader.fast {
		s.doublings = 0
	}
}

// Ranks send, poll, lend, stop inside leased writes and die, in a seeded order.
func TestOrderHoldsAcrossEveryChangeOfRing(t *testing.T) {
	const peers = fastRings + 10
	returned, returnedLent := 0, 0
	for seed := range uint64(12) {
		n, rng := newNode(t, peers), rand.New(rand.NewPCG(seed, 0))
		reader := n.ranks[0]
		for step := range 30_000 {
			rank := 1 + (step/1500*5+rng.IntN(8))%peers
			if rng.IntN(10) == 0 {
				rank = 1 + rng.IntN(peers)
			}
			w, length := n.ranks[rank], []int{8, 16, 24, maxFastPayload, maxFastPayload + 8}[rng.IntN(5)]
			writing := w.lease.State.Load() == transport.LeaseWriting
			switch action := rng.IntN(100); {
			case action < 10:
				reader.Poll()
			case action < 15:
				if h, payload := reader.Peek(rank, 1); h != nil {
					reader.Deliver(rank, h, payload)
					reader.Skip(rank, len(payload))
				}
			case action < 16:
				n.hurry()
				reader.FindDead()
			case action < 19:
				w.link().short += wantEvery
			case w.closed:
			case action < 30:
				had := w.link().fast.data != nil
				w.Poll()
				if had && w.link().fast.data == nil {
					returned++
					returnedLent += int(w.lease.State.Load())
				}
			case writing:
				w.finishLeasedWrite(min(length, maxFastPayload))
			case action < 45:
				w.lend()
				w.lease.State.CompareAndSwap(transport.LeaseOpen, transport.LeaseWriting)
			case rng.IntN(3000) == 0:
				n.die(w, rng)
			default:
				w.send(length)
			}
		}
		reader.FindDead()
		n.check()
		for _, w := range n.ranks {
			n.end(w)
		}
	}
	if returned < 100 || returnedLent < 20 {
		t.Errorf("only %d rings were given back, %d of them out of a lease", returned, returnedLent)
	}
}

// The race detector checks that a ring's next writer comes after its last one, and after its reader.
func TestRingsChangeHandsBetweenRunningRanks(t *testing.T) {
	const peers, turns = fastRings + 4, 40
	n := newNode(t, peers)
	reader, held := n.ranks[0], map[int]bool{}
	for turn := 0; turn < turns || len(held) <= fastRings && turn < 100*turns; turn++ {
		var running sync.WaitGroup
		for rank, w := range n.ranks[1:] {
			running.Go(func() {
				for range 2 * wantEvery {
					if (rank+turn/4*4)%peers < 8 {
						w.send(24)
					}
					w.Poll()
				}
			})
		}
		n.hurry()
		for range 200 {
			reader.Poll()
		}
		running.Wait()
		n.check()
		for _, rank := range n.holders() {
			held[rank] = true
		}
	}
	if len(held) <= fastRings {
		t.Errorf("only %d ranks ever had a ring", len(held))
	}
}
