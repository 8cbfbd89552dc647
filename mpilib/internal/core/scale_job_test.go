//go:build linux && !gompi_portable

package core

import (
	"context"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// A simulated job has five real ranks: the four of its first node, which use shared memory, and
// its last, which they reach over TCP. A mirror stands in for the others.

const (
	simulatedPerNode = 4
	realRanks        = simulatedPerNode + 1
)

func blockLayout(nodes int) rankset.Block {
	return rankset.Block{Nodes: nodes, PerNode: simulatedPerNode, Rounds: 1}
}

func cyclicLayout(nodes int) rankset.Block {
	return rankset.Block{Nodes: nodes, PerNode: 1, Rounds: simulatedPerNode}
}

// openSimulated returns the worlds of the real ranks. The number of nodes must be a power of two.
func openSimulated(tb testing.TB, b rankset.Block) (worlds []*Comm) {
	tb.Helper()
	layout, err := rankset.FromBlocks(b)
	if err != nil {
		tb.Fatal(err)
	}
	ranks := append(layout.Ranks(0), layout.Size()-1)
	job := NewInProcessJob(append(make([]int, simulatedPerNode), 1))
	job.settings.Transports = []string{"shm", "mirror", "tcp"}
	for i, rank := range ranks {
		h := job.Handle(i)
		h.Rank, h.Size, h.Nodes = rank, layout.Size(), layout.Nodes()
		h.Layout, h.LocalRanks = layout, layout.Ranks(layout.NodeOf(rank))
		h.Manager = simulatedManager{h.Manager, ranks, i == simulatedPerNode}
	}
	for i := range ranks {
		s, err := Open(tb.Context(), Config{Policy: returnErrors{}, InProcess: job, Rank: i})
		if err != nil {
			tb.Fatal(err)
		}
		worlds = append(worlds, s.World())
	}
	return worlds
}

// A simulatedManager has the addresses of the real ranks, and gives each other rank one in the mirror.
type simulatedManager struct {
	ess.Manager
	ranks  []int
	isLast bool
}

func (m simulatedManager) Get(ctx context.Context, p procid.ID, key string) ([]byte, error) {
	if m.isLast { // it only accepts: if both ends dialled, some runs would have a second connection
		<-ctx.Done()
		return nil, ctx.Err()
	}
	i := slices.Index(m.ranks, p.Rank)
	switch mirrored := key == addressKey+"mirror"; {
	case i >= 0 && !mirrored:
		return m.Manager.Get(ctx, procid.ID{Job: p.Job, Rank: i}, key)
	case i < 0 && mirrored:
		return []byte{0}, nil
	}
	return nil, ess.MissingKey(p, key)
}

// A mirror plays nodes that do just what the first does. A message of a reduction or a barrier
// comes back from the rank that it went to.
type mirror struct {
	engine  transport.Engine
	ready   int // an eventfd
	headers []transport.Header
	data    [][]byte
}

func init() {
	transport.Register(transport.Driver{Name: "mirror", Reach: transport.OwnJob, Open: openMirror})
}

func openMirror(e transport.Engine, _ transport.Config) (transport.Transport, error) {
	ready, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	return &mirror{engine: e, ready: ready}, err
}

func (*mirror) Name() string      { return "mirror" }
func (*mirror) Address() []byte   { return []byte{0} }
func (*mirror) Disarm()           {}
func (m *mirror) Arm() bool       { return len(m.headers) == 0 }
func (m *mirror) Descriptor() int { return m.ready }
func (m *mirror) Close() error    { return unix.Close(m.ready) }

func (*mirror) Limits() transport.Limits {
	return transport.Limits{Eager: transport.MinEager, Chunk: transport.MinEager}
}

func (m *mirror) Dial(_ context.Context, to procid.ID, _ []byte) error {
	m.engine.Attach(m, to, func(int) {})
	return nil
}

func (m *mirror) Send(peer int, h *transport.Header, payload []byte, _ bool) transport.Result {
	if engine.Lane(h.Lane) != engine.Collective {
		return transport.Taken
	}
	back := *h
	back.Source = int32(peer)
	m.headers, m.data = append(m.headers, back), append(m.data, slices.Clone(payload))
	_, _ = unix.Write(m.ready, bufferOf([]int64{1}).Bytes) // the counter cannot fill
	return transport.Taken
}

func (m *mirror) Poll() bool {
	if len(m.headers) == 0 {
		return false
	}
	_, _ = unix.Read(m.ready, make([]byte, 8)) // Send has written
	headers, data := m.headers, m.data
	m.headers, m.data = nil, nil
	for i := range headers {
		m.engine.Deliver(int(headers[i].Source), &headers[i], data[i])
	}
	return true
}
