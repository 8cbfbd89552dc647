package engine

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

const severalPieces = 3*copyPiece + 100

// puller reads the buffer and the guard word of one send.
type puller struct {
	t      *testing.T
	send   *Request
	buffer []byte
	start  uint64 // its address
	pieces int
	onPull func()
}

func (p *puller) Pull(_ int, dst []byte, address, _, expected uint64) bool {
	if len(dst) > copyPiece {
		p.t.Errorf("%d bytes were pulled at once", len(dst))
	}
	p.pieces++
	p.onPull()
	copy(dst, p.buffer[address-p.start:])
	return p.send.guard.Load() == expected
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// pullable has rank 0 announce a message that rank 1 can pull.
func (p *pair) pullable(t *testing.T, buffer []byte) *puller {
	source := &puller{t: t, buffer: buffer, onPull: func() {}}
	for rank, c := range p.comms {
		c.e.peers.Get(1 - rank).puller = source
		c.e.peers.Get(1 - rank).limits = transport.Limits{Eager: transport.MinEager, Chunk: 300_000}
	}
	source.send = p.comms[0].PostSend(User, &datatype.Buffer{Bytes: buffer}, 1, 0, 0, 0)
	p.deliver()
	source.start = decodeRTS(p.comms[1].lanes[User].unexpected.head.payload).address
	return source
}

func TestAPullTakesAPieceForEachRoundOfProgress(t *testing.T) {
	for name, begin := range map[string]func(e *Engine, post func() *Request) *Request{
		"its sender has stalled": func(e *Engine, post func() *Request) *Request {
			r := post()
			e.pullStalled()
			return r
		},
		"its sender shares the CPU": func(e *Engine, post func() *Request) *Request {
			e.policy.recentYields = 1<<16 - 1
			return post()
		},
		"it is cancelled": func(e *Engine, post func() *Request) *Request {
			r := post()
			r.Cancel(context.Canceled)
			for range 2 * reviewsToRevoke {
				e.review()
			}
			return r
		},
	} {
		p, want, got := newPair(), randomBytes(severalPieces), make([]byte, severalPieces)
		source, e := p.pullable(t, want), p.comms[1].e
		r := begin(e, func() *Request { return p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: got}, 0, 0) })
		for round := range 4 {
			if source.pieces != round || r.Done() {
				t.Fatalf("%s: %d pieces in %d rounds, and the receive is in state %d", name, source.pieces, round, r.state)
			}
			e.advance()
		}
		if !r.Done() || r.Err != nil || !bytes.Equal(got, want) || len(e.copies) > 0 {
			t.Errorf("%s: got %v, or wrong bytes", name, r.Err)
		}
		p.drain()
		if !source.send.Done() || source.send.Err != nil {
			t.Errorf("%s: the send has %v", name, source.send.Err)
		}
	}
}

func TestProgressEndsALongCopyUnlessAGoroutineWantsTheLock(t *testing.T) {
	p := newPair()
	source, e := p.pullable(t, make([]byte, severalPieces)), p.comms[1].e
	r, _ := p.recv(severalPieces, 0)
	piecesSeen := make(chan int)
	source.onPull = func() {
		if source.pieces != 2 {
			return
		}
		go func() {
			e.Lock()
			pieces := source.pieces
			e.Unlock()
			piecesSeen <- pieces
		}()
		for e.contenders.Load() == 0 {
			runtime.Gosched()
		}
	}
	e.Lock()
	e.Progress()
	e.Unlock()
	if pieces := <-piecesSeen; pieces != 2 {
		t.Errorf("a goroutine that came during piece 2 had the lock after piece %d", pieces)
	}
	if !e.Progress() || !r.Done() {
		t.Error("the next call did not end the copy")
	}
}

