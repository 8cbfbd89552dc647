package engine

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// device is a wire with RDMA, whose reads move only when a test says so.
type device struct {
	*wire
	t       *testing.T
	peer    *device
	regions map[uint64][]byte
	keys    uint64
	reads   []*deviceRead
	closing []func() // the calls of CloseLater
	ended   bool     // it has been disconnected
	guarded bool     // the peer's reads fail. Until then the peer knows nothing of that
}

type deviceRead struct {
	dst  []byte
	from transport.Remote
	done transport.Completion
}

type deviceRegion struct {
	d   *device
	key uint64
}

func (r deviceRegion) Remote() transport.Remote { return transport.Remote{Key: r.key} }
func (r deviceRegion) Close()                   { delete(r.d.regions, r.key) }

func (r deviceRegion) CloseLater(done transport.Completion) {
	r.d.closing = append(r.d.closing, func() {
		r.Close()
		done.Transferred(nil)
	})
}

func (d *device) Register(memory []byte, _ bool) transport.Region {
	d.keys++
	d.regions[d.keys] = memory
	return deviceRegion{d, d.keys}
}

func (d *device) Read(_ int, dst []byte, from transport.Remote, done transport.Completion) bool {
	d.reads = append(d.reads, &deviceRead{dst, from, done})
	return true
}

func (d *device) Write(int, []byte, transport.Remote, transport.Completion) bool { return false }
func (d *device) Disconnect(int, bool)                                           { d.ended = true }

func (d *device) DeviceDescriptor() int { return -1 }

func (d *device) MayWrite(int) bool { return false }

func (d *device) Shutdown() {
	d.ended = true
	d.move()
}

// move advances the oldest read, or fails them all once the link has ended.
func (d *device) move() bool {
	if d.ended {
		d.guarded = true
		for _, end := range d.closing {
			end()
		}
		d.closing = nil
	}
	if len(d.reads) == 0 {
		return false
	}
	if d.ended || d.peer.guarded {
		for _, r := range d.reads {
			r.done.Transferred(errors.New("the link has ended"))
		}
		d.reads = nil
		return true
	}
	r := d.reads[0]
	memory, open := d.peer.regions[r.from.Key]
	if !open {
		d.t.Fatal("a region was closed during a read")
	}
	n := copy(r.dst[:min(len(r.dst), shortestRead/3+1)], memory[r.from.Address:])
	r.dst = r.dst[n:]
	r.from.Address += uint64(n)
	if len(r.dst) == 0 {
		d.reads = d.reads[1:]
		r.done.Transferred(nil)
	}
	return true
}

type devicePair struct {
	*pair
	devices [2]*device
}

func newDevicePair(t *testing.T) devicePair {
	p := devicePair{pair: newPair()}
	for rank, c := range p.comms {
		d := &device{wire: p.wires[rank], t: t, regions: map[uint64][]byte{}}
		p.devices[rank] = d
		c.e.transports[0] = d
		c.e.peer(1 - rank).setLink(d)
	}
	p.devices[0].peer, p.devices[1].peer = p.devices[1], p.devices[0]
	return p
}

func (p devicePair) finish() {
	for p.step(1<<30) || p.devices[1].move() {
		continue
	}
}

func TestALongMessageIsReadFromTheSendersMemory(t *testing.T) {
	p, want := newDevicePair(t), randomBytes(shortestRead)
	got := make([]byte, len(want))
	send := p.comms[0].PostSend(User, &datatype.Buffer{Bytes: want}, 1, 0, 0, 0)
	p.finish()
	receive := p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: got}, 0, 0)
	for p.devices[1].move() {
		continue
	}
	if !receive.Done() || receive.Err != nil || !bytes.Equal(got, want) {
		t.Fatalf("with no help from its sender, the receive has %v, or wrong bytes", receive.Err)
	}
	p.finish()
	if !send.Done() || send.Err != nil || len(p.devices[0].regions) > 0 {
		t.Errorf("the send has %v, and %d regions are left", send.Err, len(p.devices[0].regions))
	}
}

