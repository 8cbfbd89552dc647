package pmixsrv

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

func (s *Server) dialHead() (net.Conn, error) {
	cfg := netif.Config{Self: s.hello(), Key: joinKey(s.cfg.Token), Settings: s.settings}
	return s.network.dialHead(s.ctx, cfg, s.cfg.HeadAddrs)
}

func (s *Server) linkToHead() (*link, error) {
	if s.cfg.HeadRelay != nil {
		return newRelayedLink(s.cfg.HeadRelay), nil
	}
	conn, err := s.dialHead()
	if err != nil {
		return nil, err
	}
	return newLink(conn), nil
}

// join runs for as long as the link to the head lasts.
func (s *Server) join() {
	head, err := s.linkToHead()
	var first *wire.Message
	if err == nil {
		first, err = readWelcome(s.ctx, head.conn)
	}
	s.mu.Lock()
	if err == nil {
		err = errors.Join(s.ctx.Err(), s.welcome(first.GetWelcome()))
	}
	if err != nil {
		if head != nil {
			_ = head.conn.Close()
		}
		s.headErr = err
		s.log.printf(debug, "cannot join the head, which matters only if a rank calls init: %v", err)
		close(s.joined)
		s.mu.Unlock()
		return
	}
	s.head = head
	for node, relay := range s.cfg.PeerRelays {
		l := newRelayedLink(relay)
		s.addPeer(node, l)
		go s.hearPeer(node, l)
	}
	s.log.printf(debug, "joined the head as node %d of %d after %v", s.cfg.Node, s.nodes, since(s.began))
	s.sendNews()
	close(s.joined)
	s.mu.Unlock()

	err = s.head.serve(&s.mu, s.fromHead)
	defer s.mu.Unlock()
	s.headErr = err
	if s.active {
		s.failWithoutHead()
	}
	s.head.failCalls()
}

func (s *Server) welcome(w *wire.Welcome) error {
	if w == nil {
		return errors.New("the head sent no welcome")
	}
	s.stepKey, s.nodes, s.universe = w.StepKey, int(w.Nodes), w.Universe
	// Most servers of a large job never need another node's name.
	list := w.NodeNames
	names := sync.OnceValue(func() []string {
		names, _ := hostlist.Expand(list)
		return names
	})
	s.nodeName = func(node int) string {
		switch {
		case node == s.cfg.Node:
			return s.cfg.NodeName
		case len(names()) != s.nodes:
			return fmt.Sprintf("node%d", node)
		}
		return names()[node]
	}
	for _, def := range w.Jobs {
		if err := s.addJob(def); err != nil {
			return err
		}
	}
	for rank := range s.jobs[0].procs {
		if !slices.Contains(s.jobs[0].local, rank) {
			return fmt.Errorf("rank %d is on %s, where the job's map does not put it", rank, s.cfg.NodeName)
		}
	}
	return nil
}

func (s *Server) addJob(def *wire.Job) error {
	j := s.jobs[def.Id]
	if j == nil {
		j = newJob(def.Id, def.Name, 0)
	}
	if err := j.define(def, s.cfg.Node); err != nil {
		return err
	}
	s.jobs[def.Id] = j
	for _, rank := range j.local {
		s.procOf(j, rank)
	}
	return nil
}

func (s *Server) fromHead(m *wire.Message, reply func(*wire.Reply)) {
	switch body := m.Body.(type) {
	case *wire.Message_Job:
		if err := s.addJob(body.Job); err != nil {
			reply(refusal(pmix.StatusError, err.Error()))
			return
		}
		reply(&wire.Reply{})
	case *wire.Message_Launch:
		s.launch(body.Launch, reply)
	case *wire.Message_Survey:
		reply(&wire.Reply{Ranks: s.survey()})
	case *wire.Message_Inquest:
		s.inquest()
		reply(&wire.Reply{})
	case *wire.Message_Ending:
		s.learnEnding(body.Ending)
	case *wire.Message_Event:
		s.deliverEvent(body.Event)
	case *wire.Message_Note:
		s.log.verdict(body.Note.Text)
	case *wire.Message_Terminate:
		s.terminate(body.Terminate.Text)
		go func() {
			// The host is about to kill this process too, so the files go now.
			waitFor(s.done, killLimit)
			s.locked(func() {
				s.files.removeAll(s.log)
				s.sweepAfterMPICH()
				reply(&wire.Reply{})
			})
		}()
	default:
		reply(unknownRequest())
	}
}

func (s *Server) tellHead(m *wire.Message) {
	if s.head != nil {
		s.head.send(m)
	}
}

func (s *Server) askHead(m *wire.Message, done func(*wire.Reply)) {
	if s.head == nil {
		done(refusal(pmix.StatusUnreachable, "the server has no head"))
		return
	}
	s.head.call(m, done)
}
