package server

import (
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A directory finds the other servers' endpoints. The head knows them all, but at the time limit Slurm
// may kill it while the ranks still save their work. So each server is also told those of its
// neighbours in the tree over all nodes, and without a head a request travels along that tree.
type directory struct {
	server     *Server
	neighbours map[int]string // endpoints, by node
}

// locate answers with a node's endpoint, or with a refusal if that node has left.
func (d *directory) locate(node int, done func(*wire.Reply)) {
	d.server.head.ask(locateRequest(node), func(r *wire.Reply) {
		if pmix.Status(r.Status) == pmix.StatusUnreachable {
			d.locateByTree(node, done)
		} else {
			done(r)
		}
	})
}

func (d *directory) locateByTree(node int, done func(*wire.Reply)) {
	s := d.server
	next := wire.NextHop(s.Config.Node, node)
	endpoint, known := d.neighbours[next]
	notFound := wire.Refusal(pmix.StatusNotFound, "the head is lost, and no server leads to that node")
	switch {
	case !known:
		done(notFound)
	case next == node:
		done(&wire.Reply{Text: endpoint})
	default:
		s.peers.with(next, func(l *link.Link) {
			if l == nil {
				done(notFound)
			} else {
				l.Call(locateRequest(node), done)
			}
		})
	}
}

func locateRequest(node int) *wire.Message {
	return &wire.Message{Body: &wire.Message_Locate{Locate: &wire.Locate{Node: uint32(node)}}}
}
