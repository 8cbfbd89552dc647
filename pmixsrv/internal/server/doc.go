// Package server is the process manager's side of one step on one node.
//
// A [Server] joins the head (uplink.go) while its host registers the ranks. Nothing can fail the
// step until a rank calls init. Ranks then commit and get data (store.go, get.go), fence (fences.go
// and package fence), and reach the head for names, spawns and events. A rank's death is examined
// in death.go, and the ends of other ranks in endings.go. What is a fault goes to the head, whose
// verdict has the ranks killed (terminate.go). Package native watches the ranks of other MPIs for
// stalls (native.go), and survey.go tells the head what each rank does. The server leaves once its
// ranks have exited, which may be long before the others do.
//
// The server speaks no client protocol. A [Frontend] does, and turns each request into a call on a
// [Rank]; frontend.go has their contract. Nor does the server choose among faults, start a step's
// first ranks or forward their output.
package server

import (
	"os/exec"
	"time"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Config is what a host gives to New.
type Config struct {
	JobName    string   // Job.Name
	JobSize    int      // ranks in the whole job
	Node       int      // index into Job.Nodes
	NodeName   string   // this node's name, for PMIX_HOSTNAME
	LocalRanks int      // how many times Register will be called; 0 on a node that a spawn adds
	HeadAddrs  []string // host:port candidates of the head's listener
	Token      []byte
	Environ    []string // the job's environment: settings, TMPDIR, and the base for spawned ranks
	Command    string   // what the first ranks run, if that is known and is meant to use MPI
	Log        zerolog.Logger

	// NoHead, if set, says why the step has no head and what to do. A rank that calls init is
	// killed with this message. It has no "gompi: " prefix.
	NoHead string
	// HeadRelay, if set, leads to the head, in place of HeadAddrs and Token.
	HeadRelay link.Relay
	// PeerRelay, if set, leads to another node, so that the server opens no port. It is called once for each.
	PeerRelay func(node int) link.Relay

	// ServesSampler says that this program's main calls pmixsrv.ServeSampler. Without that the
	// server cannot look at the ranks of other MPIs.
	ServesSampler bool
	// WaitsForChildren says that a rank lasts until its task's cgroup is empty, as with srun --wait-for-children.
	WaitsForChildren bool

	// Report shows text to the user: what GOMPI_DEBUG asks for, and why a server that has no
	// head kills its ranks.
	Report func(text string)
	// KillDelay is as for the head. A server calls it only if it loses the head after SIGTERM.
	KillDelay func() time.Duration
	// Spawn sets the standard streams of a rank made by MPI_Comm_spawn and starts it.
	// The server waits for it. If nil, the rank writes to this process's streams.
	// nodeRanks counts the step's ranks on this node, with all those of this spawn.
	Spawn func(cmd *exec.Cmd, rank, nodeRanks int) error
	// TrackFile, if set, hears of each file or tree that Close will remove, so that the host can
	// do so if this process is killed first. It must not call the server.
	TrackFile func(path string)
	// Summarize, if set, is told what to log of the step once this server is gone, or nil for
	// nothing. Each call replaces the last. It must not call the server.
	Summarize func(*wire.Summary)
	// WantSummary, on the first node, has one of the step's servers call Summarize.
	WantSummary bool
}