// Pieces and Data interleave at random, and the sender scribbles on its buffer as soon as it may.
// Either side may cancel or revoke. A receive that succeeds has the whole message.
func TestAPullInPiecesRacesWithItsSender(t *testing.T) {
	want, outcomes := randomBytes(severalPieces), map[string]int{}
	sent, got := make([]byte, len(want)), make([]byte, len(want))
	for seed := range uint64(40) {
		rng, p := rand.New(rand.NewPCG(seed, 5)), newPair()
		copy(sent, want)
		clear(got)
		source, e := p.pullable(t, sent), p.comms[1].e
		s, r := source.send, p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: got}, 0, 0)
		p.wires[1].room = 1 << 30
		runSender := func() {
			for range rng.IntN(4) {
				p.wires[0].room = []int{1000, 500_000, 1 << 30}[rng.IntN(3)]
				p.comms[0].e.advance()
			}
			if s.Done() {
				clear(sent)
			}
		}
		source.onPull = runSender
		mishap := rng.IntN(8)
		for round := 0; !r.Done() || !s.Done(); round++ {
			e.pullStalled()
			e.advance()
			switch {
			case round != 1:
			case mishap == 0:
				r.Cancel(context.Canceled)
			case mishap == 1:
				p.comms[0].Revoke(context.Canceled)
			case mishap == 2:
				p.comms[1].Revoke(context.Canceled)
				clear(got)
			}
			runSender()
		}
		p.drain()
		switch {
		case errors.Is(r.Err, mpierr.ErrRevoked) && (mishap == 1 || mishap == 2):
			outcomes["revoked"]++
			if mishap == 2 && bytes.Count(got, []byte{0}) != len(got) {
				t.Fatalf("seed %d: the buffer was written after its receive had ended", seed)
			}
		case r.Err != nil || mishap != 2 && !bytes.Equal(got, want):
			t.Fatalf("seed %d: got %v, or wrong bytes", seed, r.Err)
		case r.remote.address == 0 && r.pulled > 0:
			outcomes["the sender let go between two pieces"]++
		case r.pulled == r.want:
			outcomes["pulled"]++
		}
		if len(e.copies) > 0 {
			t.Fatalf("seed %d: a copy is left", seed)
		}
	}
	if len(outcomes) != 3 {
		t.Errorf("the seeds covered only %v", outcomes)
	}
}

func TestACopyFromSelfGoesInPieces(t *testing.T) {
	want := randomBytes(severalPieces)
	for name, c := range map[string]struct {
		mishap              func(s, r *Request)
		sendErr, receiveErr error
	}{
		"nothing":              {func(_, _ *Request) {}, nil, nil},
		"a cancelled send":     {func(s, _ *Request) { s.Cancel(context.Canceled) }, nil, nil},
		"a cancelled receive":  {func(_, r *Request) { r.Cancel(context.Canceled) }, nil, nil},
		"a closed comm":        {func(s, _ *Request) { s.comm.Free() }, nil, nil},
		"an abandoned send":    {func(s, _ *Request) { s.Abandon(context.Canceled) }, context.Canceled, mpierr.ErrRevoked},
		"an abandoned receive": {func(_, r *Request) { r.Abandon(context.Canceled) }, nil, context.Canceled},
		"a revocation":         {func(s, _ *Request) { s.comm.Revoke(context.Canceled) }, mpierr.ErrRevoked, mpierr.ErrRevoked},
	} {
		comm, got := newLone(0), make([]byte, len(want))
		s := comm.PostSend(User, &datatype.Buffer{Bytes: want}, 0, 0, 0, 0)
		r := comm.PostRecv(User, &datatype.Buffer{Bytes: got}, 0, 0)
		comm.e.advance()
		c.mishap(s, r)
		for range 2 * reviewsToRevoke {
			comm.e.review()
		}
		for range 3 {
			if c.receiveErr == nil && r.Done() {
				t.Fatalf("%s: the copy took fewer rounds than it has pieces", name)
			}
			comm.e.advance()
		}
		if !s.Done() || !r.Done() || !errors.Is(s.Err, c.sendErr) || !errors.Is(r.Err, c.receiveErr) || len(comm.e.copies) > 0 {
			t.Errorf("%s: the send has %v, and the receive %v", name, s.Err, r.Err)
		}
		copied := len(want)
		if c.receiveErr != nil {
			copied = copyPiece
		}
		if !bytes.Equal(got[:copied], want[:copied]) || bytes.Count(got[copied:], []byte{0}) != len(got)-copied {
			t.Errorf("%s: the buffer does not hold just the first %d bytes", name, copied)
		}
	}
}
