package tcp

import (
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// bufferSize holds a whole frame wherever in the first half it starts.
const bufferSize = 2 * (transport.HeaderSize + transport.MaxWhole)

// link is the connection to one peer. It holds a buffer only while that has bytes in it,
// so memory follows the traffic and not the number of peers.
type link struct {
	fd       int
	peer     int
	interest uint32 // its events in the epoll set; 0 if it is not there

	out      []byte // frames that Send has taken and the kernel has not
	flushed  int    // how much of out the kernel has taken
	partial  int    // how much of the engine's current frame the kernel has taken
	blocked  bool   // the kernel refused the last write
	retrying bool   // blocked was set when the latest Poll of this hot link began
	listed   bool   // in Transport.held
	broken   error

	stream
	silent atomic.Bool // shut down because the peer's kernel stopped answering
}

func (t *Transport) takeBuffer() []byte {
	last := len(t.buffers) - 1
	if last < 0 {
		return make([]byte, 0, bufferSize)
	}
	b := t.buffers[last]
	t.buffers = t.buffers[:last]
	return b
}

func (t *Transport) returnBuffer(b *[]byte) {
	if *b != nil {
		t.buffers = append(t.buffers, (*b)[:0])
		*b = nil
	}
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
	t.returnBuffer(&l.out)
	t.returnBuffer(&l.in)
	t.release(l)
	t.host.Lost(l.peer, cause)
}

func (t *Transport) release(l *link) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.open, l)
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
