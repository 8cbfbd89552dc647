package engine

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// wire joins two engines with no goroutine, so that a test decides when each
// frame moves. It takes as many bytes as room allows.
type wire struct {
	transport.Transport // the methods that only a started engine calls

	host    *Engine
	other   *wire
	room    int
	partial []byte
	inbox   [][]byte
}

func (w *wire) Name() string { return "wire" }
func (w *wire) Limits() transport.Limits {
	return transport.Limits{Eager: transport.MinEager, Chunk: 5000}
}
func (w *wire) Close() error { return nil }

func (w *wire) Send(_ int, h *transport.Header, payload []byte, _ bool) transport.Result {
	rest := append(h.Bytes()[:], payload...)[len(w.partial):]
	n := min(len(rest), w.room)
	w.partial, w.room = append(w.partial, rest[:n]...), w.room-n
	switch n {
	case len(rest):
		w.other.inbox, w.partial = append(w.other.inbox, w.partial), nil
		return transport.Taken
	case 0:
		return transport.Refused
	}
	return transport.Partial
}

func (w *wire) Poll() bool {
	frames := w.inbox
	w.inbox = nil
	for _, f := range frames {
		var h transport.Header
		copy(h.Bytes()[:], f)
		w.host.Deliver(1-w.host.config.Rank, &h, f[transport.HeaderSize:])
	}
	return len(frames) > 0
}

type pair struct {
	comms [2]*Comm
	wires [2]*wire
}

func newPair() *pair { return newPairOfJobs(2, 2) }

// newPairOfJobs gives each side the credit limit of a job of its own size.
func newPairOfJobs(sizes ...int) *pair {
	p := new(pair)
	for rank, size := range sizes {
		e := New(Config{Job: "job", Rank: rank, Size: size})
		w := &wire{host: e}
		e.transports = []transport.Transport{w}
		e.Attach(w, procid.ID{Job: "job", Rank: 1 - rank}, func(int) {})
		p.comms[rank], p.wires[rank] = e.NewComm(WorldID, rank, ListPeers([]int32{0, 1})), w
	}
	p.wires[0].other, p.wires[1].other = p.wires[1], p.wires[0]
	return p
}

func (p *pair) step(room int) (moved bool) {
	for rank, c := range p.comms {
		p.wires[rank].room = room
		moved = c.e.advance() || moved
	}
	return moved
}

func (p *pair) drain() {
	for p.step(1 << 30) {
		continue
	}
}

// The link takes a few bytes at a time, and either side cancels at a random moment
// and scribbles on its buffer. The other side gets the whole message or an error.
func TestCancellationAtEveryStageOfAPartialWrite(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(1500) {
		rng, p := rand.New(rand.NewPCG(seed, 0)), newPair()
		want := bytes.Repeat([]byte{1}, []int{10, 3000, 12_000}[rng.IntN(3)])
		bufs := [2][]byte{bytes.Clone(want), make([]byte, len(want))}
		requests := [2]*Request{
			p.comms[0].PostSend(User, &datatype.Buffer{Bytes: bufs[0]}, 1, 0, 0, 0),
			p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: bufs[1]}, 0, 0),
		}
		for range rng.IntN(8) {
			p.step([]int{7, 50, 4000}[rng.IntN(3)])
		}
		side := rng.IntN(2)
		requests[side].Cancel(context.Canceled)
		for !requests[side].Done() { // the other side has stopped
			p.comms[side].e.review()
		}
		if requests[side].Err != nil || side == 0 {
			clear(bufs[side])
		}
		p.drain()

		switch cancelled, other := requests[side].Err, requests[1-side]; {
		case cancelled == nil:
			outcomes["completed"]++
			if !other.Done() || other.Err != nil || !bytes.Equal(bufs[1], want) {
				t.Fatalf("seed %d: one side succeeded, and the other has %v", seed, other.Err)
			}
		case errors.Is(cancelled, mpierr.ErrRevoked):
			outcomes["revoked"]++
			if side == 1 || !other.Done() || !errors.Is(other.Comm().Err(), mpierr.ErrRevoked) || other.Err == nil && !bytes.Equal(bufs[1], want) {
				t.Fatalf("seed %d: after revocation the other side has %v, or a buffer is wrong", seed, other.Err)
			}
		default:
			outcomes["withdrawn"]++
			if side == 0 {
				p.comms[0].PostSend(User, &datatype.Buffer{Bytes: want}, 1, 0, 0, 0)
			} else {
				p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: bufs[1]}, 0, 0)
			}
			p.drain()
			if !other.Done() || !bytes.Equal(bufs[1], want) {
				t.Fatalf("seed %d: a second attempt did not bring the message", seed)
			}
		}
	}
	if len(outcomes) != 3 {
		t.Errorf("the seeds covered only %v", outcomes)
	}
}

func TestCreditBoundsWhatAReceiverKeeps(t *testing.T) {
	p, buf := newPair(), make([]byte, 4000)
	limit := p.comms[0].e.creditLimit
	for round := range 2 {
		count := 2 * limit / len(buf)
		for range count {
			p.comms[0].PostSend(User, &datatype.Buffer{Bytes: buf}, 1, 0, 0, 0)
		}
		p.drain()
		kept := 0
		for f := p.comms[1].lanes[User].unexpected.head; f != nil; f = f.newer {
			kept += len(f.payload)
		}
		if kept > limit || kept < limit*3/4 {
			t.Fatalf("round %d: the receiver keeps %d bytes, with a limit of %d", round, kept, limit)
		}
		for range count {
			p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: buf}, 0, 0)
		}
		p.drain()
	}
}

// FuzzFrames plays a peer that sends anything, to a rank with transfers in every state.
func FuzzFrames(f *testing.F) {
	for kind := kindEager; kind <= kindInvalidate; kind++ {
		for _, length := range []uint32{0, 8, rtsSize, rtsSize + offerSize} {
			h := transport.Header{Kind: kind, Context: WorldID, Source: 1, Stamp: 4, Length: length}
			f.Add(append(h.Bytes()[:], bytes.Repeat([]byte{1}, int(length))...))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		p := newPair()
		c, memory := p.comms[0], make([]byte, 300)
		c.PostSend(User, &datatype.Buffer{Bytes: make([]byte, 20_000)}, 1, 0, 0, 0)
		p.comms[1].PostSend(User, &datatype.Buffer{Bytes: make([]byte, 100)}, 0, 1, 0, Sync)
		p.drain()
		c.PostRecv(User, &datatype.Buffer{Bytes: memory[:100]}, 1, 1)
		c.PostRecv(User, &datatype.Buffer{Bytes: memory[100:200]}, AnySource, AnyTag)
		for len(data) >= transport.HeaderSize {
			var h transport.Header
			data = data[copy(h.Bytes()[:], data):]
			if h.Check() != nil || int(h.Length) > len(data) {
				break
			}
			c.e.Deliver(1, &h, data[:h.Length])
			data = data[h.Length:]
			c.PostClaim(User, AnySource, 2)
			p.wires[0].room = 1 << 20
			c.e.advance()
		}
		if err := c.e.Stop(); err != nil || binary.NativeEndian.Uint64(memory[200:]) != 0 {
			t.Errorf("wrote past a buffer, or could not stop: %v", err)
		}
		for r := range c.e.requests.pending {
			t.Errorf("a request is left in state %d", r.state)
		}
	})
}
