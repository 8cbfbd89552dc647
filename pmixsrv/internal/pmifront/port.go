package pmifront

import (
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/sockowner"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

// With GOMPI_PMI_PORT a rank gets a loopback port of its own in place of a socket, which a wrapper might close.
// It cannot have both: a client that sees PMI_FD never tries PMI_PORT.

// listen returns the variables that lead the rank to its port.
func (f *Frontend) listen(r *server.Rank) ([]string, error) {
	l, err := netif.Bind(true, settings.Ports{})
	if err != nil {
		return nil, err
	}
	r.CloseWhenGone(l)
	go f.accept(r, l)
	return []string{fmt.Sprint("PMI_PORT=", l.Addr()), fmt.Sprint("PMI_ID=", r.Number)}, nil
}

// accept lasts as long as the rank.
func (f *Frontend) accept(r *server.Rank, l *socket.Listener) {
	for {
		conn, err := l.Next()
		if err == nil {
			err = f.admit(r, conn)
		}
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			text := fmt.Sprintf("gompid on %s cannot accept its ranks: %v", f.server.Config.NodeName, netif.ExplainLimit(err))
			f.server.Do(func() { f.server.SetupFailed(text) })
			_ = l.Close()
			return
		}
	}
}

// admit drops another user's connection before reading a byte of it.
// It returns an error only if the server itself is at fault.
func (f *Frontend) admit(r *server.Rank, conn *socket.Conn) error {
	owner, err := sockowner.OfTCP(conn)
	switch {
	case errors.Is(err, sockowner.ErrNotConnected):
	case err != nil:
		return errors.Join(err, conn.Close())
	case owner.UID != uint32(os.Geteuid()):
		r.Logf(steplog.Trouble, "refused a PMI connection from user %d, who does not own the step", owner.UID)
	default:
		go f.serveCaller(r, conn, procwatch.Caller{Socket: owner.Inode})
		return nil
	}
	_ = conn.Close()
	return nil
}

// serveCaller lasts as long as the connection, which is that of one program.
func (f *Frontend) serveCaller(r *server.Rank, conn *socket.Conn, caller procwatch.Caller) {
	c := &session{server: f.server, rank: r, conn: conn, byPort: true}
	var forked <-chan struct{}
	f.server.Do(func() { forked = r.Forked() })
	if forked != nil {
		<-forked
	}
	var root int
	f.server.Do(func() {
		r.CloseWhenGone(conn)
		c.job, root = f.stateOf(r.Job()), r.PID()
	})
	c.sender = caller.Find(root)
	c.serve()
	_ = conn.Close()
	if c.version != 0 {
		f.server.Do(func() { r.Disconnected(nil) })
	}
}

// introduce answers the request with which a PMI-1 client opens a connection to its port.
func (c *session) introduce() error {
	reply := pmi.New("initack").AppendV1(nil)
	reply = pmi.New("set").WithInt("size", c.rank.Job().Size).AppendV1(reply)
	reply = pmi.New("set").WithInt("rank", c.rank.Number).AppendV1(reply)
	reply = pmi.New("set").WithInt("debug", 0).AppendV1(reply)
	_, _ = c.conn.Write(reply) // the next read meets any error
	return errNoReply
}
