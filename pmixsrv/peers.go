package pmixsrv

import (
	"net"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// peer is another node's server. A link to it is made when first needed.
type peer struct {
	link    *link
	gone    bool
	waiting []func(*link)
}

// withPeer calls use with a link to a node, or with nil if that node has left.
func (s *Server) withPeer(node int, use func(*link)) {
	p := s.peers[node]
	switch {
	case p == nil:
		p = &peer{waiting: []func(*link){use}}
		s.peers[node] = p
		s.askHead(&wire.Message{Body: &wire.Message_Locate{Locate: &wire.Locate{Node: uint32(node)}}}, func(r *wire.Reply) {
			switch {
			case p.link != nil: // it dialed us meanwhile
			case r.Status != 0:
				p.settle(nil)
			default:
				go s.dialPeer(node, r.Text)
			}
		})
	case p.link != nil || p.gone:
		use(p.link)
	default:
		p.waiting = append(p.waiting, use)
	}
}

func (p *peer) settle(l *link) {
	waiting := p.waiting
	p.link, p.gone, p.waiting = l, l == nil, nil
	for _, use := range waiting {
		use(l)
	}
}

func (s *Server) peerConfig() netif.Config {
	return netif.Config{
		Self: s.hello(), Key: hello.DeriveKey(s.stepKey, "servers"), Settings: s.settings,
		Refused: func(from net.Addr, err error) {
			s.log.printf(debug2, "dropped a connection from %v: %v", from, err)
		},
	}
}

func (s *Server) dialPeer(node int, endpoint string) {
	want := hello.Identity{Role: hello.Server, Job: s.cfg.JobName, Index: node}
	conn, err := s.network.dial(s.ctx, s.peerConfig(), endpoint, want)
	if err == nil {
		s.servePeer(conn, hello.Hello{Identity: want})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.peers[node]; p.link == nil {
		s.reportUnreachable(node, err)
		p.settle(nil)
	}
}

func (s *Server) servePeer(conn net.Conn, who hello.Hello) {
	l, node := newLink(conn), who.Index
	s.mu.Lock()
	if s.closed || who.Role != hello.Server {
		s.mu.Unlock()
		_ = conn.Close()
		return
	}
	s.addPeer(node, l)
	s.mu.Unlock()
	s.hearPeer(node, l)
}

func (s *Server) addPeer(node int, l *link) {
	s.outboxes[&l.outbox] = true
	if s.peers[node] == nil {
		s.peers[node] = &peer{}
	}
	if p := s.peers[node]; p.link == nil {
		p.settle(l)
	}
}

// hearPeer runs for as long as a link to another server lasts.
func (s *Server) hearPeer(node int, l *link) {
	err := l.serve(&s.mu, func(m *wire.Message, reply func(*wire.Reply)) {
		switch body := m.Body.(type) {
		case *wire.Message_Fetch:
			s.serveFetch(body.Fetch, reply)
		case *wire.Message_Arrive:
			s.childArrived(l, body.Arrive)
		case *wire.Message_Release:
			s.release(body.Release)
		default:
			reply(unknownRequest())
		}
	})
	defer s.mu.Unlock()
	delete(s.outboxes, &l.outbox)
	if p := s.peers[node]; p.link == l {
		p.settle(nil)
	}
	if !l.relayed {
		s.reportUnreachable(node, err)
	}
	l.failCalls()
}

// reportUnreachable leaves the verdict to the head, which knows whether the node has just left.
func (s *Server) reportUnreachable(node int, err error) {
	if !s.closed {
		body := &wire.Unreachable{Node: uint32(node), Cause: lossText(err, s.settings.PeerTimeout)}
		s.tellHead(&wire.Message{Body: &wire.Message_Unreachable{Unreachable: body}})
	}
}
