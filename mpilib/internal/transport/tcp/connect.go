package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// After the hello, the rank that accepted a connection says whether to use it.
const (
	verdictUse     = 1
	verdictCrossed = 2 // the pair uses the connection that this rank dialled
)

var errNotWanted = errors.New("this rank is closing")

// pair is the state of connecting to one peer. When both ranks dial at once, the lower one's call wins.
type pair struct {
	dialled  chan struct{} // closed when our dial ends; nil if we never dialled
	stopDial func()
	chosen   bool
	attached chan struct{} // closed once the chosen connection is with the engine, or err is set
	err      error
}

// pairWith needs t.mu.
func (t *Transport) pairWith(id procid.ID) *pair {
	p := t.pairs[id]
	if p == nil {
		p = &pair{attached: make(chan struct{})}
		t.pairs[id] = p
	}
	return p
}

// choose reports whether the caller's connection is the pair's first. It needs t.mu.
func (p *pair) choose() bool {
	if p.chosen {
		return false
	}
	p.chosen = true
	if p.stopDial != nil {
		p.stopDial()
	}
	return true
}

// Dial implements [transport.Transport].
func (t *Transport) Dial(ctx context.Context, to procid.ID, address []byte) error {
	endpoint, err := netif.ParseEndpoint(string(address))
	if err != nil {
		return err
	}
	dialCtx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(t.ctx, stop)()

	t.mu.Lock()
	p := t.pairWith(to)
	needed := !p.chosen
	dialled := make(chan struct{})
	p.dialled, p.stopDial = dialled, stop
	t.mu.Unlock()
	if needed {
		err = t.dial(dialCtx, p, to, endpoint)
	}
	close(dialled)

	t.mu.Lock()
	chosen := p.chosen
	t.mu.Unlock()
	if !chosen {
		return err
	}
	<-p.attached
	return p.err
}

func (t *Transport) dial(ctx context.Context, p *pair, to procid.ID, endpoint netif.Endpoint) error {
	config := t.dialing
	if t.config.SecretOf != nil {
		if secret := t.config.SecretOf(to.Job); secret != nil {
			config.Key = keyFrom(secret)
		}
	}
	conn, err := netif.Dial(ctx, config, endpoint, hello.Rank, to)
	if err != nil {
		return err
	}
	defer conn.Close()
	keep := context.AfterFunc(ctx, func() { _ = conn.Close() })
	var verdict [1]byte
	_, err = io.ReadFull(conn, verdict[:])
	switch {
	case !keep():
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("it closed the new TCP connection: %w", err)
	}
	t.mu.Lock()
	first := verdict[0] == verdictUse && p.choose()
	t.mu.Unlock()
	if !first {
		return errors.New("it already has a TCP connection to this rank")
	}
	t.attach(p, to, conn)
	return nil
}

func (t *Transport) cannotAccept(err error) {
	t.config.Fail(fmt.Errorf("cannot accept a TCP connection: %w", err))
}

func (t *Transport) accept(conn *netif.Conn) {
	defer conn.Close()
	from := conn.Peer.ID
	p, first := t.chooseIncoming(from, t.config.Self.Compare(from) < 0)
	// A failed write shows as a lost link, or as the dialer's error.
	if !first {
		_ = conn.Answer([]byte{verdictCrossed})
		return
	}
	_ = conn.Answer([]byte{verdictUse})
	t.attach(p, from, conn)
	if p.err != nil && !errors.Is(p.err, errNotWanted) {
		t.cannotAccept(p.err)
	}
}

// chooseIncoming lets the lower rank's own dial end first. It looks for that dial and
// chooses under one lock, or a dial could start between the two and win at the other end.
func (t *Transport) chooseIncoming(from procid.ID, lower bool) (p *pair, first bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p = t.pairWith(from)
	if dialled := p.dialled; lower && dialled != nil {
		t.mu.Unlock()
		<-dialled
		t.mu.Lock()
	}
	return p, p.choose()
}

// attach gives the engine a copy of conn's descriptor, which Go's poller does not watch.
func (t *Transport) attach(p *pair, id procid.ID, conn *netif.Conn) {
	defer close(p.attached)
	l := &link{id: id}
	l.fd, p.err = conn.Detach()
	if p.err != nil {
		p.err = netif.ExplainLimit(p.err)
		return
	}
	l.longestWrite = longestWrite(l.fd)
	if !t.engine.Attach(t, id, func(peer int) { t.install(l, peer) }) {
		p.err = errNotWanted
		socket.Close(l.fd)
	}
}

func (t *Transport) install(l *link, peer int) {
	l.peer = peer
	t.links.Set(peer, l)
	t.mu.Lock()
	t.open[l] = struct{}{}
	t.mu.Unlock()
	t.setInterest(l, unix.EPOLLIN)
	if !t.linked {
		t.linked = true
		t.workers.Go(t.watchForSilence)
	}
}
