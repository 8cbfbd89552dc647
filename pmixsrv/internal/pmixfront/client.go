package pmixfront

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/sockowner"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// client is one PMIx connection.
type client struct {
	out       *framed.Queue
	front     *Frontend
	server    *server.Server
	socket    sockowner.Owner
	handshake pmix.Handshake
	rank      *server.Rank // nil if it was refused
	refusal   error
	topology  string
	ended     chan struct{}

	getsAnswered int
	blocksSent   map[server.Block]int // how many neighbours it has been given
	wantedEvents map[pmix.Status]bool
	wantsAll     bool
}

// request is one command of a client. Its handler runs under the server's mutex,
// and answers it then or later.
type request struct {
	*client
	*pmix.Decoder
	command pmix.Command
	tag     uint32
}

func (c *client) library() string {
	if c.handshake.IsGo() {
		return "gompi"
	}
	return steplog.Printable("libpmix " + c.handshake.Version)
}

func (c *client) caller() procwatch.Caller {
	if c.socket.PID != 0 { // the kernel has said so, or init has found it
		return procwatch.Caller{PID: c.socket.PID}
	}
	return procwatch.Caller{Socket: c.socket.Inode}
}

func (c *client) serve(conn *socket.Conn) error {
	var source io.Reader = conn
	if !c.handshake.IsGo() {
		source = quickAcker{conn}
	}
	in := bufio.NewReaderSize(source, 1024)
	for {
		frame, err := pmix.ReadFrame(in)
		if err != nil {
			return err
		}
		if frame.Tag == pmix.TagHeartbeat {
			continue
		}
		d := c.handshake.Format.NewDecoder(frame.Payload)
		r := &request{client: c, Decoder: d, command: d.Command(), tag: frame.Tag}
		c.server.Do(r.handle)
	}
}

// quickAcker acknowledges at once. libpmix leaves Nagle's algorithm on,
// so a request that gets no reply would otherwise delay the next by 40 ms.
type quickAcker struct{ *socket.Conn }

func (q quickAcker) Read(b []byte) (int, error) {
	_ = q.Control(func(fd int) error { return socket.SetOption(fd, unix.IPPROTO_TCP, unix.TCP_QUICKACK, 1) })
	return q.Conn.Read(b)
}

func (c *client) hangUp(cause error) {
	defer close(c.ended)
	if c.rank == nil || c.rank.Client() != c {
		return
	}
	if errors.Is(cause, pmix.ErrLimit) || errors.Is(cause, pmix.ErrMalformed) {
		c.rank.BadMessage(cause)
	}
	c.rank.Disconnected(c)
}

func (r *request) handle() {
	switch {
	case r.server.Failed() && r.command != pmix.CmdFinalize:
		// The rank is about to be killed. An error would only make it add a message.
		r.server.Hold(r.handle)
	case r.rank == nil && r.command == pmix.CmdJobInfo:
		// Every libpmix fails at once if it is given another name than its own.
		r.send(r.encoder().Text(r.refusal.Error()))
	case r.rank == nil:
		r.finish(r.refusal)
	case r.rank.Client() != r.client:
		r.finish(wire.Refuse(pmix.StatusNoPermission, "this connection has finalized"))
	case r.check():
		r.dispatch()
	}
}

func (r *request) dispatch() {
	switch r.command {
	case pmix.CmdJobInfo:
		r.jobInfo()
	case pmix.CmdAbort:
		r.abort()
	case pmix.CmdCommit:
		r.commit()
	case pmix.CmdFence, pmix.CmdConnect, pmix.CmdDisconnect:
		r.fence()
	case pmix.CmdGet:
		r.get()
	case pmix.CmdRefreshCache:
		r.refresh()
	case pmix.CmdResolvePeers:
		r.resolvePeers()
	case pmix.CmdResolveNodes:
		r.resolveNodes()
	case pmix.CmdFinalize:
		r.finalize()
	case pmix.CmdPublish:
		r.publish()
	case pmix.CmdLookup:
		r.lookup()
	case pmix.CmdUnpublish:
		r.unpublish()
	case pmix.CmdSpawn:
		r.spawn()
	case pmix.CmdNotify:
		r.notify()
	case pmix.CmdRegisterEvents:
		r.registerEvents()
	case pmix.CmdDeregisterEvents:
		r.deregisterEvents()
	case pmix.CmdQuery:
		r.query()
	case pmix.CmdLog:
		r.logToUser()
	case pmix.CmdJobControl:
		r.jobControl()
	case pmix.CmdGroupConstruct:
		r.constructGroup()
	case pmix.CmdGroupDestruct:
		r.destructGroup()
	default:
		r.unsupported(r.command.String())
	}
}

// check reports whether the request's fields were sound, and answers it if they were not.
func (r *request) check() bool {
	err := r.Err()
	if err == nil {
		return true
	}
	status := pmix.StatusUnpackFailure
	if errors.Is(err, pmix.ErrUnknownType) {
		status = pmix.StatusUnsupported
	}
	r.finish(wire.Refuse(status, "the server cannot read the request of %s: %v", r.library(), err))
	return false
}

// checkAndLog is check, with a line in the log. Values are never logged, since some are secret.
func (r *request) checkAndLog(format string, args ...any) bool {
	if r.Err() == nil && r.server.Log.Wants(steplog.Debug3) {
		r.rank.Logf(steplog.Debug3, "%v %s", r.command, fmt.Sprintf(format, args...))
	}
	return r.check()
}

func (r *request) unsupported(what string) {
	r.finish(wire.Refuse(pmix.StatusUnsupported, "%s asked for %s, which is not supported", r.library(), what))
}

func (c *client) encoder() *pmix.Encoder { return c.handshake.Format.NewEncoder() }

func (r *request) ok() *pmix.Encoder { return r.encoder().Status(pmix.StatusOK) }

func (r *request) send(e *pmix.Encoder) {
	if !r.unanswered() {
		r.out.Put(pmix.Frame{Tag: r.tag, Payload: e.Payload()}.Append(nil))
	}
}

func (r *request) unanswered() bool { return r.tag == pmix.TagUnanswered && r.handshake.IsGo() }

// finish answers with a status. Only gompi's library can be told the reason for a refusal, so for any other the user is.
func (r *request) finish(err error) {
	if err != nil && r.rank != nil && !r.handshake.IsGo() {
		r.rank.RefusedRequest(r.action(), err)
	}
	r.answer(err)
}

// action completes "rank 3 cannot ...".
func (r *request) action() string {
	if r.command == pmix.CmdSpawn {
		return "spawn"
	}
	return "use PMIx's " + r.command.String()
}

// answer is finish for an outcome that is no refusal.
func (r *request) answer(err error) {
	if err == nil {
		r.send(r.ok())
		return
	}
	status, known := errors.AsType[pmix.Status](err)
	if !known {
		status = pmix.StatusError
	}
	reply := r.encoder().Status(status)
	if why, ok := errors.AsType[*pmix.Refusal](err); ok && why.Reason != "" && r.handshake.IsGo() {
		reply.Text(why.Reason)
	}
	if r.rank != nil {
		r.rank.Logf(steplog.Debug3, "%v failed: %v", r.command, err)
		if r.unanswered() { // the rank will never know, and its peers would wait for it
			r.rank.ReportAbort(1, fmt.Sprintf("its %v failed: %v", r.command, err))
		}
	}
	r.send(reply)
}
