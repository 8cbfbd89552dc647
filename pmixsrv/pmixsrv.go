// Package pmixsrv is the process manager's side of PMIx and PMI for one step.
//
// A step has one [Head], wherever it was launched from, and one [Server] on each node. A server
// joins the head with the step's token and gets the step key and the rank map. Its ranks then
// connect, commit data, fence and fetch each other's data. A server leaves when its ranks have
// exited, which may be long before the others do. Jobs made by MPI_Comm_spawn live in the head and
// servers of the step that made them. Any number of heads and servers can share a process.
//
// This package is only the entry points for the Slurm plugin and the launcher. Under internal:
//
//	head           joins, names and placement; head/blame chooses the fault that is reported
//	server         a node's ranks and their data; server/fence runs fences
//	pmixfront      PMIx, translated into calls on the server
//	pmifront       PMI-1 and PMI-2, likewise
//	native         where the ranks of other MPIs are, and whether they have stalled
//	wire, link     the messages between head and servers, which share no state, and their connections
//
// It does not know Slurm, start a step's first ranks, forward their output or carry MPI messages.
package pmixsrv

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/cleanup"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/head"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/probe"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/pmifront"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/pmixfront"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

type (
	// Job describes the ranks that a step starts with.
	Job = head.Job
	// HeadConfig is what a host gives to StartHead or, without Listener and Token, to NewRelayedHead.
	HeadConfig = head.Config
	// ServerConfig is what a host gives to StartServer.
	ServerConfig = server.Config
	// A Universe is the hosts that spawned ranks may use.
	Universe = head.Universe
	// A Host is one of them.
	Host = head.Host
	// A Share is how many ranks a host is about to get.
	Share = head.Share
	// A Relay is a connection that the host carries over one of its own.
	Relay = link.Relay
	// Summary is what a site may log of a step.
	Summary = wire.Summary
)

// Head coordinates the servers of one step.
type Head struct{ core *head.Head }

// StartHead starts serving cfg.Listener and returns at once.
func StartHead(cfg HeadConfig) (*Head, error) { return wrapHead(head.Start(cfg)) }

// NewRelayedHead makes a head that listens on no port. ServeRelays must follow.
func NewRelayedHead(cfg HeadConfig) (*Head, error) { return wrapHead(head.New(cfg)) }

func wrapHead(core *head.Head, err error) (*Head, error) {
	if err != nil {
		return nil, err
	}
	return &Head{core}, nil
}

// ServeRelays starts serving each node's relay, and returns at once.
func (h *Head) ServeRelays(relays []Relay) { h.core.ServeRelays(relays) }

// Fail ends the job for a reason that only the host knows, such as a time limit.
// The reason has no "gompi: " prefix.
func (h *Head) Fail(reason string, exitCode int) { h.core.Fail(reason, exitCode) }

// Cancel says that the job is being ended on purpose: no fault is reported from now on.
func (h *Head) Cancel() { h.core.Cancel() }

// Close stops the head once the ranks are gone. It first reports a fault that is still on its way.
// A job has also failed if a rank did and the others went on.
func (h *Head) Close() (exitCode int, failed bool) { return h.core.Close() }

// Server serves PMIx and PMI to the ranks of one step on one node.
type Server struct{ core *server.Server }

// StartServer returns at once and joins the head in the background.
func StartServer(cfg ServerConfig) (*Server, error) { return startServer(cfg, link.TCP{}) }

func startServer(cfg ServerConfig, network link.Network) (*Server, error) {
	loaded, _ := settings.Load(cfg.Environ) // the head reports a bad value
	core := server.New(cfg, loaded, network)
	pmixFront, err := pmixfront.Listen(core, loaded)
	if err != nil {
		return nil, err
	}
	core.Start(pmixFront, pmifront.New(core, loaded))
	core.WatchNode()
	return &Server{core}, nil
}

// ServeSampler makes this process a server's sampler, if args say that it was started as one.
func ServeSampler(args []string) (wasSampler bool) {
	if len(args) == 0 || args[0] != native.SamplerArgument {
		return false
	}
	native.ServeSampler(args[1:])
	return true
}

// TryPerf does to this process what a sampler does to a rank, and returns why the kernel refuses that.
func TryPerf() (sampleErr, breakpointErr error) { return probe.TryPerf() }

// AwaitHead returns once the head knows of this server, and so would notice its death, or
// once that has failed or is overdue: ranks that never call MPI need no head.
func (s *Server) AwaitHead() { serial.WaitFor(s.core.Joined(), grace.HeadJoin) }

// Register announces a rank before it runs and returns its environment: environ without
// another launcher's variables and with this server's. The server takes over pmi, its end of a
// socket pair, which may be nil; unless the environment has PMI_PORT, the host adds PMI_FD for the
// other end. Register never blocks.
func (s *Server) Register(rank int, pmi *os.File, environ []string) ([]string, error) {
	return s.core.Register(rank, pmi, environ)
}

// PassPMI gives a rank that is about to be forked its end of the PMI socket, unless Register has given it a port.
func PassPMI(cmd *exec.Cmd, socket *os.File) { server.PassPMI(cmd, socket) }

// Forking is for a host that learns a registered rank's process only once that runs. It holds
// back the rank's connections until done is called, which follows Watch.
func (s *Server) Forking(rank int) (done func()) { return s.core.Forking(rank) }

// Watch tells the server which process a registered rank is, so that it learns of the rank's
// exit. The process must not have been reaped.
func (s *Server) Watch(rank, pid int) error { return s.core.Watch(rank, pid) }

// Exited passes on a rank's exit status, if the host knows it.
func (s *Server) Exited(rank int, status syscall.WaitStatus) { s.core.Exited(rank, status) }

// Signalled says that sig was sent to the whole job, so that ranks dying of it are no fault,
// unless they leave others waiting.
func (s *Server) Signalled(sig syscall.Signal) { s.core.Signalled(sig) }

// Fail ends the job for a reason that only the host knows. The reason is a whole clause
// that names the node, with no "gompi: " prefix.
func (s *Server) Fail(reason string) { s.core.Fail(reason) }

// Done is closed once every local rank, spawned ones included, has exited.
func (s *Server) Done() <-chan struct{} { return s.core.Done() }

// Close leaves the head, removes the ranks' files and frees everything.
func (s *Server) Close() { s.core.Close() }

// Sweep removes what a step left behind when its server was killed: the paths that the server
// gave to TrackFile, and MPICH's abandoned shared memory.
func Sweep(paths []string) error { return cleanup.Sweep(paths) }
