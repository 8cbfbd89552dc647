package pmixsrv

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// client is one PMIx connection.
type client struct {
	outbox
	server    *Server
	handshake pmix.Handshake
	proc      *proc // nil if it was refused
	refusal   error
	topology  string
	ended     chan struct{}

	blocksSent   map[block]int // how many neighbours it has been given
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
	return printable("libpmix " + c.handshake.Version)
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
		c.server.locked(r.handle)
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
	p := c.proc
	if p == nil || p.client != c {
		return
	}
	if p.client = nil; p.phase == wire.RankState_RUNNING && (errors.Is(cause, pmix.ErrLimit) || errors.Is(cause, pmix.ErrMalformed)) {
		p.excused = true
		c.server.raise(&wire.Fault{Kind: wire.Fault_DIED, Job: p.job.id, Ranks: fmt.Sprint(p.rank), Text: badMessageText(cause), ExitCode: 1})
	}
	p.disconnected()
}

func (r *request) handle() {
	p := r.proc
	switch {
	case r.server.ending && r.command != pmix.CmdFinalize:
		// The rank is about to be killed. An error would only make it add a message.
	case p == nil && r.command == pmix.CmdJobInfo:
		// Every libpmix fails at once if it is given another name than its own.
		r.send(r.encoder().Text(r.refusal.Error()))
	case p == nil:
		r.finish(r.refusal)
	case p.client != r.client:
		r.finish(refuse(pmix.StatusNoPermission, "this connection has finalized"))
	case r.decoded():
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

// decoded reports whether the request's fields were sound, and answers it if they were not.
func (r *request) decoded() bool {
	err := r.Err()
	if err == nil {
		return true
	}
	r.proc.logf(trouble, "cannot read a %v request from %s: %v", r.command, r.library(), err)
	if errors.Is(err, pmix.ErrUnknownType) {
		r.finish(refuse(pmix.StatusUnsupported, "%v", err))
	} else {
		r.finish(refuse(pmix.StatusUnpackFailure, "%v", err))
	}
	return false
}

// accepted is decoded, with a line in the log. Values are never logged, since some are secret.
func (r *request) accepted(format string, args ...any) bool {
	if r.Err() == nil && r.server.log.wants(debug3) {
		r.proc.logf(debug3, "%v %s", r.command, fmt.Sprintf(format, args...))
	}
	return r.decoded()
}

func (r *request) unsupported(what string) {
	r.proc.logf(trouble, "%s asked for %s, which is not supported", r.library(), what)
	r.finish(pmix.StatusUnsupported)
}

func (c *client) encoder() *pmix.Encoder { return c.handshake.Format.NewEncoder() }

func (r *request) ok() *pmix.Encoder { return r.encoder().Status(pmix.StatusOK) }

func (r *request) send(e *pmix.Encoder) {
	if !r.unanswered() {
		r.write(pmix.Frame{Tag: r.tag, Payload: e.Payload()}.Append(nil))
	}
}

func (r *request) unanswered() bool { return r.tag == pmix.TagUnanswered && r.handshake.IsGo() }

// finish answers with a status alone. Only a Go rank can be told the reason as well.
func (r *request) finish(err error) {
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
	if r.proc != nil {
		r.proc.logf(debug3, "%v failed: %v", r.command, err)
		if r.unanswered() { // the rank will never know, and its peers would wait for it
			r.proc.raiseAbort(1, fmt.Sprintf("its %v failed: %v", r.command, err))
		}
	}
	r.send(reply)
}
