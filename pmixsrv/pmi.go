package pmixsrv

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/gompi-hpc/gompi/internal/pmi"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The PMI service, for MPICH and its relatives. Each program that a rank runs opens with a PMI-1
// init line, which chooses PMI-1 or PMI-2 until it finalizes. Requests are answered one at a time.
// There are no group barriers (PMI 1.2), and no reading of another job's store.

// pmiSession is the conversation on one rank's PMI socket.
type pmiSession struct {
	*proc
	in       *bufio.Reader
	conn     net.Conn
	version  int  // 1 or 2 between init and finalize, and 0 otherwise
	intruder bool // the last request was an init that was refused
	putBytes int  // since init
	rings    int

	// A PMI-1 spawn whose later programs are still to come.
	apps   []pmix.App
	preput map[string]string
}

// errNoReply is the outcome of a request that its client expects no answer to.
var errNoReply = errors.New("no reply")

// servePMI serves a rank's PMI socket until it ends.
func (s *Server) servePMI(p *proc, conn net.Conn) {
	c := &pmiSession{proc: p, conn: conn, in: bufio.NewReaderSize(conn, 256)} // most ranks never use it
	for {
		err := c.step()
		if errors.Is(err, pmi.ErrLimit) || errors.Is(err, pmi.ErrMalformed) {
			c.unreadable(err)
		}
		if errors.Is(err, errJobEnding) {
			<-s.ctx.Done() // the rank is about to be killed, and an error would only make it add a message
		}
		if err != nil {
			return
		}
	}
}

// step reads one request and answers it.
func (c *pmiSession) step() error {
	read, write, handle := pmi.ReadV1, pmi.Message.AppendV1, c.handleV1
	if c.version == 2 {
		read, write, handle = pmi.ReadV2, pmi.Message.AppendV2, c.handleV2
	}
	request, err := read(c.in)
	if err != nil {
		return err
	}
	c.logf(debug3, "PMI %s %s", request.Command, request.Get("key")) // values may be secret
	reply, err := handle(request)
	switch {
	case errors.Is(err, errNoReply):
		return nil
	case errors.Is(err, errJobEnding):
		return err
	case err != nil:
		c.logf(debug3, "PMI %s failed: %v", request.Command, err)
		reply = reply.WithInt("rc", 1)
	default:
		reply = reply.WithInt("rc", 0)
	}
	_, err = c.conn.Write(write(reply, nil))
	return err
}

// unreadable fails a rank that is in MPI. Before init, the bytes may be any program's mistake.
func (c *pmiSession) unreadable(cause error) {
	c.logf(trouble, "cannot read its PMI socket: %v", cause)
	if c.version == 0 {
		return
	}
	c.server.locked(func() {
		c.excused = true
		c.server.raise(&wire.Fault{Kind: wire.Fault_DIED, Job: c.job.id, Ranks: fmt.Sprint(c.rank), Text: badMessageText(cause), ExitCode: 1})
	})
}

func (c *pmiSession) init(request pmi.Message) (pmi.Message, error) {
	version, subversion := 1, 1
	if request.Get("pmi_version") == "2" {
		version, subversion = 2, 0
	}
	if err := c.attach(fmt.Sprint("PMI-", version)); err != nil {
		c.logf(trouble, "refused a PMI client: %v", err)
		c.intruder = true
		return pmi.New("refused"), err // clients check an answer's name, but not all check its rc
	}
	c.version, c.putBytes, c.apps = version, 0, nil
	segments := mpichSegments(c.job.name, pmiNodes(c.job.ranks)[c.server.cfg.Node])
	c.server.locked(func() {
		for _, path := range segments {
			_ = c.server.trackFile(path, false) // past the limit on paths, the file merely stays
		}
	})
	return pmi.New("response_to_init").WithInt("pmi_version", version).WithInt("pmi_subversion", subversion), nil
}

func (c *pmiSession) leave() {
	c.version = 0
	c.finalize()
}

func (c *pmiSession) unsupported(request pmi.Message) error {
	c.logf(trouble, "asked for PMI's %s, which is not supported", request.Command)
	return pmix.StatusUnsupported
}

// charge counts a put against the rank's limit.
func (c *pmiSession) charge(key, value string) error {
	const entryCost = 64
	if c.putBytes = min(c.putBytes+len(key)+len(value)+entryCost, maxCommitted+1); c.putBytes > maxCommitted {
		c.logf(trouble, "has put more than the limit of %d MiB", maxCommitted>>20)
		return pmix.StatusOutOfResource
	}
	return nil
}

func (c *pmiSession) put(key, value string) error {
	err := c.charge(key, value)
	if err == nil {
		c.putShared(key, value)
	}
	return err
}

// get reads the store of the rank's own job, which an empty name also means.
func (c *pmiSession) get(job, key string) (string, bool) {
	if job != "" && job != c.job.name {
		return "", false
	}
	value, found := c.getShared(key)
	if key != keyProcessMapping {
		return value, found
	}
	if !found {
		value = processMapping(c.job.ranks)
		c.server.locked(func() { c.job.pairs[key] = value })
	}
	return value, value != ""
}

func (c *pmiSession) appNumber() int {
	number, _, _ := c.job.app(c.rank)
	return number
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

// pmiApp translates a program to spawn. Of MPI's info keys, only wdir and host have an effect.
func pmiApp(command string, args []string, count int, info map[string]string) pmix.App {
	return pmix.App{
		Command: command, Args: append([]string{command}, args...), Count: int32(count), Dir: info["wdir"],
		Infos: []pmix.Info{{Key: keyHost, Value: pmix.String(info["host"])}},
	}
}
