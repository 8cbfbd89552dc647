package pmixsrv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const (
	// Connections of the step's own user that have not shaken hands get no deadline, because
	// their rank may be suspended. Past this many beyond the node's ranks, the oldest is dropped.
	spareHandshakes = 32
	acceptPause     = 50 * time.Millisecond
	acceptPatience  = 40 // pauses without a descriptor, before the job is ended
	// reconnectLimit is how long a rank's next program waits for the last one's connection to end.
	reconnectLimit = time.Second
)

// handshakes are the connections that have not yet said who they are, oldest first.
type handshakes []net.Conn

func (h *handshakes) add(conn net.Conn, room int) {
	if len(*h) >= room {
		_ = (*h)[0].Close()
		*h = (*h)[1:]
	}
	*h = append(*h, conn)
}

func (h *handshakes) remove(conn net.Conn) {
	*h = slices.DeleteFunc(*h, func(c net.Conn) bool { return c == conn })
}

func (h *handshakes) dropAll() {
	for _, conn := range *h {
		_ = conn.Close()
	}
	*h = nil
}

// An ownerCheck asks the kernel which user holds the other end of a connection.
type ownerCheck func(*socket.Conn) (uid uint32, err error)

func tcpOwner(conn *socket.Conn) (uint32, error) {
	return socketOwner(conn.PeerAddress(), conn.OwnAddress())
}

func localOwner(conn *socket.Conn) (uint32, error) {
	peer, err := conn.Peer()
	return peer.Uid, err
}

func (s *Server) listenForClients(door *socket.Listener, owner ownerCheck) {
	s.doors = append(s.doors, door)
	go s.acceptClients(door, owner)
}

func (s *Server) acceptClients(door *socket.Listener, owner ownerCheck) {
	for failures := 0; ; {
		conn, err := door.Next()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			err = s.admit(conn, owner)
		}
		if err == nil {
			failures = 0
			continue
		}
		// A rank that was dropped for want of a descriptor will not try again.
		if failures++; conn != nil || failures == acceptPatience {
			s.locked(func() {
				s.raise(&wire.Fault{Text: printable(cannotAcceptText(s.cfg.NodeName, netif.ExplainLimit(err))), ExitCode: 1})
			})
		}
		time.Sleep(acceptPause)
	}
}

// admit drops another user's connection before reading a byte of it.
// It returns an error only if the server itself is at fault.
func (s *Server) admit(conn *socket.Conn, owner ownerCheck) error {
	uid, err := owner(conn)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
	case errors.Is(err, errNotConnected):
		s.log.printf(debug2, "dropped a connection whose owner cannot be found: %v", err)
	case err != nil:
		_ = conn.Close()
		return fmt.Errorf("the kernel will not say who owns a connection: %w", err)
	case uid != uint32(os.Geteuid()):
		s.log.printf(trouble, "refused a PMIx connection from user %d, who does not own the step", uid)
	default:
		s.handshakes.add(conn, s.remaining+spareHandshakes)
		go s.serveClient(conn)
		return nil
	}
	_ = conn.Close()
	return nil
}

func (s *Server) serveClient(conn *socket.Conn) {
	defer conn.Close()
	h, err := pmix.ReadHandshake(conn)
	if err == nil {
		<-s.joined
	}
	c := &client{outbox: outbox{conn: conn}, server: s, handshake: h, ended: make(chan struct{})}
	s.mu.Lock()
	s.handshakes.remove(conn)
	if err != nil || s.closed {
		s.log.printf(debug2, "dropped a connection that sent no valid PMIx handshake: %v", err)
		s.mu.Unlock()
		return
	}
	s.outboxes[&c.outbox] = true
	c.refusal = c.identify()
	s.mu.Unlock()

	// libpmix hangs on a refusal in the handshake, so the first request gets it.
	c.write(pmix.AppendAccept(nil, 0))
	if c.refusal == nil && !h.IsGo() {
		c.topology = s.topology()
	}
	err = c.serve(conn)
	c.flush(time.Now().Add(leaveLimit))
	s.locked(func() {
		delete(s.outboxes, &c.outbox)
		c.hangUp(err)
	})
}

// identify binds the client to its rank. It may let go of the mutex for a while.
func (c *client) identify() (err error) {
	s, h := c.server, c.handshake
	defer func() {
		if err != nil && !s.ending {
			s.log.printf(trouble, "refused a PMIx client: %v", err)
		}
	}()
	j, err := s.jobNamed(h.Proc.Namespace)
	if err != nil {
		return err
	}
	p := j.procs[int(h.Proc.Rank)]
	if p == nil {
		return refuse(pmix.StatusNotFound, "rank %d of %s is not on %s", h.Proc.Rank, j.name, s.cfg.NodeName)
	}
	if last := p.client; last != nil && p.phase == wire.RankState_RUNNING {
		s.mu.Unlock()
		waitFor(last.ended, reconnectLimit)
		s.mu.Lock()
	}
	if err := p.begin(c.library()); err != nil {
		return err
	}
	c.proc, p.client, p.isGo = p, c, h.IsGo()
	return nil
}
