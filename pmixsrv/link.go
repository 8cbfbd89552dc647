package pmixsrv

import (
	"bufio"
	"context"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// outbox writes to a connection in order, without ever blocking its caller: a rank that is
// stopped in a debugger must not hold up its server. It has a goroutine only while it has bytes.
type outbox struct {
	conn    io.ReadWriteCloser
	relayed bool // conn has a queue of its own

	mu      sync.Mutex
	queue   [][]byte
	writing chan struct{} // closed when the queue has drained; nil while idle
}

func (o *outbox) write(frame []byte) {
	if o.relayed {
		_, _ = o.conn.Write(frame) // the connection's reader reports its loss
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.queue = append(o.queue, frame)
	if o.writing == nil {
		o.writing = make(chan struct{})
		go o.drain()
	}
}

// joinLimit is how much is worth copying to save system calls.
const joinLimit = 64 << 10

func sizeOf(frames [][]byte) (bytes int) {
	for _, frame := range frames {
		bytes += len(frame)
	}
	return bytes
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.queue) > 0 {
		frames := o.queue
		o.queue = nil
		o.mu.Unlock()
		if len(frames) > 1 && sizeOf(frames) <= joinLimit {
			frames = [][]byte{slices.Concat(frames...)}
		}
		for _, frame := range frames {
			_, _ = o.conn.Write(frame) // the connection's reader reports its loss
		}
		o.mu.Lock()
	}
	close(o.writing)
	o.writing = nil
}

// flush waits until the kernel has everything, or until the deadline.
func (o *outbox) flush(deadline time.Time) {
	o.mu.Lock()
	writing := o.writing
	o.mu.Unlock()
	if conn, isSocket := o.conn.(net.Conn); isSocket && writing != nil {
		_ = conn.SetWriteDeadline(deadline)
		<-writing
	}
}

// link is a connection between two servers, or between a server and the head. Its owner's
// mutex guards it, and is held while a handler or a reply's callback runs.
type link struct {
	outbox
	lastID  uint64
	pending map[uint64]func(*wire.Reply)
	lost    bool
}

func newLink(conn io.ReadWriteCloser) *link {
	return &link{outbox: outbox{conn: conn}, pending: map[uint64]func(*wire.Reply){}}
}

func newRelayedLink(relay Relay) *link {
	l := newLink(relay)
	l.relayed = true
	return l
}

func (l *link) send(m *wire.Message) { l.sendFrame(wire.Encode(m)) }

// sendFrame takes the results of wire.Encode, so that one frame can go to many links.
// A message that cannot be sent breaks the link, which names the fault at both ends.
func (l *link) sendFrame(frame []byte, err error) {
	switch {
	case err != nil:
		_ = l.conn.Close()
	case !l.lost:
		l.write(frame)
	}
}

// call sends a request. If the link is lost, done gets StatusUnreachable.
func (l *link) call(m *wire.Message, done func(*wire.Reply)) {
	if l.lost {
		done(refusal(pmix.StatusUnreachable, "the connection is lost"))
		return
	}
	l.lastID++
	l.pending[l.lastID] = done
	l.send(&wire.Message{Id: l.lastID, Body: m.Body})
}

// serve passes each message to handle, with a function that answers it, until the link is lost.
// It returns the cause with mu held, so that the caller can act before anyone else.
func (l *link) serve(mu *sync.Mutex, handle func(m *wire.Message, reply func(*wire.Reply))) error {
	for in := bufio.NewReaderSize(l.conn, 512); ; {
		m, err := wire.Read(in)
		mu.Lock()
		if err != nil {
			l.lost = true
			_ = l.conn.Close()
			return err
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

func (l *link) replier(id uint64) func(*wire.Reply) {
	return func(r *wire.Reply) {
		if id != 0 {
			l.send(&wire.Message{Id: id, Body: &wire.Message_Reply{Reply: r}})
		}
	}
}

// failCalls answers the requests that a lost link leaves open.
func (l *link) failCalls() {
	for id, done := range l.pending {
		delete(l.pending, id)
		done(refusal(pmix.StatusUnreachable, "the connection is lost"))
	}
}

func refusal(status pmix.Status, reason string) *wire.Reply {
	return &wire.Reply{Status: int32(status), Text: printable(reason)}
}

func unknownRequest() *wire.Reply {
	return refusal(pmix.StatusUnsupported, "another node runs an older gompi, which lacks this request")
}

func replyError(r *wire.Reply) error {
	if r.Status == 0 {
		return nil
	}
	return &pmix.Refusal{Status: pmix.Status(r.Status), Reason: r.Text}
}

func readWelcome(ctx context.Context, conn io.ReadCloser) (*wire.Message, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return wire.Read(conn)
}
