//go:build linux && cgo

// Package ofi moves frames between the ranks of a job over libfabric.
//
// A rank has one reliable endpoint. Frames are copied through buffers that are registered
// once (send.go, receive.go), and the engine's reads and writes go straight between the
// programs' memories (rdma.go, guard.go).
//
// A fabric neither proves who sent a message nor tells of a peer's end. So each link
// also has a TCP connection (control.go), over which the peers prove the step's key, and
// learn each other's address and the token that every frame must carry.
//
// The package does not reconnect, reach other jobs, or use more than one device.
package ofi

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/libfabric"
	"github.com/gompi-hpc/gompi/mpilib/internal/sparse"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/tcp"
)

const name = "ofi"

// Driver opens this transport. Of the optional abilities it has [transport.RDMA], [transport.Prober] and [transport.Pacer].
var Driver = transport.Driver{Name: name, Reach: transport.OwnJob, Required: true, With: tcp.Driver.Name, Open: open}

func init() { transport.Register(Driver) }

var (
	_ transport.RDMA   = (*Transport)(nil)
	_ transport.Prober = (*Transport)(nil)
	_ transport.Pacer  = (*Transport)(nil)
)

// Transport implements [transport.Transport].
type Transport struct {
	engine  transport.Engine
	config  transport.Config
	control transport.Transport // TCP
	token   uint64              // that frames for this rank carry
	born    time.Time

	// The rest is guarded by the engine's lock.
	endpoint   *libfabric.Endpoint // nil once it is closed
	stopping   bool                // the engine hears no more frames or losses
	links      sparse.Table[link]  // by peer, until they are lost
	linked     int                 // how many those are
	unwelcomed int                 // and how many of them have not had the peer's address
	answers    []*link             // those that owe their peer a report
	failed     []*link             // those that Poll is to report as lost
	reviewed   time.Duration

	operations []*operation // by the ID of their context, less one
	blocks     [][]byte     // of the buffers and the guards
	sending
	receiving
	transfers
	guarding
	polling
}

func open(engine transport.Engine, config transport.Config) (transport.Transport, error) {
	t := &Transport{engine: engine, config: config, born: time.Now()}
	t.epoll, t.timer = -1, -1
	t.offers, t.windows = map[*region]struct{}{}, map[*region]struct{}{}
	var token [8]byte
	_, _ = rand.Read(token[:]) // it cannot fail
	t.token = binary.NativeEndian.Uint64(token[:])
	if err := t.start(); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	if config.Debug != nil {
		config.Debug("uses %v", t.endpoint.Choice)
	}
	return t, nil
}

func (t *Transport) start() (err error) {
	oneNode := t.config.Loopback || t.config.LocalRanks == t.config.Size
	wanted := libfabric.Wanted{Interfaces: t.config.Settings.Interfaces, Loopback: oneNode, Ranks: t.config.Size, Secret: t.config.Secret}
	t.endpoint, err = libfabric.Open(wanted)
	if err != nil {
		return err
	}
	if err := t.makeBuffers(); err != nil {
		return fmt.Errorf("cannot register buffers with libfabric's provider %s: %w; see ulimit -l", t.endpoint.Choice.Provider.Name, err)
	}
	t.control, err = tcp.Driver.Open((*controlEngine)(t), t.config)
	if err != nil {
		return err
	}
	return t.openDescriptor()
}

func (t *Transport) now() time.Duration { return time.Since(t.born) }

// Name implements [transport.Transport].
func (t *Transport) Name() string { return name }

// Address implements [transport.Transport]. The address on the fabric follows over TCP.
func (t *Transport) Address() []byte { return t.control.Address() }

// Limits implements [transport.Transport].
func (t *Transport) Limits() transport.Limits {
	return transport.Limits{Eager: maxPayload, Chunk: maxPayload}
}

// Dial implements [transport.Transport].
func (t *Transport) Dial(ctx context.Context, to procid.ID, address []byte) error {
	return t.control.Dial(ctx, to, address)
}

// Close implements [transport.Transport].
func (t *Transport) Close() error {
	t.Shutdown()
	var err error
	if t.control != nil {
		err = t.control.Close()
	}
	return errors.Join(err, t.closeDescriptor(), t.freeBuffers())
}