func TestAConcludedSendWaitsForAReadAndNotForAReceive(t *testing.T) {
	for _, received := range []bool{true, false} {
		p := newDevicePair(t)
		send := p.comms[0].PostSend(User, &datatype.Buffer{Bytes: make([]byte, shortestRead)}, 1, 0, 0, 0)
		if received {
			p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: make([]byte, shortestRead)}, 0, 0)
		}
		p.drain()
		send.Conclude(context.Canceled)
		for range 3 * reviewsToRevoke {
			p.comms[0].e.review()
			p.drain()
		}
		p.finish()
		revoked := errors.Is(send.Err, mpierr.ErrRevoked) && p.comms[1].Err() != nil
		if !send.Done() || revoked == received || received && send.Err != nil {
			t.Errorf("with received=%v the send is in state %d, with %v", received, send.state, send.Err)
		}
	}
}

// Two long messages are under way when one side gives up. Each program spoils its buffer as soon
// as its request is done, so a request that ends too early shows as wrong bytes or a closed region.
func TestNoRequestEndsWhileADeviceMayUseItsBuffer(t *testing.T) {
	cause := errors.New("given up")
	for name, giveUp := range map[string]func(p devicePair, side int, r *Request){
		"cancel":  func(_ devicePair, _ int, r *Request) { r.Cancel(context.Canceled) },
		"revoke":  func(p devicePair, side int, _ *Request) { p.comms[side].Revoke(cause) },
		"abandon": func(_ devicePair, _ int, r *Request) { r.Abandon(cause) },
		"finish":  func(p devicePair, side int, _ *Request) { p.comms[side].e.Finish() },
		"death":   func(p devicePair, side int, _ *Request) { p.comms[side].e.Fail(1-side, cause) },
		"stop":    func(p devicePair, side int, _ *Request) { _ = p.comms[side].e.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			received := 0
			for seed := range uint64(200) {
				received += giveUpAtRandom(t, seed, giveUp)
			}
			if received == 0 || received == 400 {
				t.Errorf("%d of 400 messages were received, so the seeds cover too little", received)
			}
		})
	}
}

func giveUpAtRandom(t *testing.T, seed uint64, giveUp func(devicePair, int, *Request)) (received int) {
	rng, p := rand.New(rand.NewPCG(seed, 1)), newDevicePair(t)
	want := bytes.Repeat([]byte{1}, shortestRead)
	var requests [2][2]*Request // by side, then tag
	var buffers [2][2][]byte
	var spoiled [2][2]bool
	for tag := range 2 {
		buffers[0][tag], buffers[1][tag] = bytes.Clone(want), make([]byte, len(want))
		requests[0][tag] = p.comms[0].PostSend(User, &datatype.Buffer{Bytes: buffers[0][tag]}, 1, tag, 0, 0)
		requests[1][tag] = p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: buffers[1][tag]}, 0, tag)
	}
	spoil := func() {
		for i := range 4 {
			side, tag := i/2, i%2
			r := requests[side][tag]
			if !r.Done() || spoiled[side][tag] {
				continue
			}
			if side == 1 && r.Err == nil {
				received++
				if !bytes.Equal(buffers[1][tag], want) {
					t.Fatalf("seed %d: a receive succeeded with wrong bytes", seed)
				}
			}
			clear(buffers[side][tag])
			spoiled[side][tag] = true
		}
	}
	moment, side := rng.IntN(20), rng.IntN(2)
	for step := range 200 {
		if step == moment {
			giveUp(p, side, requests[side][0])
			spoil()
		}
		if rank := rng.IntN(3); rank < 2 {
			p.wires[rank].room = []int{50, 4000, 30_000}[rng.IntN(3)]
			p.comms[rank].e.advance()
		} else {
			p.devices[min(rng.IntN(4), 1)].move()
		}
		spoil()
	}
	if !requests[side][0].Done() && !p.comms[side].e.finishing {
		t.Fatalf("seed %d: the request that was given up is in state %d", seed, requests[side][0].state)
	}
	for _, c := range p.comms {
		_ = c.e.Stop()
		spoil()
	}
	for tag := range 2 {
		if !spoiled[0][tag] || !spoiled[1][tag] || bytes.Contains(buffers[1][tag], want[:1]) {
			t.Fatalf("seed %d: a request never ended, or its buffer was written afterwards", seed)
		}
	}
	if len(p.devices[0].regions) > 0 {
		t.Fatalf("seed %d: a region is left", seed)
	}
	return received
}
