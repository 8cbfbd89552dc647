// Package link connects a server to the head, or to another server.
//
// A [Network] gives a connection that has proved the key, or the host gives a [Relay]. A [Link]
// then carries messages over it, and matches replies to requests, until it is lost.
// The package never reconnects, and does not judge what a loss means.
package link

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// A Relay is a connection that the host carries over one of its own, which it has already
// secured. Its Write must not block, and it ends only once its other end has gone.
type Relay interface{ io.ReadWriteCloser }

// Link is a connection between two servers, or between a server and the head. Its owner's
// mutex guards it, and is held while a handler or a reply's callback runs.
type Link struct {
	conn    *framed.Conn
	relayed bool
	lastID  uint64
	pending map[uint64]func(*wire.Reply)
	lost    bool
}

// New takes over conn.
func New(conn io.ReadWriteCloser) *Link { return over(framed.NewQueue(conn)) }

// NewRelayed takes over relay.
func NewRelayed(relay Relay) *Link {
	l := over(framed.NewDirectQueue(relay))
	l.relayed = true
	return l
}

func over(q *framed.Queue) *Link {
	return &Link{conn: framed.NewConn(q, wire.Format, 512), pending: map[uint64]func(*wire.Reply){}}
}

// Relayed reports whether the host carries the link.
func (l *Link) Relayed() bool { return l.relayed }

// Lost reports whether Serve has seen the link's end.
func (l *Link) Lost() bool { return l.lost }

// Close ends the link once all is sent, or at the deadline. It blocks, so the mutex must not be held.
func (l *Link) Close(deadline time.Time) { l.conn.Close(deadline) }

// Abort ends the link at once.
func (l *Link) Abort() { l.conn.Abort() }

// Send queues a message that wants no reply.
func (l *Link) Send(m *wire.Message) { l.SendFrame(wire.Encode(m)) }

// SendFrame takes the results of wire.Encode, so that one frame can go to many links.
// A message that cannot be sent breaks the link, which names the fault at both ends.
func (l *Link) SendFrame(frame []byte, err error) {
	switch {
	case err != nil:
		l.conn.Fail(err)
	case !l.lost:
		l.conn.Put(frame)
	}
}

// Call sends a request. If the link is lost, done gets StatusUnreachable.
func (l *Link) Call(m *wire.Message, done func(*wire.Reply)) {
	if l.lost {
		done(wire.Refusal(pmix.StatusUnreachable, "the connection is lost"))
		return
	}
	l.lastID++
	l.pending[l.lastID] = done
	l.Send(&wire.Message{Id: l.lastID, Body: m.Body})
}

// Serve passes each message to handle, with a function that answers it, until the link is lost.
// It then calls lost, and fails the calls that are open. It takes mu for each of these.
func (l *Link) Serve(mu sync.Locker, handle func(m *wire.Message, reply func(*wire.Reply)), lost func(error)) {
	for {
		m := new(wire.Message)
		err := l.conn.Receive(m)
		mu.Lock()
		if err != nil {
			l.lost = true
			l.Abort()
			lost(err)
			l.failCalls()
			mu.Unlock()
			return
		}
		if reply := m.GetReply(); reply == nil {
			handle(m, l.replier(m.Id))
		} else if done := l.pending[m.Id]; done != nil {
			delete(l.pending, m.Id)
			done(reply)
		}
		mu.Unlock()
	}
}

func (l *Link) replier(id uint64) func(*wire.Reply) {
	return func(r *wire.Reply) {
		if id != 0 {
			l.Send(&wire.Message{Id: id, Body: &wire.Message_Reply{Reply: r}})
		}
	}
}

// failCalls answers the requests that a lost link leaves open.
func (l *Link) failCalls() {
	for id, done := range l.pending {
		delete(l.pending, id)
		done(wire.Refusal(pmix.StatusUnreachable, "the connection is lost"))
	}
}

// Receive reads one message, before Serve. It gives up when ctx ends.
func (l *Link) Receive(ctx context.Context) (*wire.Message, error) {
	defer context.AfterFunc(ctx, l.Abort)()
	m := new(wire.Message)
	return m, l.conn.Receive(m)
}

// LossText says what became of a connection.
func LossText(err error, timeout time.Duration) string {
	_, wasOpen := err.(*os.SyscallError) //nolint:errorlint // a failed dial has its own words
	switch {
	case socket.HungUp(err):
		return "the connection was closed"
	case wasOpen: // the kernel gives up with the last error that it saw, whichever that is
		return fmt.Sprintf("no answer for %v (GOMPI_PEER_TIMEOUT)", timeout)
	}
	return steplog.Printable(err.Error())
}
