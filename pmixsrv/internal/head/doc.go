// Package head coordinates the servers of one step. It runs wherever the step was launched from.
//
// The head welcomes each server that joins (nodes.go), and does nothing more until a rank calls
// init. It then tells servers where to find each other, holds published names (names.go), spawns
// jobs (spawn.go), passes on endings, events and refusals, and keeps the data of nodes that
// have left. It hands faults to package blame, and carries out the verdict (verdict.go).
// Close waits for the servers' last reports.
//
// It takes no part in fences or in gets between live nodes, never speaks to a rank directly,
// and kills nothing itself.
package head

import (
	"net"
	"time"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
)

// Job describes the ranks that a step starts with.
type Job struct {
	Name     string   // the PMIx namespace, such as "gompi.41.0"
	Label    string   // what messages call it, such as "step 41.0"
	Nodes    []string // node names, by node index
	Ranks    [][]int  // for each node, its ranks; every node has some
	AppSizes []int    // ranks in each program of "a : b"; nil for one program
	Slots    int      // in its Universe, if it has one

	Apps        []int // in place of AppSizes: for each rank, the number of its program
	AppsUnknown bool  // the host cannot tell which ranks run which program
}

// Config is what a host gives to Start or, without Listener and Token, to New.
type Config struct {
	Job      Job
	Listener net.Listener // a TCP listener where nodes join; the head closes it
	Token    []byte       // the join token; it works once for each node
	Environ  []string     // the job's environment, for GOMPI_* settings
	Log      zerolog.Logger
	Universe Universe // nil if spawned ranks must share the nodes that the job is running on

	// Report shows text to the user. It starts with "gompi: " and has no final newline.
	Report func(text string)
	// Kill ends what is left of a failed job. It is called at most once, after Report.
	// Close waits for both, so neither may wait for Close. If noServer is set, some node
	// has no server to kill its ranks, so it is no use waiting for them to go.
	Kill func(exitCode int, noServer bool)
	// KillDelay says how long Slurm may yet take to kill a job that has had SIGTERM. It may block.
	// It is nil outside a Slurm job.
	KillDelay func() time.Duration
}

// A Universe is the hosts that spawned ranks may use. Its methods may block, and are called one at a time.
type Universe interface {
	// Hosts describes them as they are now.
	Hosts() []Host
	// StartServers starts a server with no ranks on each host, or on none. They are the step's next nodes, in order.
	StartServers([]Share) ([]link.Relay, error)
}

// A Host is one machine of a Universe.
type Host struct {
	Name     string
	Slots    int  // ranks that it is meant to hold; 0 if that is not known
	MaxSlots int  // ranks that it may hold; 0 for no limit
	Taken    int  // of Slots, by other jobs
	Gone     bool // it can take no rank
}

// A Share is how many ranks a host is about to get.
type Share struct {
	Host  string
	Ranks int
}
