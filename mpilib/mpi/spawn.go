package mpi

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// parentVariable describes the spawning group to the spawned job.
const parentVariable = "GOMPI_INTERNAL_PARENT"

// A Program is what [Comm.Spawn] starts.
type Program struct {
	Path  string   // looked up in PATH if it has no slash
	Args  []string // without the program's name
	Env   []string // NAME=value, added to the job's environment
	Dir   string   // empty for the job's working directory
	Ranks int      // how many copies
	_     struct{}
}

// Spawn starts programs as one new job, with ranks in the order given, and
// joins it to c. It is a collective, and only rank 0's programs is read. The new
// job's ranks get their end from [Comm.Parent].
//
// It needs a launcher that can start processes; if not, the error says so.
func (c *Comm) Spawn(ctx context.Context, programs []Program, opts ...CommOption) (*Intercomm, error) {
	return c.join(ctx, coll.Spawn, opts, func(own side) (side, bool, error) {
		if len(programs) == 0 {
			return side{}, false, invalid("programs is empty")
		}
		apps, size := make([]ess.App, len(programs)), 0
		for i, p := range programs {
			if p.Path == "" {
				return side{}, false, invalid("programs[%d].Path is empty", i)
			}
			if p.Ranks < 1 || p.Ranks > maxSideRanks-size {
				return side{}, false, invalid("programs[%d].Ranks is %d, but a job has 1 to %d", i, p.Ranks, maxSideRanks)
			}
			env := append(slices.Clone(p.Env), parentVariable+"="+string(own.encode()))
			apps[i] = ess.App{Command: p.Path, Args: p.Args, Env: env, Dir: p.Dir, Count: p.Ranks}
			size += p.Ranks
		}
		job, err := c.s.env.Spawn(ctx, apps)
		return wholeJob(job, size), true, err
	})
}

func wholeJob(job string, size int) side {
	return side{Unique: hashText(job), Runs: []rankSpan{{job, 0, size}}}
}

// parentLink makes a session's Intercomm with its parents once.
type parentLink struct {
	once sync.Once
	ic   *Intercomm
	err  error
}

// Parent returns the link between this process's job and the group that started
// it with [Comm.Spawn], or nil if none did. Every call returns the same one,
// whichever communicator c is, and none communicates.
func (c *Comm) Parent() (*Intercomm, error) {
	p, env := &c.s.colls.parent, c.s.env
	p.once.Do(func() {
		if env.Parent == nil {
			return
		}
		text, ok := os.LookupEnv(parentVariable)
		if !ok {
			p.err = engine.Errorf(errors.ErrUnsupported, "this job was spawned by another MPI library, whose messages gompi cannot exchange")
			return
		}
		var parents side
		if parents, p.err = decodeSide([]byte(text)); p.err == nil {
			p.ic, p.err = c.s.world.link(wholeJob(env.Job, env.Size), parents, false, nil)
		}
	})
	return p.ic, c.collectiveError("Parent", p.err)
}
