package client

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// hub is the process manager that rank 0 runs for a rendezvous. It serves a
// Store over the network, and ends the job on any rank's failure.
type hub struct {
	store         *Store
	stopAccepting func()
	empty         chan struct{} // closed when every rank has finalized

	mu              sync.Mutex
	conns           []net.Conn // by rank
	present, active int
	closed          bool
}

// startHub returns the hub and rank 0's own connection to it. It calls
// withdraw once, when no more ranks may join.
func startHub(h *ess.Handle, listener *netif.Listener, patience time.Duration, withdraw func()) (*hub, net.Conn) {
	b := &hub{
		conns: make([]net.Conn, h.Size), active: h.Size, empty: make(chan struct{}),
		store: NewStore(h.Job, h.Size),
	}
	b.stopAccepting = sync.OnceFunc(func() {
		withdraw()
		_ = listener.Close()
	})
	own, served := net.Pipe()
	b.admit(0, h.Host, served)
	go func() {
		timer := time.AfterFunc(patience, func() { b.reportMissing(patience) })
		defer timer.Stop()
		b.accept(listener)
	}()
	return b, own
}

func (b *hub) accept(listener *netif.Listener) {
	for {
		conn, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			b.abort(1, "rank 0 cannot accept the other ranks: "+netif.ExplainLimit(err).Error())
		case conn.Peer.Role != hello.Rank: // another job's rank 0, seeing whether we are alive
			_ = conn.Close()
		case !b.admit(conn.Peer.Rank, conn.Peer.Host, conn):
			b.abort(1, rankClaimedTwice(conn.Peer.Rank, conn.Peer.Host))
		}
	}
}

func (b *hub) admit(rank int, host string, conn net.Conn) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if rank < 0 || rank >= len(b.conns) || b.conns[rank] != nil {
		return false
	}
	b.conns[rank] = conn
	b.present++
	if b.present == len(b.conns) {
		b.stopAccepting()
	}
	go b.serve(rank, host, conn)
	return true
}

func (b *hub) reportMissing(waited time.Duration) {
	var missing []int
	b.mu.Lock()
	for rank, conn := range b.conns {
		if conn == nil {
			missing = append(missing, rank)
		}
	}
	b.mu.Unlock()
	if missing != nil {
		b.abort(1, ranksMissing(missing, waited))
	}
}

func (b *hub) serve(rank int, host string, conn net.Conn) {
	err := b.store.Serve(conn)
	if abort, ok := errors.AsType[*pmi.AbortError](err); ok {
		b.abort(abort.Code, "") // the rank has said why
	} else if err != nil {
		b.abort(1, rankVanished(rank, host))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.active--
	if b.active == 0 {
		close(b.empty)
	}
}

// abort ends every rank, this one included, unless the hub has been closed.
func (b *hub) abort(code int, message string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	if message != "" {
		say(message)
	}
	b.stopAccepting()
	for _, conn := range b.conns[1:] {
		if conn != nil {
			reply(conn, pmi.New("abort").WithInt("exitcode", code), true)
		}
	}
	os.Exit(code)
}

func (b *hub) close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.stopAccepting()
	for _, conn := range b.conns {
		if conn != nil {
			_ = conn.Close()
		}
	}
}
