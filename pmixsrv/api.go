package pmixsrv

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"syscall"

	"github.com/rs/zerolog"
)

// Job describes the ranks that a step starts with.
type Job struct {
	Name     string   // the PMIx namespace, such as "gompi.41.0"
	Label    string   // what messages call it, such as "step 41.0"
	Nodes    []string // node names, by node index
	Ranks    [][]int  // for each node, its ranks in ascending order
	AppSizes []int    // ranks in each program of "a : b"; nil for one program
	Slots    []int    // ranks that each node may hold, spawned ones included; nil for no limit
}

// HeadConfig is what a host gives to StartHead.
type HeadConfig struct {
	Job      Job
	Listener net.Listener // where nodes join; the head closes it
	Token    []byte       // the join token; it works once for each node
	Environ  []string     // the job's environment, for GOMPI_* settings
	Log      zerolog.Logger

	// Report shows text to the user. It starts with "gompi: " and has no final newline.
	Report func(text string)
	// Kill ends what is left of a failed job. It is called at most once, after Report.
	Kill func(exitCode int)
}

// Head coordinates the servers of one step.
type Head struct{}

// StartHead starts serving cfg.Listener and returns at once.
func StartHead(HeadConfig) (*Head, error) { return nil, errors.ErrUnsupported }

// Fail ends the job for a reason that only the host knows, such as a time limit.
// The reason has no "gompi: " prefix.
func (*Head) Fail(string, int) {}

// Cancel says that the job is being ended on purpose: no fault is reported from now on.
func (*Head) Cancel() {}

// Close stops the head once the ranks are gone. It first reports a fault that is still on its way.
func (*Head) Close() (exitCode int, failed bool) { return 0, false }

// ServerConfig is what a host gives to StartServer.
type ServerConfig struct {
	JobName    string   // Job.Name
	JobSize    int      // ranks in the whole job
	Node       int      // index into Job.Nodes
	NodeName   string   // this node's name, for PMIX_HOSTNAME
	LocalRanks int      // how many times Register will be called
	HeadAddrs  []string // host:port candidates of the head's listener
	Token      []byte
	Environ    []string // the job's environment: settings, TMPDIR, and the base for spawned ranks
	Log        zerolog.Logger

	// Clients is a listener on 127.0.0.1 for PMIx clients, if the host has already made one.
	Clients net.Listener
	// Report shows text to the user when the head cannot, because it is lost or refuses this node.
	// The server then kills its ranks.
	Report func(text string)
	// Spawn sets the standard streams of a rank made by MPI_Comm_spawn and starts it.
	// The server waits for it. If nil, the rank writes to this process's streams.
	Spawn func(cmd *exec.Cmd, rank int) error
}

// Server serves PMIx and PMI to the ranks of one step on one node.
type Server struct{}

// StartServer returns at once and joins the head in the background.
func StartServer(ServerConfig) (*Server, error) { return nil, errors.ErrUnsupported }

// Register announces a rank before it runs and returns its environment: environ without
// another launcher's variables and with this server's. The server takes over pmi, its end of a
// socket pair, which may be nil; the host adds PMI_FD for the other end. Register never blocks.
func (*Server) Register(rank int, pmi *os.File, environ []string) ([]string, error) {
	return nil, errors.ErrUnsupported
}

// Watch tells the server which process a registered rank is. The server takes over pidfd, or
// opens one if it is nil, and learns of the rank's exit from it.
func (*Server) Watch(rank, pid int, pidfd *os.File) error { return errors.ErrUnsupported }

// Exited passes on a rank's exit status, if the host knows it.
func (*Server) Exited(rank int, status syscall.WaitStatus) {}

// Signalled says that sig was sent to the whole job, so that ranks dying of it are no fault.
func (*Server) Signalled(sig syscall.Signal) {}

// Done is closed once every local rank, spawned ones included, has exited.
func (*Server) Done() <-chan struct{} { return nil }

// Close takes leave of the head, removes the ranks' files and frees everything.
func (*Server) Close() {}
