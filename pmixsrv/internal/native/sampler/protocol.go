// Package sampler is the process that looks at a node's ranks for its server.
//
// It answers one [Request] at a time, until its input ends. A look (look.go) samples each thread of a
// rank and finds the MPI call on its stack (calls.go). A watch (watch.go) then sets the breakpoints
// that any progress must hit. describe.go puts a look into words.
//
// It keeps no time and does not decide what is a stall: package native does.
package sampler

import (
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
)

// Name is what ps calls the process.
const Name = "gompi-sampler"

// Rank says how to find a rank's process.
type Rank struct {
	ID     int
	Run    uint32           // how many times it has called init; 0 for a rank that is not between init and finalize
	Root   int              // the process that the host started, which may be a script
	Caller procwatch.Caller // the process that called init
}

// Running reports whether the rank is between init and finalize.
func (r Rank) Running() bool { return r.Run > 0 }

// Action is what a request asks for.
type Action int

// The actions.
const (
	// Watch looks at the ranks and sets their breakpoints, in place of any others.
	Watch Action = iota
	// Check reads the breakpoints.
	Check
	// Recheck also looks at the ranks again, and at the data that they have moved.
	Recheck
	// Describe says where the ranks are.
	Describe
	// Disarm removes the ptrace breakpoints that a dead sampler may have left, which would kill the ranks.
	Disarm
)

// Request goes from the server to the sampler, as JSON.
type Request struct {
	Action Action
	Ranks  []Rank
	Meter  bool // the ranks have been quiet for a while, so measuring what they move is worth its cost
	Query  stall.Query
	Limit  time.Duration // after which the sampler makes do with what it has
}

// Answer comes back.
type Answer struct {
	Moved   bool
	Waiting []int // the ids of the ranks that wait in MPI
	Turns   int   // how many checks it takes to watch each call that some rank might enter

	Found map[int]stall.Status // by id, for Describe

	Failure *Failure
}

// A Failure says why the ranks cannot be watched.
type Failure struct {
	Text       string
	FileServer bool // that of the MPI library does not answer
}

// UnknownWait is a wait of which no more is known.
var UnknownWait = stall.Wait{Call: "MPI", Peer: stall.None, Tag: stall.None}
