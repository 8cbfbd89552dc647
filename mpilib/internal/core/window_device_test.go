//go:build linux && !gompi_portable

package core

import (
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/tcp"
)

// A device is TCP with pretend RDMA. It moves the bytes of a transfer only as that
// completes, which happens late and in any order.
type device struct {
	transport.Transport
	transport.Engine

	transfers []deviceTransfer
	lost      map[int]bool

	paused       atomic.Bool // transfers end only by failing
	busy         atomic.Bool // it refuses to start any
	cannotExpose atomic.Bool // it refuses to register a window
	lateWrites   atomic.Bool // those of lost peers go on

	unfinished atomic.Int64
	exposed    atomic.Int64 // writable regions, which only windows have
	reads      atomic.Int64 // of those, so far
	writes     atomic.Int64
	strays     atomic.Int64 // transfers that found no such memory
}

var _ transport.RDMA = (*device)(nil)

type deviceTransfer struct {
	peer   int
	local  []byte
	remote transport.Remote
	write  bool
	done   transport.Completion
}

type deviceRegion struct {
	owner    *device
	memory   []byte
	writable bool
	start    transport.Remote
}

var (
	devices       sync.Map // of procid.ID to *device
	deviceRegions sync.Map // of key to *deviceRegion
	errNoRegion   = errors.New("no such region")
)

func init() {
	transport.Register(transport.Driver{Name: "device", Reach: transport.OwnJob, Open: openDevice})
}

func openDevice(engine transport.Engine, config transport.Config) (_ transport.Transport, err error) {
	d := &device{Engine: engine, lost: map[int]bool{lostPeer: true}}
	devices.Store(config.Self, d)
	d.Transport, err = tcp.Driver.Open(d, config)
	return d, err
}

func deviceOf(s *Session) *device {
	found, _ := devices.Load(s.self())
	d, _ := found.(*device)
	return d
}

func regionOf(key uint64) *deviceRegion {
	found, _ := deviceRegions.Load(key)
	region, _ := found.(*deviceRegion)
	return region
}

func (*device) Name() string { return "device" }

func (d *device) Attach(_ transport.Transport, id procid.ID, install func(int)) bool {
	return d.Engine.Attach(d, id, install)
}

func (d *device) Register(memory []byte, writable bool) transport.Region {
	if writable && d.cannotExpose.Load() {
		return nil
	}
	if writable {
		d.exposed.Add(1)
	}
	r := &deviceRegion{d, memory, writable, transport.Remote{Address: uint64(rand.Uint32()), Key: rand.Uint64()}}
	deviceRegions.Store(r.start.Key, r)
	return r
}

func (r *deviceRegion) Remote() transport.Remote { return r.start }

func (r *deviceRegion) Close() {
	deviceRegions.Delete(r.start.Key)
	if r.writable {
		r.owner.exposed.Add(-1)
	}
}

// lostPeer is one whose transfers end without moving a byte.
const lostPeer = -1

func (r *deviceRegion) CloseLater(done transport.Completion) {
	r.Close()
	r.owner.transfers = append(r.owner.transfers, deviceTransfer{peer: lostPeer, done: done})
	r.owner.unfinished.Add(1)
}

func (d *device) Read(peer int, dst []byte, from transport.Remote, done transport.Completion) bool {
	return d.start(deviceTransfer{peer, dst, from, false, done}, &d.reads)
}

func (d *device) Write(peer int, src []byte, to transport.Remote, done transport.Completion) bool {
	return d.start(deviceTransfer{peer, src, to, true, done}, &d.writes)
}

func (d *device) start(t deviceTransfer, count *atomic.Int64) bool {
	if d.busy.Load() {
		return false
	}
	if region := regionOf(t.remote.Key); region != nil && region.writable {
		count.Add(1)
	}
	d.transfers = append(d.transfers, t)
	d.unfinished.Add(1)
	return true
}

func (d *device) Poll() bool {
	moved := d.Transport.Poll()
	if len(d.transfers) == 0 || rand.N(4) > 0 {
		return moved
	}
	i := rand.N(len(d.transfers))
	switch t := d.transfers[i]; {
	case d.lost[t.peer]:
		d.end(i, transport.ErrEnded)
	case d.paused.Load():
		return moved
	default:
		d.end(i, d.move(t))
	}
	return true
}

func (d *device) move(t deviceTransfer) error {
	region := regionOf(t.remote.Key)
	if region == nil {
		d.strays.Add(1)
		return errNoRegion
	}
	remote := region.memory[t.remote.Address-region.start.Address:][:len(t.local)]
	if t.write {
		copy(remote, t.local)
	} else {
		copy(t.local, remote)
	}
	return nil
}

func (d *device) end(i int, err error) {
	done := d.transfers[i].done
	d.transfers = slices.Delete(d.transfers, i, i+1)
	d.unfinished.Add(-1)
	done.Transferred(err)
}

func (d *device) Arm() bool {
	return d.Transport.Arm() && len(d.transfers) == 0 && !d.lateWrites.Load()
}

func (d *device) MayWrite(int) bool { return d.lateWrites.Load() }

func (d *device) Disconnect(peer int, _ bool) { d.lost[peer] = true }

func (*device) DeviceDescriptor() int { return -1 }

func (d *device) Shutdown() {
	for len(d.transfers) > 0 {
		d.end(0, transport.ErrEnded)
	}
}
