package control

import (
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// maxRelayedNodes is the most hosts of a job whose servers talk through the controller.
// Not having to connect saves a tenth of a short job on four hosts. With many hosts the
// controller would be a bottleneck.
const maxRelayedNodes = 8

// A relay carries what one job's head and servers say to each other.
type relay struct {
	lock    sync.Locker // the controller's, which guards the relay
	job     uint64
	servers []*relayedServer // by the job's node index
	index   map[*node]int32  // of the latest server on each host

	relaysPeers bool // for good, however many nodes spawns add
}

type relayedServer struct {
	conn   *wire.Conn
	atHead *wire.Stream
	gone   bool
}

func newRelay(lock sync.Locker, job uint64, nodes []*node) *relay {
	r := &relay{lock: lock, job: job, index: map[*node]int32{}, relaysPeers: len(nodes) <= maxRelayedNodes}
	for _, n := range nodes {
		r.add(n)
	}
	return r
}

// add makes the next server on n the job's next node, and returns its index.
func (r *relay) add(n *node) int32 {
	r.index[n] = int32(len(r.servers))
	r.servers = append(r.servers, &relayedServer{conn: n.conn, atHead: wire.NewStream(n.conn, r.job, wire.Head)})
	return r.index[n]
}

// tellOfDropped ends the streams from a server that has just started on n to those that went before it came.
func (r *relay) tellOfDropped(n *node) {
	for index, s := range r.servers {
		if s.gone && r.relaysPeers {
			n.conn.Send(wire.NewRelay(r.job, int32(index), nil))
		}
	}
}

func (r *relay) headEnds() []pmixsrv.Relay {
	ends := make([]pmixsrv.Relay, len(r.servers))
	for i, s := range r.servers {
		ends[i] = s.atHead
	}
	return ends
}

// forward passes on what the server on n has sent.
func (r *relay) forward(n *node, m *wire.Relay) {
	from, inJob := r.index[n]
	switch {
	case !inJob:
	case m.Node == wire.Head && len(m.Data) == 0:
		r.drop(n)
	case m.Node == wire.Head:
		r.servers[from].atHead.Deliver(m.Data)
	case m.Node >= 0 && int(m.Node) < len(r.servers) && !r.servers[m.Node].gone:
		r.servers[m.Node].conn.Send(wire.NewRelay(r.job, from, m.Data))
	}
}

// drop ends every stream of the server on n.
func (r *relay) drop(n *node) {
	index := r.index[n]
	dropped := r.servers[index]
	if dropped.gone {
		return
	}
	dropped.gone = true
	dropped.atHead.Deliver(nil)
	if !r.relaysPeers {
		return
	}
	time.AfterFunc(grace.RelayDrop, func() {
		r.lock.Lock()
		defer r.lock.Unlock()
		for _, s := range r.servers {
			if !s.gone {
				s.conn.Send(wire.NewRelay(r.job, index, nil))
			}
		}
	})
}
