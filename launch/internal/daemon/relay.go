package daemon

import (
	"github.com/gompi-hpc/gompi/launch/internal/wire"
	"github.com/gompi-hpc/gompi/pmixsrv"
)

// serverStreams are the streams of a job's server, through the controller.
type serverStreams struct {
	head  *wire.Stream
	peers map[int32]*wire.Stream // empty in a job so large that its servers connect directly
}

func newServerStreams(controller *wire.Conn, job uint64, start *wire.Start) serverStreams {
	r := serverStreams{wire.NewStream(controller, job, wire.Head), map[int32]*wire.Stream{}}
	for node := range start.RelayedNodes {
		if node != start.Node {
			r.peers[node] = wire.NewStream(controller, job, node)
		}
	}
	return r
}

func (r serverStreams) peerEnds() map[int]pmixsrv.Relay {
	ends := map[int]pmixsrv.Relay{}
	for node, stream := range r.peers {
		ends[int(node)] = stream
	}
	return ends
}

func (r serverStreams) deliver(m *wire.Relay) {
	if m.Node == wire.Head {
		r.head.Deliver(m.Data)
	} else if stream := r.peers[m.Node]; stream != nil {
		stream.Deliver(m.Data)
	}
}

// cut ends every stream, since the controller no longer carries them.
func (r serverStreams) cut() {
	r.head.Deliver(nil)
	for _, stream := range r.peers {
		stream.Deliver(nil)
	}
}
