package server

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// What a front end and its server see of each other. Beyond this file, a front end uses only the
// exported methods of Rank. These need the server's mutex unless they say otherwise, and a
// callback that they are given runs under it, then or later.

// Frontend speaks one client protocol.
type Frontend interface {
	// Register prepares for a rank that is about to start, and returns environ with the variables
	// that lead it here. pmi is the server's end of the rank's inherited socket, or nil.
	// Register runs under the mutex, and must not block or keep pmi.
	Register(r *Rank, pmi *os.File, environ []string) ([]string, error)
	// Close ends the front end's connections by the deadline. It runs without the mutex.
	Close(deadline time.Time)
}

// Client is a rank's connection, if events can be pushed over it.
type Client interface {
	// Push sends an event if the client has asked for it. It must not block.
	Push(pmix.Event)
}

// ErrJobEnding refuses a rank that is about to be killed.
var ErrJobEnding = &pmix.Refusal{Status: pmix.StatusLostConnection, Reason: "the job is ending"}

// Do runs f under the server's mutex.
func (s *Server) Do(f func()) { s.mu.Do(f) }

// After runs f under the server's mutex once delay has passed.
func (s *Server) After(delay time.Duration, f func()) { s.mu.After(delay, f) }

// Joined is closed once joining the head has succeeded or failed. It needs no mutex.
func (s *Server) Joined() <-chan struct{} { return s.head.joined }

// Context ends at Close. It needs no mutex.
func (s *Server) Context() context.Context { return s.ctx }

// Failed reports whether the job is being ended. Its ranks should then get no answers.
func (s *Server) Failed() bool { return s.failed }

// SetupFailed ends the job because this node cannot serve its ranks.
func (s *Server) SetupFailed(text string) {
	s.head.raise(&wire.Fault{Kind: wire.Fault_SETUP, Text: steplog.Printable(text), ExitCode: 1})
}

// Step is what a server learns as it joins. Nodes and NodeName need the mutex, since a spawn may add nodes.
type Step struct {
	Key      []byte // secret
	Nodes    int
	Universe uint32
	NodeName func(node int) string
}

// Step is valid once a rank's Init has succeeded.
func (s *Server) Step() *Step { return &s.step }

// Jobs lists the step's jobs, oldest first.
func (s *Server) Jobs() (jobs []*jobmap.Job) {
	for _, id := range slices.Sorted(maps.Keys(s.jobs)) {
		jobs = append(jobs, s.jobs[id].Job)
	}
	return jobs
}

// JobNamed finds one of the step's jobs.
func (s *Server) JobNamed(name string) (*jobmap.Job, error) {
	for _, j := range s.jobs {
		if j.Name == name {
			return j.Job, nil
		}
	}
	return nil, wire.Refuse(pmix.StatusNotFound, "job %s is not part of this step", name)
}

// ParentOf names the rank that spawned a job, if one did.
func (s *Server) ParentOf(j *jobmap.Job) (parent pmix.Proc, spawned bool) {
	parentJob := s.jobs[j.Parent.GetJob()]
	if j.Parent == nil || parentJob == nil {
		return pmix.Proc{}, false
	}
	return parentJob.Proc(int(j.Parent.Rank)), true
}

// Rank returns a rank of j, or nil if it is not on this node.
func (s *Server) Rank(j *jobmap.Job, number int) *Rank { return s.jobs[j.ID].ranks[number] }

// NumRanks counts the node's ranks, of all jobs.
func (s *Server) NumRanks() int { return len(s.ranks) }

// Overlay returns base without the variables that start with one of drop, and with those of top added or replaced.
func Overlay(base, drop, top []string) []string {
	nameOf := func(entry string) string {
		name, _, _ := strings.Cut(entry, "=")
		return name
	}
	replaced := map[string]bool{}
	for _, entry := range top {
		replaced[nameOf(entry)] = true
	}
	kept := make([]string, 0, len(base)+len(top))
	for _, entry := range base {
		dropped := slices.ContainsFunc(drop, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
		if !dropped && !replaced[nameOf(entry)] {
			kept = append(kept, entry)
		}
	}
	return append(kept, top...)
}
