package pmixsrv

import (
	"io"
	"net"
	"os/exec"

	"github.com/rs/zerolog"
)

// Job describes the ranks that a step starts with.
type Job struct {
	Name     string   // the PMIx namespace, such as "gompi.41.0"
	Label    string   // what messages call it, such as "step 41.0"
	Nodes    []string // node names, by node index
	Ranks    [][]int  // for each node, its ranks; every node has some
	AppSizes []int    // ranks in each program of "a : b"; nil for one program
	Slots    []int    // ranks that each node may hold, spawned ones included; nil for no limit
}

// A Relay is a connection that the host carries over one of its own, which it has already
// secured. Its Write must not block, and it ends only once its other end has gone.
type Relay interface{ io.ReadWriteCloser }

// HeadConfig is what a host gives to StartHead or, without Listener and Token, to NewRelayedHead.
type HeadConfig struct {
	Job      Job
	Listener net.Listener // a TCP listener where nodes join; the head closes it
	Token    []byte       // the join token; it works once for each node
	Environ  []string     // the job's environment, for GOMPI_* settings
	Log      zerolog.Logger

	// Report shows text to the user. It starts with "gompi: " and has no final newline.
	Report func(text string)
	// Kill ends what is left of a failed job. It is called at most once, after Report.
	// Close waits for both, so neither may wait for Close. If stranded is set, some node
	// has no server to kill its ranks, so it is no use waiting for them to go.
	Kill func(exitCode int, stranded bool)
}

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

	// HeadRelay, if set, leads to the head, in place of HeadAddrs and Token.
	HeadRelay Relay
	// PeerRelays is empty, or leads to every other node, so that the server opens no port.
	PeerRelays map[int]Relay

	// Report shows text to the user: what GOMPI_DEBUG asks for, and why a server that has no
	// head kills its ranks.
	Report func(text string)
	// Spawn sets the standard streams of a rank made by MPI_Comm_spawn and starts it.
	// The server waits for it. If nil, the rank writes to this process's streams.
	Spawn func(cmd *exec.Cmd, rank int) error
	// TrackFile, if set, hears of each file or tree that Close will remove, so that the host can
	// do so if this process is killed first. It must not call the server.
	TrackFile func(path string)
}
