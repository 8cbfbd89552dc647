package pmixfront

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/sockowner"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const (
	// SpareHandshakes is how many connections beyond the node's ranks may await their handshake
	// before the oldest is dropped. They get no deadline, because their rank may be suspended.
	SpareHandshakes = 32
	acceptPause     = 50 * time.Millisecond
	maxAcceptPauses = 40 // pauses without a descriptor, before the job is ended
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

// An ownerCheck asks the kernel who holds the other end of a connection.
type ownerCheck func(*socket.Conn) (sockowner.Owner, error)

func (f *Frontend) serve(l *socket.Listener, owner ownerCheck) {
	f.listeners = append(f.listeners, l)
	go f.acceptClients(l, owner)
}

func (f *Frontend) acceptClients(l *socket.Listener, owner ownerCheck) {
	for failures := 0; ; {
		conn, err := l.Next()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			err = f.admit(conn, owner)
		}
		if err == nil {
			failures = 0
			continue
		}
		// A rank that was dropped for want of a descriptor will not try again.
		failures++
		if conn != nil || failures == maxAcceptPauses {
			text := fmt.Sprintf("gompid on %s cannot accept its ranks: %v", f.server.Config.NodeName, netif.ExplainLimit(err))
			f.server.Do(func() { f.server.SetupFailed(text) })
		}
		time.Sleep(acceptPause)
	}
}

// admit drops another user's connection before reading a byte of it.
// It returns an error only if the server itself is at fault.
func (f *Frontend) admit(conn *socket.Conn, owner ownerCheck) error {
	s := f.server
	theirs, err := owner(conn)
	switch {
	case f.closed():
	case errors.Is(err, sockowner.ErrNotConnected):
		s.Log.Printf(steplog.Debug2, "dropped a connection whose owner cannot be found: %v", err)
	case err != nil:
		_ = conn.Close()
		return fmt.Errorf("the kernel will not say who owns a connection: %w", err)
	case theirs.UID != uint32(os.Geteuid()):
		s.Log.Printf(steplog.Trouble, "refused a PMIx connection from user %d, who does not own the step", theirs.UID)
	default:
		s.Do(func() { f.startClient(conn, theirs) })
		return nil
	}
	_ = conn.Close()
	return nil
}

func (f *Frontend) startClient(conn *socket.Conn, theirs sockowner.Owner) {
	if f.closed() {
		_ = conn.Close()
		return
	}
	f.handshakes.add(conn, max(f.server.Config.LocalRanks, f.server.NumRanks())+SpareHandshakes)
	go f.serveClient(conn, theirs)
}

func (f *Frontend) serveClient(conn *socket.Conn, theirs sockowner.Owner) {
	defer conn.Close()
	s := f.server
	h, err := pmix.ReadHandshake(conn)
	if err == nil {
		<-s.Joined()
	}
	c := &client{out: framed.NewQueue(conn), front: f, server: s, socket: theirs, handshake: h, ended: make(chan struct{})}
	var await func()
	s.Do(func() {
		f.handshakes.remove(conn)
		err = cmp.Or(err, s.Context().Err())
		if err == nil {
			f.clients[c] = true
			await = c.identify()
		}
	})
	if err != nil {
		s.Log.Printf(steplog.Debug2, "dropped a connection that sent no valid PMIx handshake: %v", err)
		return
	}
	if await != nil {
		await()
		s.Do(c.init)
	}

	// libpmix hangs on a refusal in the handshake, so the first request gets it.
	c.out.Put(pmix.AppendAccept(nil, 0))
	if c.refusal == nil && !h.IsGo() {
		c.topology = f.topology()
		f.machine() // read here, and not under the mutex
	}
	err = c.serve(conn)
	c.out.Close(time.Now().Add(grace.ServerClose))
	s.Do(func() {
		delete(f.clients, c)
		c.hangUp(err)
	})
}

// identify finds the rank that the client names, and calls init. If the rank's previous program is
// still connected, or its process is not yet known, it returns a wait for that instead, and init is yet to be called.
func (c *client) identify() (await func()) {
	claimed := c.handshake.Proc
	j, err := c.server.JobNamed(claimed.Namespace)
	if err != nil {
		c.turnAway(err)
		return nil
	}
	c.rank = c.server.Rank(j, int(claimed.Rank))
	if c.rank == nil {
		c.turnAway(wire.Refuse(pmix.StatusNotFound, "rank %d of %s is not on %s", claimed.Rank, j.Name, c.server.Config.NodeName))
		return nil
	}
	if previous, connected := c.rank.Client().(*client); connected {
		return func() { serial.WaitFor(previous.ended, reconnectLimit) }
	}
	if forked := c.rank.Forked(); forked != nil {
		return func() { <-forked }
	}
	c.init()
	return nil
}

func (c *client) init() {
	c.socket.PID = c.caller().Find(c.rank.PID())
	if err := c.rank.Init(c.library(), c, c.caller(), c.handshake.IsGo()); err != nil {
		c.turnAway(err)
	}
}

func (c *client) turnAway(err error) {
	switch {
	case c.server.Failed():
	case c.handshake.IsGo(): // it gets the reason, and tells the user itself
		c.server.Log.Printf(steplog.Trouble, "refused a PMIx client: %v", err)
	case c.rank != nil:
		c.rank.RefusedRequest("call MPI_Init", err)
	default:
		c.server.Refused("refused a PMIx client: " + server.ReasonOf(err))
	}
	c.rank, c.refusal = nil, err
}
