package core

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// parentVariable describes the spawning group to the spawned job.
const parentVariable = "GOMPI_INTERNAL_PARENT"

// Spawn starts apps as one new job, and joins it to c. Only the leader needs apps,
// whose counts become those of the ranks that were started.
func (c *Comm) Spawn(ctx context.Context, leader Leader, apps []ess.App, name string) (*Intercomm, error) {
	return c.join(ctx, signature.Spawn, name, leader, func(own groupInfo) (groupInfo, bool, error) {
		requests := slices.Clone(apps)
		for i := range requests {
			requests[i].Env = append(slices.Clone(apps[i].Env), parentVariable+"="+string(own.encode()))
		}
		meeting, end := forMeeting(ctx)
		defer end()
		job, err := c.session.env.Spawn(meeting, requests)
		if err != nil {
			return groupInfo{}, false, err
		}
		size := 0
		for i, started := range requests {
			apps[i].Count = started.Count
			size += started.Count
		}
		return wholeJob(job, size), true, nil
	})
}

func wholeJob(job string, size int) groupInfo {
	return groupInfo{Unique: hashText(job), Runs: []rankSpan{{job, 0, size}}}
}

// parentLink makes a session's Intercomm with its parents once.
type parentLink struct {
	once sync.Once
	ic   *Intercomm
	err  error
}

// Parent returns the link between this job and the group that spawned it, or nil if none did.
func (s *Session) Parent() (*Intercomm, error) {
	p := &s.parent
	p.once.Do(func() { p.ic, p.err = s.linkToParents() })
	return p.ic, p.err
}

func (s *Session) linkToParents() (*Intercomm, error) {
	if s.env.Parent == nil {
		return nil, nil
	}
	text, ok := os.LookupEnv(parentVariable)
	if !ok {
		return nil, mpierr.Errorf(errors.ErrUnsupported, "this job was spawned by another MPI library, whose messages gompi cannot exchange")
	}
	parents, err := decodeGroupInfo([]byte(text))
	if err != nil {
		return nil, err
	}
	return s.world.link(wholeJob(s.env.Job, s.env.Size), parents, false, "")
}

// Outlast makes the session's close wait until the processes of g have closed theirs, or died.
func (s *Session) Outlast(g Group) {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.Outlast(g.list())
}

func (s *Session) awaitOutlasted(ctx context.Context) error {
	s.e.Lock()
	defer s.e.Unlock()
	return s.e.AwaitOutlasted(ctx)
}

// AppAndUniverse is [ess.Handle.AppAndUniverse].
func (s *Session) AppAndUniverse() (app, universe int) { return s.env.AppAndUniverse() }
