//go:build cgo

package binding

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
)

const (
	errName    errorClass = "MPI_ERR_NAME"
	errPort    errorClass = "MPI_ERR_PORT"
	errService errorClass = "MPI_ERR_SERVICE"
)

const (
	// maxPortName suits every ABI, since a name may be passed to a program of another.
	maxPortName = 255
	// maxServiceName leaves room for a prefix in a key of PMIx.
	maxServiceName = 480
	// connectPatience is how long MPI_Comm_connect waits for an accept, unless a hint says otherwise.
	connectPatience = 10 * time.Minute
)

// ports are those that this process has open, by name.
var ports = map[string]*core.Port{}

func openPort() *core.Port {
	port, err := session.OpenPort(maxPortName)
	if err != nil {
		raise(errPort, "%v", err)
	}
	return port
}

func portNamed(name string) *core.Port {
	if ports[name] == nil {
		raise(errPort, "this process has no open port of that name")
	}
	return ports[name]
}

// OpenPort is MPI_Open_port.
func (c *Call) OpenPort(hints Handle, name Text) {
	checkHints(hints)
	name.set("", 0) // a null pointer must leave no port behind
	port := openPort()
	ports[port.Name()] = port
	name.set(port.Name(), maxPortName)
}

// ClosePort is MPI_Close_port.
func (c *Call) ClosePort(name string) {
	port := portNamed(name)
	delete(ports, name)
	if err := port.Close(); err != nil {
		raise(errPort, "%v", err)
	}
}

// closePorts turns away the groups that would wait for a process that has finalized.
func closePorts() {
	for _, port := range ports {
		_ = port.Close() // nothing is lost
	}
	clear(ports)
}

// CommAccept is MPI_Comm_accept.
func (c *Call) CommAccept(name Strings, hints Handle, root int, comm *Comm, handle Ref) {
	var port *core.Port
	leader := comm.leader(errRoot, "root", root, func() {
		checkHints(hints)
		port = portNamed(name.one())
	})
	c.join(handle, errPort, func() (*core.Intercomm, error) { return comm.core.AcceptAt(leader, port) })
}

// CommConnect is MPI_Comm_connect.
func (c *Call) CommConnect(name Strings, hints Handle, root int, comm *Comm, handle Ref) {
	var port string
	var patience time.Duration
	leader := comm.leader(errRoot, "root", root, func() { port, patience = name.one(), patienceIn(hints) })
	c.join(handle, errPort, func() (*core.Intercomm, error) { return comm.core.ConnectTo(leader, port, patience) })
}

func patienceIn(hints Handle) time.Duration {
	text := hint(hints, "timeout")
	if text == "" {
		return connectPatience
	}
	seconds, err := strconv.ParseInt(text, 10, 32)
	if err != nil || seconds < 1 {
		raise(errInfoValue, "the hint timeout is %q; it must be a positive number of seconds", text)
	}
	return time.Duration(seconds) * time.Second
}

// CommJoin is MPI_Comm_join. Each process offers a port, and the one whose name comes first accepts.
func (c *Call) CommJoin(fd int, handle Ref) {
	handle.setHandle(comms.null)
	c.target = c.blamed()
	c.comm = self
	port, alone := openPort(), self.core
	defer port.Close()
	c.join(handle, errPort, func() (*core.Intercomm, error) {
		var other string
		err := alone.AwaitFunc("Join", func() (err error) {
			other, err = swapPortNames(socket(fd), port.Name())
			return err
		})
		switch {
		case err != nil:
			return nil, err
		case port.Name() < other:
			return alone.AcceptAt(core.Leader{}, port)
		}
		return alone.ConnectTo(core.Leader{}, other, connectPatience)
	}).errhandler = c.target.errhandler
}

// swapPortNames reads no more than the other process writes, so that the program can go on with the socket.
func swapPortNames(s socket, own string) (string, error) {
	record := make([]byte, maxPortName)
	copy(record, own)
	err := s.writeAll(record)
	if err == nil {
		_, err = io.ReadFull(s, record)
	}
	if err != nil {
		return "", fmt.Errorf("descriptor %d is not a socket whose other end is in MPI_Comm_join: %w", s, err)
	}
	return strings.TrimRight(string(record), "\x00"), nil
}

// A socket is the program's, and may or may not block. Go must not change that.
type socket int

func (s socket) Read(b []byte) (int, error) {
	n, err := s.whenReady(unix.POLLIN, func() (int, error) { return unix.Read(int(s), b) })
	if n == 0 {
		return 0, cmp.Or(err, io.EOF)
	}
	return n, err
}

func (s socket) writeAll(b []byte) error {
	for len(b) > 0 {
		n, err := s.whenReady(unix.POLLOUT, func() (int, error) { return unix.SendmsgN(int(s), b, nil, nil, unix.MSG_NOSIGNAL) })
		if err != nil {
			return err
		}
		b = b[n:]
	}
	return nil
}

func (s socket) whenReady(event int16, transfer func() (int, error)) (int, error) {
	for {
		n, err := transfer()
		if !errors.Is(err, unix.EAGAIN) && !errors.Is(err, unix.EINTR) {
			return max(n, 0), err
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(s), Events: event}}, -1) // the transfer finds any error
	}
}

// nameService runs a request about a service, whose failure has the given class.
func nameService(class errorClass, service string, hints Handle, request func(*core.Session) error) {
	checkHints(hints)
	if len(service) > maxServiceName {
		raise(class, "the service's name has %d characters, over the limit of %d", len(service), maxServiceName)
	}
	s := session
	var err error
	unlocked(func() { err = request(s) })
	if err != nil {
		raise(class, "%v", err)
	}
}

// PublishName is MPI_Publish_name.
func (c *Call) PublishName(service string, hints Handle, port string) {
	nameService(errService, service, hints, func(s *core.Session) error { return s.PublishPort(forever, service, port) })
}

// UnpublishName is MPI_Unpublish_name.
func (c *Call) UnpublishName(service string, hints Handle, _ string) {
	nameService(errService, service, hints, func(s *core.Session) error { return s.UnpublishPort(forever, service) })
}

// LookupName is MPI_Lookup_name.
func (c *Call) LookupName(service string, hints Handle, name Text) {
	var port string
	nameService(errName, service, hints, func(s *core.Session) (err error) {
		port, err = s.LookupPort(forever, service)
		return err
	})
	name.set(port, limitOf("MPI_MAX_PORT_NAME"))
}
