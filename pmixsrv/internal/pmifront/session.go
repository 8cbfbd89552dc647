package pmifront

import (
	"bufio"
	"errors"
	"fmt"
	"strconv"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/net/socket"
	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// session is the conversation on one rank's PMI socket.
type session struct {
	server *server.Server
	rank   *server.Rank
	job    *jobState

	in       *bufio.Reader
	conn     *socket.Conn
	byPort   bool // the connection is one process's own
	sender   int  // the process that wrote the last request
	owner    int  // the process that called init
	version  int  // 1 or 2 between init and finalize, and 0 otherwise
	refused  int  // the last process whose init was refused
	putBytes int  // since init
	rings    int
	run      uint32 // which of the rank's programs has called init

	// A PMI-1 spawn whose later programs are still to come.
	apps   []pmix.App
	preput map[string]string
}

// errNoReply is the outcome of a request that its client expects no answer to.
var errNoReply = errors.New("no reply")

// serve lasts as long as the socket.
func (c *session) serve() {
	c.in = bufio.NewReaderSize(c, 256) // most ranks never use it
	for {
		err := c.step()
		if errors.Is(err, pmi.ErrLimit) || errors.Is(err, pmi.ErrMalformed) {
			c.unreadable(err)
		}
		if errors.Is(err, server.ErrJobEnding) {
			<-c.server.Context().Done() // the rank is about to be killed, and an error would only make it add a message
		}
		if err != nil {
			return
		}
	}
}

// Read feeds c.in.
func (c *session) Read(b []byte) (n int, err error) {
	if c.byPort {
		return c.conn.Read(b)
	}
	n, c.sender, err = c.conn.ReadWithSender(b)
	return n, err
}

// atV1Line waits for a request, and tells a PMI-1 line from PMI-2's, which starts with its length.
func (c *session) atV1Line() bool {
	first, _ := c.in.Peek(1) // the read that follows meets the error again
	return string(first) == "c"
}

// dialect is one version of the protocol.
type dialect struct {
	read   func(*bufio.Reader) (pmi.Message, error)
	handle func(*session, pmi.Message) (pmi.Message, error)
	write  func(pmi.Message, []byte) []byte
}

var (
	v1 = dialect{pmi.ReadV1, (*session).handleV1, pmi.Message.AppendV1}
	v2 = dialect{pmi.ReadV2, (*session).handleV2, pmi.Message.AppendV2}
)

// step reads one request and answers it.
func (c *session) step() error {
	d := v1
	if c.version == 2 && !c.atV1Line() {
		d = v2
	}
	request, err := d.read(c.in)
	if err != nil {
		return err
	}
	c.rank.Logf(steplog.Debug3, "PMI %s %s", request.Command, request.Get("key")) // values may be secret
	reply, err := d.handle(c, request)
	switch {
	case errors.Is(err, errNoReply):
		return nil
	case errors.Is(err, server.ErrJobEnding):
		return err
	case err != nil:
		c.rank.Logf(steplog.Debug3, "PMI %s failed: %v", request.Command, err)
		c.server.Do(func() { c.rank.RefusedRequest(action(request), err) })
		reply = reply.WithInt("rc", 1)
	default:
		reply = reply.WithInt("rc", 0)
	}
	_, err = c.conn.Write(d.write(reply, nil))
	return err
}

// action completes "rank 3 cannot ...".
func action(request pmi.Message) string {
	switch request.Command {
	case "init":
		return "call MPI_Init"
	case "spawn":
		return "spawn"
	}
	return "use PMI's " + request.Command
}

// unreadable fails a rank that is in MPI. Before init, the bytes may be any program's mistake.
func (c *session) unreadable(cause error) {
	c.rank.Logf(steplog.Trouble, "cannot read its PMI socket: %v", cause)
	if c.version == 0 {
		return
	}
	c.server.Do(func() { c.rank.BadMessage(cause) })
}

func (c *session) init(request pmi.Message) (pmi.Message, error) {
	version, subversion := 1, 1
	if request.Get("pmi_version") == "2" {
		version, subversion = 2, 0
	}
	reply := pmi.New("response_to_init").WithInt("pmi_version", version).WithInt("pmi_subversion", subversion)
	if version == c.version && (c.byPort || c.sender == c.owner && c.sender != 0) {
		c.rank.Logf(steplog.Debug2, "init again, for another session")
		return reply, nil
	}
	if err := c.startRun(fmt.Sprint("PMI-", version), c.sender); err != nil {
		c.refused = c.sender
		return pmi.New("refused"), err // clients check an answer's name, but not all check its rc
	}
	c.version = version
	c.putBytes, c.apps = 0, nil
	c.owner, c.refused = c.sender, 0
	segments := mpichSegments(c.storeName(), c.job.node())
	c.server.Do(func() {
		for _, path := range segments {
			_ = c.server.Files.Track(path, false) // past the limit on paths, the file merely stays
		}
	})
	return reply, nil
}

// fromRefused reports whether the last request is from a process whose init was refused. MPICH 4 goes on after that.
func (c *session) fromRefused() bool { return c.refused != 0 && c.sender == c.refused }

// abortJob ends only the process if its init was refused, which is no fault of the rank. MPICH 4 waits to be killed.
func (c *session) abortJob(code int, message string) {
	switch {
	case c.fromRefused():
		_ = syscall.Kill(c.sender, syscall.SIGKILL) // it may have exited
	case c.version != 0:
		c.server.Do(func() { c.rank.Abort(c.sender, code, message) })
	}
}

func (c *session) leave() {
	c.version = 0
	c.finalize()
}

func unsupported(request pmi.Message) error {
	return wire.Refuse(pmix.StatusUnsupported, "its library asked for %s, which is not supported", request.Command)
}

// countPut counts a put against the rank's limit.
func (c *session) countPut(key, value string) error {
	const entryCost = 64
	c.putBytes = min(c.putBytes+len(key)+len(value)+entryCost, server.MaxCommitted+1)
	if c.putBytes > server.MaxCommitted {
		return wire.Refuse(pmix.StatusOutOfResource, "a rank may put at most %d MiB", server.MaxCommitted>>20)
	}
	return nil
}

func (c *session) put(key, value string) error {
	err := c.countPut(key, value)
	if err == nil {
		c.putShared(key, value)
	}
	return err
}

// storeName differs for each program that the ranks run in turn. MPICH 5 names its shared memory after it, and
// would otherwise hang if one rank began the next program before another had removed that of the last.
func (c *session) storeName() string {
	if c.run <= 1 {
		return c.rank.Job().Name
	}
	return fmt.Sprintf("%s.run%d", c.rank.Job().Name, c.run)
}

// get reads the store of the rank's own job, which an empty name also means.
func (c *session) get(job, key string) (string, bool) {
	if job != "" && job != c.rank.Job().Name && job != c.storeName() {
		return "", false
	}
	value, found := c.getShared(key)
	if key != keyProcessMapping {
		return value, found
	}
	if !found {
		value = c.job.mapping()
	}
	return value, value != ""
}

// numbered returns the values of the fields prefix+first, prefix+(first+1) and so on.
func numbered(m pmi.Message, prefix string, first int) (values []string) {
	for _, f := range m.Fields {
		if f.Key == prefix+strconv.Itoa(first+len(values)) {
			values = append(values, f.Value)
		}
	}
	return values
}

// pairsOf joins two numbered series of fields.
func pairsOf(m pmi.Message, keyPrefix, valuePrefix string) map[string]string {
	pairs, values := map[string]string{}, numbered(m, valuePrefix, 0)
	for i, key := range numbered(m, keyPrefix, 0) {
		if i < len(values) {
			pairs[key] = values[i]
		}
	}
	return pairs
}

// newApp translates a program to spawn.
func newApp(command string, args []string, count int, info map[string]string) pmix.App {
	return pmix.App{Command: command, Args: append([]string{command}, args...), Count: int32(count), Infos: pmix.SpawnInfos(info)}
}
