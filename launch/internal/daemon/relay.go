package daemon

import (
	"sync"

	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// serverStreams are the streams of a job's server, through the controller.
type serverStreams struct {
	controller *wire.Conn
	job        uint64
	head       *wire.Stream

	mu    sync.Mutex
	peers map[int32]*wire.Stream // made on first use by either end, since a spawn may add nodes
	isCut bool
}

func newServerStreams(controller *wire.Conn, job uint64) *serverStreams {
	return &serverStreams{controller: controller, job: job, head: wire.NewStream(controller, job, wire.Head), peers: map[int32]*wire.Stream{}}
}

// peerRelay is nil in a job so large that its servers connect directly.
func (r *serverStreams) peerRelay(start *wire.Start) func(node int) pmixsrv.Relay {
	if start.RelayedNodes == 0 {
		return nil
	}
	return func(node int) pmixsrv.Relay { return r.peer(int32(node)) }
}

func (r *serverStreams) peer(node int32) *wire.Stream {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.peers[node] == nil {
		r.peers[node] = wire.NewStream(r.controller, r.job, node)
	}
	if r.isCut {
		r.peers[node].Deliver(nil)
	}
	return r.peers[node]
}

func (r *serverStreams) deliver(m *wire.Relay) {
	if m.Node == wire.Head {
		r.head.Deliver(m.Data)
	} else {
		r.peer(m.Node).Deliver(m.Data)
	}
}

// cut ends every stream, since the controller no longer carries them.
func (r *serverStreams) cut() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.isCut = true
	r.head.Deliver(nil)
	for _, stream := range r.peers {
		stream.Deliver(nil)
	}
}
