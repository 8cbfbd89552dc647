package tcp

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// link is the connection to one peer. It holds a buffer only while that has bytes in it,
// so memory follows the traffic and not the number of peers.
type link struct {
	fd       int
	peer     int
	id       procid.ID
	interest uint32 // its events in the epoll set; 0 if it is not there

	longestWrite int

	out      *output // nil while the kernel has everything
	partial  int     // how much of the engine's current frame the kernel has taken
	blocked  bool    // the kernel refused the last write
	retrying bool    // blocked was set when the latest Poll of this hot link began
	listed   bool    // in Transport.held
	broken   error

	// The last write that more frames may follow: when, and after how many Polls.
	wroteAt time.Duration
	wroteIn uint64

	stream
	silent atomic.Bool // shut down because the peer's kernel stopped answering
}

// lose ends a link and tells the engine.
func (t *Transport) lose(l *link, cause error) {
	if l.broken != nil {
		cause = l.broken
	}
	if l.silent.Load() || cause == unix.ETIMEDOUT { //nolint:errorlint // a bare errno
		cause = fmt.Errorf("its node has not answered over TCP for %v (GOMPI_PEER_TIMEOUT)", t.config.Settings.PeerTimeout)
	}
	l.broken = cause
	if t.hot == l {
		t.hot = nil
	}
	t.setInterest(l, 0)
	t.flusher.lock()
	t.returnOutput(l)
	t.flusher.unlock()
	t.flushOverdue()
	t.returnInput(l)
	t.release(l)
	t.links.Set(l.peer, nil)
	t.engine.Lost(l.peer, cause)
}

func (t *Transport) release(l *link) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, l)
	delete(t.pairs, l.id)
	socket.Close(l.fd)
	l.fd = -1
}

// watchForSilence finds the dead peers that keepalive misses: those that we have sent data to.
func (t *Transport) watchForSilence() {
	timeout := t.config.Settings.PeerTimeout
	tick := time.NewTicker(min(timeout/4, 2*time.Second))
	defer tick.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-tick.C:
		}
		t.mu.Lock()
		for l := range t.open {
			if netif.Unanswered(l.fd, timeout) {
				l.silent.Store(true)
				_ = unix.Shutdown(l.fd, unix.SHUT_RDWR) // Poll then reads the end
			}
		}
		t.mu.Unlock()
	}
}
