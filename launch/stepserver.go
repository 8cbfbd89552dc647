package launch

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/procstat"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/boot"
	"github.com/gompi-hpc/gompi/launch/internal/control"
	"github.com/gompi-hpc/gompi/launch/internal/handover"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/signals"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// serveInStep is the task of the daemons' step on the launcher's host. It starts that host's
// guard and passes it every signal, and meanwhile serves the controller that the launcher at address hands over.
// It is the guard's parent because Slurm kills what is left on a host once the task has ended.
func serveInStep(address, script string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	link, linkErr := handover.Dial(address) // if this fails, the launcher keeps the controller
	caught := signals.Catch()
	guard := exec.Command(self, boot.RoleArgument, boot.RoleGuard, boot.RemoteArgument)
	guard.Stdin, guard.Stderr = os.Stdin, os.Stderr
	if err := guard.Start(); err != nil {
		return err
	}
	go signals.Forward(caught, guard.Process)
	guardGone := make(chan struct{})
	go func() {
		_ = guard.Wait()
		close(guardGone)
	}()
	defer func() { <-guardGone }()
	if linkErr != nil {
		return nil
	}
	defer link.Close()

	taken := make(chan *dvmServer, 1)
	go func() {
		s, err := takeOver(link, watchProcess(script))
		if err != nil {
			link.Close() // the launch has failed, or the launcher now says that it has
		}
		taken <- s
	}()
	select {
	case <-guardGone:
	case s := <-taken:
		if s != nil {
			s.serveLauncher()
		}
	}
	return nil
}

// watchProcess returns a test of whether the process with this id has ended. Of one that is not there now, it never says so.
func watchProcess(id string) (ended func() bool) {
	pid, _ := strconv.Atoi(id)
	first, unknown := procstat.Read(pid)
	return func() bool {
		now, err := procstat.Read(pid)
		return unknown == nil && (err != nil || now.Started != first.Started || now.Exited())
	}
}

// takeOver receives the daemons and the listener, and starts to serve them.
func takeOver(link *handover.Link, scriptEnded func() bool) (_ *dvmServer, err error) {
	config, err := settings.Load(os.Environ())
	if err != nil {
		return nil, err
	}
	var hosts []place.Host
	daemons := new(boot.Daemons)
	defer func() {
		if err != nil {
			daemons.Close(true)
		}
	}()
	for {
		m, sock, err := link.Receive()
		if err != nil {
			return nil, err
		}
		spec := m.GetBoot()
		if len(spec.GetHosts()) == 0 {
			listener, err := fileListener(sock)
			if err != nil {
				return nil, err
			}
			controller := control.New(hosts, daemons)
			controller.WatchScript(scriptEnded)
			return startDVMServer(spec.GetName(), listener, controller, link), nil
		}
		hosts = append(hosts, wire.PlaceHosts(spec.Hosts)...)
		if err := daemons.Adopt(sock, config.PeerTimeout); err != nil {
			return nil, err
		}
	}
}

func fileListener(sock *os.File) (*net.UnixListener, error) {
	defer sock.Close()
	listener, err := net.FileListener(sock)
	if err != nil {
		return nil, err
	}
	local, isLocal := listener.(*net.UnixListener)
	if !isLocal {
		return nil, errors.New("the listener is not a Unix socket")
	}
	return local, nil
}

// serveLauncher returns when the DVM has ended.
func (s *dvmServer) serveLauncher() {
	go s.followLauncher()
	result := &wire.Result{}
	if hostFailed := s.closeWhenDone(); hostFailed {
		result.Code = 1
	}
	_ = s.launcher.Send(&wire.Message{Body: &wire.Message_Result{Result: result}})
}

func (s *dvmServer) followLauncher() {
	for {
		m, _, err := s.launcher.Receive()
		switch {
		case err != nil:
			// Slurm may have killed the launcher with its script, while it gives the ranks time to finish.
			s.listener.Close()
			time.Sleep(grace.SignalSkew)
			if !s.controller.Terminating() {
				s.stop()
			}
			return
		case m.GetSignal() != nil:
			s.terminate()
		default:
			s.stop()
		}
	}
}
