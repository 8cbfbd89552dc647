package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"
	"unicode/utf8"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/launch/internal/control"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

const maxDVMName = 64

// dvmAddress is in the abstract namespace, so that even SIGKILL leaves no file.
func dvmAddress(name string) (string, error) {
	if len(name) > maxDVMName || !utf8.ValidString(name) {
		return "", fmt.Errorf("a DVM's name is text of at most %d bytes", maxDVMName)
	}
	return fmt.Sprintf("gompi-dvm/%d/%s", os.Geteuid(), name), nil
}

// greet is run by both ends of a DVM's socket. Anyone can connect to an abstract
// address, or listen on one, so each asks the kernel who the other is before it
// sends anything. They then check that their releases can work together.
func greet(link *socket.Conn, name string) (*wire.Conn, error) {
	peer, err := link.Peer()
	if err != nil {
		return nil, err
	}
	if int(peer.Uid) != os.Geteuid() {
		return nil, fmt.Errorf("the address of DVM %s is held by user %d; choose another --name", name, peer.Uid)
	}
	host, _ := os.Hostname()
	self := hello.New(hello.Identity{Role: hello.Tool, Job: name}, host)
	var answer [hello.Size]byte
	if _, err = link.Write(self.Encode()[:]); err == nil {
		_, err = io.ReadFull(link, answer[:])
	}
	if err != nil {
		return nil, fmt.Errorf("DVM %s is stopping", name)
	}
	other, err := hello.Decode(&answer)
	if err == nil {
		_, err = hello.Agree(self, other)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use DVM %s: %w; end it with kill %d", name, err, peer.Pid)
	}
	return wire.NewConn(link), nil
}

// serveDVM is the background process that DVM.Start makes.
func serveDVM() error {
	starter, err := wire.FileConn(os.NewFile(wire.InheritedFD, "starter"))
	if err != nil {
		return err
	}
	defer starter.Close()
	m, err := starter.Receive()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	s, err := startDVM(ctx, starter, m.GetBoot())
	if err != nil {
		starter.Send(wire.NewFailure(0, 1, err.Error()))
		return nil
	}
	s.stop = stop
	go s.accept()
	_ = os.Chdir("/") // do not keep a file system busy
	starter.Send(s.status())
	select {
	case <-ctx.Done():
	case <-s.controller.Dead():
	}
	s.close()
	return nil
}

type dvmServer struct {
	name       string
	listener   *socket.Listener
	controller *control.Controller
	stop       func()

	mu      sync.Mutex
	clients map[*wire.Conn]bool
}

func startDVM(ctx context.Context, starter *wire.Conn, spec *wire.Boot) (*dvmServer, error) {
	address, err := dvmAddress(spec.GetName())
	if err != nil {
		return nil, err
	}
	listener, err := socket.ListenLocal(address, socket.Stream)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("DVM %s is already running; stop it with gompi dvm stop, or choose another --name", spec.Name)
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = starter.Receive() // returns if "gompi dvm start" is interrupted
	}()
	controller, err := startController(ctx, wire.PlaceHosts(spec.Hosts), spec.Launcher)
	return &dvmServer{name: spec.Name, listener: listener, controller: controller, clients: map[*wire.Conn]bool{}}, err
}

func (s *dvmServer) accept() {
	for {
		link, err := s.listener.Next()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors: clients wait until a job ends
			time.Sleep(50 * time.Millisecond)
			continue
		}
		go s.serve(link)
	}
}

func (s *dvmServer) serve(link *socket.Conn) {
	conn, err := greet(link, s.name)
	if err != nil {
		link.Close()
		return
	}
	m, _ := conn.Receive()
	switch {
	case m.GetSubmit() != nil:
		s.locked(func() { s.clients[conn] = true })
		s.controller.Run(conn, m.GetSubmit())
		s.locked(func() { delete(s.clients, conn) })
	case m.GetQuery().GetStop():
		conn.Send(s.status())
		s.locked(func() { s.clients[conn] = true }) // it waits to be closed
		s.stop()
	default:
		conn.Send(s.status())
		conn.Close()
	}
}

func (s *dvmServer) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *dvmServer) status() *wire.Message {
	return &wire.Message{Body: &wire.Message_Status{Status: s.controller.Status()}}
}

// close ends the jobs and the daemons, and lets the clients hear of it.
func (s *dvmServer) close() {
	s.listener.Close()
	s.controller.Close(fmt.Sprintf("DVM %s is being stopped", s.name))
	var flushed sync.WaitGroup
	s.locked(func() {
		for conn := range s.clients {
			flushed.Go(conn.Close)
		}
	})
	flushed.Wait()
}
