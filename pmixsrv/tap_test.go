package pmixsrv

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"sync"

	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// tap is a server's real network, with a view of its connection to the head.
type tap struct {
	link.TCP
	net.Conn // set, like dialErr, before the server has joined
	dialErr  error
	mu       sync.Mutex // holding it stops the server's messages
	sent     []byte
}

func (t *tap) DialHead(ctx context.Context, cfg netif.Config, addrs []string) (net.Conn, error) {
	t.Conn, t.dialErr = t.TCP.DialHead(ctx, cfg, addrs)
	return t, t.dialErr
}

func (t *tap) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sent = append(t.sent, b...)
	return t.Conn.Write(b)
}

// hangUp has the head close the connection, as its death would.
func (t *tap) hangUp() error { return t.Conn.(interface{ CloseWrite() error }).CloseWrite() }

func (t *tap) hasSent(wanted func(*wire.Message) bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	in := bufio.NewReader(bytes.NewReader(t.sent))
	for m := new(wire.Message); wire.Format.Read(in, m) == nil; {
		if wanted(m) {
			return true
		}
	}
	return false
}

// headHears returns once the head has acted on such a message from the server of a rank.
func (st *testStep) headHears(rank int, what string, wanted func(*wire.Message) bool) {
	st.t.Helper()
	s := st.serverOf(rank).core
	st.eventually("the server sends "+what, func() bool { return st.taps[s.Config.Node].hasSent(wanted) })
	answered := make(chan error, 1) // the head takes a server's messages in order
	s.Do(func() { st.onServer(rank).Publish(nil, false, func(err error) { answered <- err }) })
	st.check(receive(st, "answer", answered))
}

// crash drops a server's link to the head, as its death would.
func (st *testStep) crash(node int) {
	<-st.servers[node].core.Joined()
	_ = st.taps[node].Close()
}

// crashSeen is crash for an active server. It returns once the head has seen it, or has given its verdict.
func (st *testStep) crashSeen(node int) {
	st.t.Helper()
	st.check(st.taps[node].hangUp())
	core := st.servers[node].core
	st.eventually("the head hangs up", func() (failed bool) {
		core.Do(func() { failed = core.Failed() })
		return failed
	})
}

// atOnce keeps the servers' messages from the head until events has returned, so that none of the head's windows can end in between.
func (st *testStep) atOnce(events func()) {
	for _, tap := range st.taps {
		tap.mu.Lock()
		defer tap.mu.Unlock()
	}
	events()
}
