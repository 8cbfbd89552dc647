package launch

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/launch/internal/console"
	"github.com/gompi-hpc/gompi/launch/internal/control"
	"github.com/gompi-hpc/gompi/launch/internal/handover"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// lastOutputTime is how long a DVM that is stopped waits for a reader of lent streams.
const lastOutputTime = 5 * time.Second

// How much of the limit on descriptors admits one client, one job with lent streams, and one greeting.
// They use one, three more and up to seven, so over a quarter of the limit is left for the hosts.
const (
	descriptorsPerClient   = 2
	descriptorsPerLoan     = 32
	descriptorsPerGreeting = 64
)

// A dvmServer gives a controller the clients that call at a DVM's address.
type dvmServer struct {
	name       string // empty if it only serves one "gompi run"
	listener   *net.UnixListener
	controller *control.Controller
	launcher   *handover.Link // nil unless the server is in the daemons' step
	stopped    chan struct{}
	stopOnce   sync.Once

	connections, loans, greetings *quota

	mu      sync.Mutex
	clients map[*wire.Conn]bool
	lent    map[chan struct{}]bool // for each job with lent streams, closed at their end
}

func startDVMServer(name string, listener *net.UnixListener, controller *control.Controller, launcher *handover.Link) *dvmServer {
	s := &dvmServer{
		name: name, listener: listener, controller: controller, launcher: launcher,
		stopped: make(chan struct{}), clients: map[*wire.Conn]bool{}, lent: map[chan struct{}]bool{},
		connections: newQuota(descriptorsPerClient),
		loans:       newQuota(descriptorsPerLoan),
		greetings:   newQuota(descriptorsPerGreeting),
	}
	go s.accept()
	return s
}

func (s *dvmServer) terminate() { s.controller.Terminate() }

func (s *dvmServer) stop() { s.stopOnce.Do(func() { close(s.stopped) }) }

// accept leaves a client waiting until there is room, since the kernel would drop streams that do not fit.
func (s *dvmServer) accept() {
	for {
		s.greetings.take()
		s.connections.take()
		sock, err := s.listener.AcceptUnix()
		if err == nil {
			go s.serve(sock)
			continue
		}
		s.greetings.give()
		s.connections.give()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		time.Sleep(50 * time.Millisecond) // out of descriptors after all
	}
}

func (s *dvmServer) serve(sock *net.UnixConn) {
	defer s.connections.give()
	session := s.greet(sock)
	s.greetings.give()
	session()
}

// greet decides who relays a client's streams, and returns the rest of the work.
// Only a server in a step outlives a script, so any other leaves them to the client.
func (s *dvmServer) greet(sock *net.UnixConn) (session func()) {
	streams, err := checkPeer(sock, s.name, nil)
	if streams != nil && (err != nil || s.launcher == nil) {
		streams.Close()
		streams = nil
	}
	switch {
	case err != nil:
		return func() { sock.Close() }
	case streams == nil:
		return func() { s.answer(sock) }
	case s.loans.tryTake():
		return func() { s.runWithStreams(wire.NewConn(sock), *streams) }
	}
	conn, pid, err := startConsole(sock, *streams)
	if err != nil {
		return func() { refuse(wire.NewConn(sock), err) }
	}
	sock.Close()
	return func() { s.runThroughChild(conn, pid) }
}

func refuse(client *wire.Conn, cause error) {
	defer client.Close()
	_, _ = client.Receive() // or the client could not finish sending
	text := fmt.Sprintf("the DVM cannot start a process for the job's output: %v", cause)
	client.Send(&wire.Message{Body: &wire.Message_Result{Result: &wire.Result{Code: 1, Error: []byte(text)}}})
}

func (s *dvmServer) answer(sock *net.UnixConn) {
	conn := wire.NewConn(sock)
	m, _ := conn.Receive()
	switch {
	case m.GetSubmit() != nil:
		s.run(conn, m.GetSubmit())
	case m.GetQuery().GetStop():
		conn.Send(s.status())
		s.addClient(conn) // it waits to be closed
		if s.launcher != nil {
			_ = sendSocket(s.launcher, m, sock) // only the launcher sees the step end
		}
		s.stop()
	case m.GetQuery() != nil:
		conn.Send(s.status())
		conn.Close()
	default:
		conn.Close()
	}
}

func (s *dvmServer) run(client *wire.Conn, submit *wire.Submit) {
	s.addClient(client)
	s.controller.Run(client, submit)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.clients, client)
}

func (s *dvmServer) addClient(conn *wire.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clients[conn] = true
}

func (s *dvmServer) runWithStreams(client *wire.Conn, streams console.Streams) {
	defer s.loans.give()
	m, _ := client.Receive()
	if m.GetSubmit() == nil {
		streams.Close()
		client.Close()
		return
	}
	written := s.expectOutput()
	defer written()
	consoleEnd, controllerEnd := net.Pipe()
	go s.controller.Run(wire.NewConn(controllerEnd), m.GetSubmit())
	console.Serve(client, wire.NewConn(consoleEnd), streams, m.GetSubmit())
}

func (s *dvmServer) runThroughChild(conn *wire.Conn, pid int) {
	m, _ := conn.Receive()
	written := s.expectOutput()
	defer written()
	if m.GetSubmit() != nil {
		s.controller.Run(conn, m.GetSubmit())
	}
	conn.Close()
	_, _ = syscall.Wait4(pid, nil, 0, nil) // the child has told the client how it went
}

// expectOutput keeps the server from ending until a job's lent streams have been written.
func (s *dvmServer) expectOutput() (written func()) {
	done := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lent[done] = true
	return func() {
		close(done)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.lent, done)
	}
}

func (s *dvmServer) status() *wire.Message {
	status := s.controller.Status()
	if s.launcher != nil {
		status.Pid = int32(s.launcher.PeerPID)
	}
	return &wire.Message{Body: &wire.Message_Status{Status: status}}
}

func (s *dvmServer) wait() { s.closeWhenDone() }

// closeWhenDone ends the jobs and the daemons when it is time, and lets the clients hear of it.
func (s *dvmServer) closeWhenDone() (hostFailed bool) {
	select {
	case <-s.stopped:
	case <-s.controller.Dead():
	}
	s.listener.Close()
	reason := ""
	if s.name != "" {
		reason = fmt.Sprintf("DVM %s is being stopped", s.name)
	}
	hostFailed = s.controller.Close(reason)

	var flushed sync.WaitGroup
	s.mu.Lock()
	for conn := range s.clients {
		flushed.Go(conn.Close)
	}
	for done := range s.lent {
		flushed.Go(func() { s.awaitOutput(done) })
	}
	s.mu.Unlock()
	flushed.Wait()
	return hostFailed
}

// awaitOutput gives a slow reader all the time that it needs, unless the DVM is stopped.
func (s *dvmServer) awaitOutput(done <-chan struct{}) {
	select {
	case <-done:
		return
	case <-s.stopped:
	}
	select {
	case <-done:
	case <-time.After(lastOutputTime):
	}
}
