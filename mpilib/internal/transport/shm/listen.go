package shm

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// listener answers the peers that dial this rank.
type listener struct {
	t        *Transport
	socket   *socket.Listener
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	// admitting is held while a caller's descriptors are open, so that a burst of callers costs two and not two each.
	admitting sync.Mutex

	mu      sync.Mutex
	callers []*socket.Conn // that have not been answered, oldest first
}

// maxSilent is how many callers of this user's may stay silent before the oldest
// is dropped. A time limit would drop a rank that is merely suspended.
const maxSilent = 256

func listen(t *Transport) (*listener, error) {
	bound, err := socket.ListenLocal(t.address.socket(), socket.Packets)
	if err != nil {
		return nil, err
	}
	l := &listener{t: t, socket: bound}
	l.lifetime, l.end = context.WithCancel(context.Background())
	l.running.Go(l.accept)
	return l, nil
}

func (l *listener) close() error {
	l.end()
	err := l.socket.Close()
	l.running.Wait()
	return err
}

func (l *listener) accept() {
	for {
		var conn *socket.Conn
		err := whileBusy(l.lifetime, func() (err error) {
			conn, err = l.socket.Next()
			return err
		})
		if err != nil {
			l.complain(err)
			_ = l.socket.Close() // so that callers are refused, and not left waiting
			return
		}
		pid, err := checkUser(conn)
		if err != nil {
			_ = conn.Close() // another user gets no byte read and no goroutine
			continue
		}
		l.enter(conn)
		l.running.Go(func() {
			defer l.leave(conn)
			defer context.AfterFunc(l.lifetime, func() { _ = conn.Close() })()
			l.answer(conn, pid)
		})
	}
}

func (l *listener) complain(err error) {
	if l.lifetime.Err() == nil {
		l.t.config.Fail(fmt.Errorf("accept a shared-memory link: %w", err))
	}
}

func (l *listener) enter(conn *socket.Conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.callers) == maxSilent {
		_ = l.callers[0].Close()
		l.callers = l.callers[1:]
	}
	l.callers = append(l.callers, conn)
}

func (l *listener) leave(conn *socket.Conn) {
	_ = conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.callers, conn); i >= 0 {
		l.callers = slices.Delete(l.callers, i, i+1)
	}
}

// answer hangs up without a word on whatever it cannot serve. The caller then
// tries another transport, or reports the failure.
func (l *listener) answer(conn *socket.Conn, pid int) {
	t := l.t
	if conn.AwaitPacket() != nil {
		return
	}
	g, admitted := l.admit(conn, pid)
	switch {
	case !admitted:
	case g.Ticket != 0:
		l.passSegment(conn, g)
	default:
		_ = whileBusy(l.lifetime, func() error { return conn.WritePacket(t.linkGreeting(t.address).encode(), t.linkDescriptors()) })
	}
}

// admit reads a greeting that has arrived, and makes the link if it asks for one.
func (l *listener) admit(conn *socket.Conn, pid int) (g greeting, admitted bool) {
	l.admitting.Lock()
	defer l.admitting.Unlock()
	p, err := receive(conn)
	if errors.Is(err, unix.EMFILE) {
		l.complain(err)
	}
	admitted = err == nil && subtle.ConstantTimeCompare(p.Token[:], l.t.address.Token[:]) == 1
	if !admitted || p.Ticket != 0 {
		p.discard()
		return p.greeting, admitted
	}
	p.pid = pid
	return p.greeting, l.t.attachReceived(p) == nil
}

func (l *listener) passSegment(conn *socket.Conn, g greeting) {
	t := l.t
	_ = whileBusy(l.lifetime, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		r := t.segments[g.Ticket]
		if r == nil {
			return errNoSegment
		}
		g.Rank, g.Size = uint32(t.config.Self.Rank), uint64(len(r.bytes))
		return conn.WritePacket(g.encode(), []int{r.fd})
	})
}
