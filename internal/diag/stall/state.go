// Package stall explains a job that has stopped making progress.
//
// In each Go rank a Watcher notices a long wait and tells the job's Coordinator,
// which asks every rank for its State and makes one Report of the answers. For
// the ranks of other MPIs their servers do both, and answer with a Summary.
// `gompi inspect` asks for the same report at any time.
//
// The package carries no messages itself, and cannot tell a deadlock from a long
// computation: it ends a job only when GOMPI_STALL_ABORT says so.
package stall

import "time"

// Topic labels this package's messages on whatever carries them. Their payloads are JSON.
const Topic = "stall"

// Values of Wait.Peer and Wait.Tag that are not numbers.
const (
	Any  = -1
	None = -2
)

// Wait is one blocked call.
type Wait struct {
	Call    string `json:"call"`
	Comm    string `json:"comm"`
	CommID  uint64 `json:"comm_id"`
	Peer    int    `json:"peer"` // a rank of the world
	Tag     int    `json:"tag"`
	Sending bool   `json:"sending,omitempty"`
	// Polling says that the call does not block: the rank makes it again and again, and finds nothing.
	Polling bool `json:"polling,omitempty"`
	// Members lists the world ranks that must enter a collective, as "0-2,5".
	Members string `json:"members,omitempty"`
	Source  string `json:"source,omitempty"` // FILE:LINE
}

// Activity is what the library knows of its rank at one moment.
type Activity struct {
	Progress uint64 `json:"-"` // changes when a message moves
	Finished bool   `json:"finished,omitempty"`
	Waits    []Wait `json:"waits,omitempty"`
}

// State is a rank's answer to a survey.
type State struct {
	Activity
	Idle time.Duration `json:"idle"`
	// Waited is how much of that a rank of another MPI has spent waiting. For a Go rank that waits it is all.
	Waited time.Duration `json:"waited,omitempty"`
	// Source is where the program is, if it waits in no call or works meanwhile.
	Source string `json:"source,omitempty"`
	// Outside is what it then does, such as "computing in solve". Go ranks leave it empty.
	Outside string  `json:"outside,omitempty"`
	Stacks  []Stack `json:"stacks,omitempty"`
}

// Rank is all that is known of one rank.
type Rank struct {
	Rank int
	Host string
	Status
}

// Status is what ranks can have in common.
type Status struct {
	// Known is what the launcher can say, such as "has exited". It is shown if there is no State.
	Known string `json:"known,omitempty"`
	// Answers says that the rank runs a Watcher.
	Answers bool `json:"answers,omitempty"`
	// Unwatched says that the rank runs on another MPI, and that nobody can see whether it moves messages.
	Unwatched bool   `json:"unwatched,omitempty"`
	State     *State `json:"state,omitempty"`
}

// Query says what a survey is for.
type Query struct {
	// Inspect means that a user has asked, and wants the details whether or not the job has stalled.
	Inspect bool `json:"inspect,omitempty"`
	Stacks  bool `json:"stacks,omitempty"`
}

// question goes from the coordinator to every rank.
type question struct {
	Survey int  `json:"survey"`
	Stacks bool `json:"stacks,omitempty"`
}

// answer goes from a rank to the coordinator. Survey 0, with no state, is the alarm that starts a survey.
type answer struct {
	Survey int    `json:"survey"`
	State  *State `json:"state,omitempty"`
}
