// Package ess holds the environment-specific services: it tells a rank who it
// is, who its peers are, and how to reach them through whatever launched it.
//
// A rank's [Handle] comes from a [MemoryJob], from [NewSingleton], or under a launcher
// from package client. The rank puts its endpoints, and commits once. It gets a peer's
// endpoints when it first needs them, and ends with Finalize or Abort.
//
// The package moves no application data and opens no connection between ranks.
package ess

import (
	"context"
	"errors"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// Errors that callers tell apart with [errors.Is].
var (
	ErrNoLauncher  = errors.New("no process manager")
	ErrNotFound    = errors.New("not found")
	ErrExists      = errors.New("already published")
	ErrRankFailed  = errors.New("rank failed")
	ErrServerLost  = errors.New("lost the process manager")
	ErrUnsupported = errors.ErrUnsupported
)

// KeySize is the length of a step key that [NewKey] makes.
const KeySize = 32

// Options are a rank's choices at start-up.
type Options struct {
	// Survives asks the process manager to report a failed peer as an event,
	// where it would otherwise end the job.
	Survives bool
	// Settings are this process's. Rank 0 prints their warnings, unless the head does.
	Settings settings.Settings
}

// Handle is one rank's view of its job. Its fields never change, and its
// methods are safe for concurrent use.
type Handle struct {
	Job        string
	Rank, Size int
	Host       string // the launcher's name for this node
	Nodes      int
	LocalRanks []int      // ascending, including Rank
	Key        []byte     // secret, shared by the ranks of the step and the jobs they spawn
	Parent     *procid.ID // the rank that spawned this job, if any
	Launcher   string     // such as "srun --mpi=pmix, through PMIx", for messages

	// FragileFence says that a rank should enter Fence only once all are about to. If the job is
	// aborted while one waits there, Open MPI 4's mpirun may crash or hang.
	FragileFence bool

	// Layout places the ranks on nodes, whose indices are below Nodes.
	Layout rankset.Map

	Manager
	events
}

// NodeOf returns the index of a rank's node.
func (h *Handle) NodeOf(rank int) int { return h.Layout.NodeOf(rank) }

// Manager is the process manager's side of a [Handle]. A service that the
// launcher lacks returns an error that wraps [ErrUnsupported] and names it.
type Manager interface {
	// Put stages a value under a short key made of letters, digits and dots.
	Put(key string, value []byte)
	// Commit makes the staged values visible. Every rank calls it exactly once,
	// at start-up, because some launchers need a barrier for it.
	Commit(ctx context.Context) error
	// Get waits until p has committed, and returns its value or [ErrNotFound].
	// The caller must not change the result.
	Get(ctx context.Context, p procid.ID, key string) ([]byte, error)
	// HostOf names the node of p for a message. It returns "" if it cannot tell.
	HostOf(ctx context.Context, p procid.ID) string
	// Fence is a barrier over the job, through the launcher. No Spawn may follow it.
	Fence(ctx context.Context) error

	// SendToHead passes an opaque message to the job's head, if gompi's own
	// server runs the job.
	SendToHead(ctx context.Context, topic string, payload []byte) error

	// Publish enters a value in the launcher's name service, or gives [ErrExists].
	Publish(ctx context.Context, name, value string) error
	// Lookup reads a published value. With wait set it blocks until there is
	// one; otherwise a missing name gives [ErrNotFound].
	Lookup(ctx context.Context, name string, wait bool) (string, error)
	// Unpublish removes a name that this rank published.
	Unpublish(ctx context.Context, name string) error
	// Spawn starts a new job, whose ranks see this rank as their Parent, and
	// returns its name. Get and HostOf then work on that job.
	Spawn(ctx context.Context, apps []App) (string, error)

	// Abort asks the launcher to end the job with code and to show message, one
	// line with no "gompi:" prefix. It then ends the process. Only a rank of a
	// [MemoryJob] sees it return.
	Abort(code int, message string)
	// Finalize tells the launcher that this rank is done. It waits for no peer,
	// and committed values outlive it.
	Finalize(ctx context.Context) error
}

// App is one program of a spawned job.
type App struct {
	Command string
	Args    []string // without the program's name
	Env     []string // NAME=value, added to the launcher's environment
	Dir     string
	Info    map[string]string // MPI's info keys
	Count   int               // Spawn lowers it if the info key soft leaves ranks out
}
