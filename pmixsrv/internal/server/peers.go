package server

import (
	"maps"
	"net"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// peers are the other nodes' servers. A link to one is made when first needed.
type peers struct {
	server   *Server
	byNode   map[int]*peer
	open     map[*link.Link]bool // two servers that dial each other at once have two
	listener link.Acceptor
	relayed  int // nodes, from the first, whose relays have been opened
}

type peer struct {
	link    *link.Link
	gone    bool
	waiting []func(*link.Link)
}

// listen lets the other servers in, unless there are none or the host relays to them.
// If it fails, so does the job.
func (ps *peers) listen() (endpoint string, ok bool) {
	s := ps.server
	if s.step.Nodes == 1 || s.Config.PeerRelay != nil {
		return "", true
	}
	fail := func(err error) { s.SetupFailed(cannotListenText(s.Config.NodeName, err)) }
	listener, endpoint, err := s.network.Listen(ps.config())
	if err != nil {
		fail(err)
		return "", false
	}
	ps.listener = listener
	go link.AcceptAll(listener, ps.serveConn, func(err error) { s.mu.Do(func() { fail(err) }) })
	return endpoint, true
}

// serveRelays opens those to the nodes that have none yet.
func (ps *peers) serveRelays() {
	s := ps.server
	for ; s.Config.PeerRelay != nil && ps.relayed < s.step.Nodes; ps.relayed++ {
		if ps.relayed != s.Config.Node {
			l := link.NewRelayed(s.Config.PeerRelay(ps.relayed))
			ps.add(ps.relayed, l)
			go ps.serveLink(ps.relayed, l)
		}
	}
}

// stop ends the listening, and lists the links that are still to be closed.
func (ps *peers) stop() []*link.Link {
	if ps.listener != nil {
		_ = ps.listener.Close()
	}
	return slices.Collect(maps.Keys(ps.open))
}

// with calls use with a link to a node, or with nil if that node has left.
func (ps *peers) with(node int, use func(*link.Link)) {
	p := ps.byNode[node]
	switch {
	case p == nil:
		p = &peer{waiting: []func(*link.Link){use}}
		ps.byNode[node] = p
		ps.server.directory.locate(node, func(r *wire.Reply) {
			switch {
			case p.link != nil: // it dialed us meanwhile
			case r.Status != 0:
				p.resolve(nil)
			default:
				go ps.dial(node, r.Text)
			}
		})
	case p.link != nil || p.gone:
		use(p.link)
	default:
		p.waiting = append(p.waiting, use)
	}
}

func (p *peer) resolve(l *link.Link) {
	waiting := p.waiting
	*p = peer{link: l, gone: l == nil}
	for _, use := range waiting {
		use(l)
	}
}

func (ps *peers) config() netif.Config {
	s := ps.server
	return netif.Config{
		Self: s.hello(), Key: hello.DeriveKey(s.step.Key, "servers"), Settings: s.settings,
		Refused: func(from net.Addr, err error) {
			s.Log.Printf(steplog.Debug2, "dropped a connection from %v: %v", from, err)
		},
	}
}

func (ps *peers) dial(node int, endpoint string) {
	s := ps.server
	want := procid.ID{Job: s.Config.JobName, Rank: node}
	conn, err := s.network.Dial(s.ctx, ps.config(), endpoint, want)
	if err == nil {
		ps.serveConn(conn, hello.Hello{Role: hello.Server, ID: want})
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := ps.byNode[node]; p.link == nil {
		ps.reportUnreachable(node, err)
		p.resolve(nil)
	}
}

func (ps *peers) serveConn(conn net.Conn, who hello.Hello) {
	s := ps.server
	l, node := link.New(conn), who.Rank
	s.mu.Lock()
	if s.closed || who.Role != hello.Server {
		s.mu.Unlock()
		_ = conn.Close()
		return
	}
	ps.add(node, l)
	s.mu.Unlock()
	ps.serveLink(node, l)
}

func (ps *peers) add(node int, l *link.Link) {
	ps.open[l] = true
	if ps.byNode[node] == nil {
		ps.byNode[node] = &peer{}
	}
	if p := ps.byNode[node]; p.link == nil {
		p.resolve(l)
	}
}

// serveLink runs for as long as a link to another server lasts.
func (ps *peers) serveLink(node int, l *link.Link) {
	s := ps.server
	handle := func(m *wire.Message, reply func(*wire.Reply)) {
		switch body := m.Body.(type) {
		case *wire.Message_Fetch:
			s.store.serveFetch(body.Fetch, reply)
		case *wire.Message_Locate:
			s.directory.locateByTree(int(body.Locate.Node), reply)
		case *wire.Message_Survey:
			s.survey(body.Survey, reply)
		case *wire.Message_Arrive:
			s.fences.ChildArrived(node, body.Arrive)
		case *wire.Message_Release:
			s.fences.Release(body.Release)
		default:
			reply(wire.UnknownRequest())
		}
	}
	l.Serve(&s.mu, handle, func(err error) { ps.onLost(node, l, err) })
}

func (ps *peers) onLost(node int, l *link.Link, err error) {
	delete(ps.open, l)
	if p := ps.byNode[node]; p.link == l {
		p.resolve(nil)
	}
	if !l.Relayed() {
		ps.reportUnreachable(node, err)
	}
}

// reportUnreachable leaves the verdict to the head, which knows whether the node has just left.
func (ps *peers) reportUnreachable(node int, err error) {
	s := ps.server
	if !s.closed {
		body := &wire.Unreachable{Node: uint32(node), Cause: link.LossText(err, s.settings.PeerTimeout)}
		s.head.tell(&wire.Message{Body: &wire.Message_Unreachable{Unreachable: body}})
	}
}
