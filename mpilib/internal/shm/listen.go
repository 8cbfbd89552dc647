package shm

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// listener answers the peers that dial this rank.
type listener struct {
	t        *Transport
	socket   *net.UnixListener
	lifetime context.Context
	end      context.CancelFunc
	running  sync.WaitGroup

	mu      sync.Mutex
	callers []*net.UnixConn // that have not been answered, oldest first
}

// maxSilent is how many callers of this user's may stay silent before the oldest
// is dropped. A time limit would drop a rank that is merely suspended.
const maxSilent = 256

func listen(t *Transport) (*listener, error) {
	socket, err := net.ListenUnix("unixpacket", t.address.socket())
	if err != nil {
		return nil, err
	}
	l := &listener{t: t, socket: socket}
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
		var conn *net.UnixConn
		err := whileBusy(l.lifetime, func() (err error) {
			conn, err = l.socket.AcceptUnix()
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
	if l.lifetime.Err() == nil && l.t.config.Trouble != nil {
		l.t.config.Trouble(fmt.Errorf("accept a shared-memory link: %w", err))
	}
}

func (l *listener) enter(conn *net.UnixConn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.callers) == maxSilent {
		_ = l.callers[0].Close()
		l.callers = l.callers[1:]
	}
	l.callers = append(l.callers, conn)
}

func (l *listener) leave(conn *net.UnixConn) {
	_ = conn.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := slices.Index(l.callers, conn); i >= 0 {
		l.callers = slices.Delete(l.callers, i, i+1)
	}
}

// answer hangs up without a word on whatever it cannot serve. The caller then
// tries another transport, or reports the failure.
func (l *listener) answer(conn *net.UnixConn, pid int) {
	t := l.t
	p, err := receive(conn)
	if errors.Is(err, unix.EMFILE) {
		l.complain(err)
	}
	if err != nil || subtle.ConstantTimeCompare(p.Token[:], t.address.Token[:]) != 1 {
		p.discard()
		return
	}
	if p.Ticket != 0 {
		p.discard()
		l.passSegment(conn, p.greeting)
		return
	}
	p.pid = pid
	if t.attachParcel(p) == nil {
		_ = whileBusy(l.lifetime, func() error { return send(conn, t.linkGreeting(t.address), t.linkDescriptors()) })
	}
}

func (l *listener) passSegment(conn *net.UnixConn, g greeting) {
	t := l.t
	_ = whileBusy(l.lifetime, func() error {
		t.mu.Lock()
		defer t.mu.Unlock()
		s := t.segments[g.Ticket]
		if s == nil {
			return errNoSegment
		}
		g.Rank, g.Size = uint32(t.config.Rank), uint64(len(s.region.bytes))
		return send(conn, g, []int{s.region.fd})
	})
}
