package mpi

import (
	"context"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// A Program is what [Comm.Spawn] starts.
type Program struct {
	Path  string   // looked up in PATH if it has no slash
	Args  []string // without the program's name
	Env   []string // NAME=value, added to the job's environment
	Dir   string   // empty for the job's working directory
	Ranks int      // how many copies
	Hosts []string // each NAME or NAME:COUNT, taking ranks in turn; empty for the job's free slots
	_     struct{}
}

// Spawn starts programs as one new job, with ranks in the order given, and
// joins it to c. It is a collective, and only rank 0's programs is read. The new
// job's ranks get their end from [Comm.Parent].
//
// It needs a launcher that can start processes; if not, the error says so.
func (c *Comm) Spawn(ctx context.Context, programs []Program, opts ...CommOption) (*Intercomm, error) {
	const op = "Spawn"
	if c == nil {
		return nil, c.callError(op, errNilComm)
	}
	apps, mistake := appsOf(programs)
	ic, err := c.core().Spawn(ctx, core.Leader{Mistake: mistake}, apps, nameOf(opts))
	return (*Intercomm)(ic), c.callError(op, err)
}

func appsOf(programs []Program) ([]ess.App, error) {
	if len(programs) == 0 {
		return nil, invalid("programs is empty")
	}
	apps, size := make([]ess.App, len(programs)), 0
	for i, p := range programs {
		if p.Path == "" {
			return nil, invalid("programs[%d].Path is empty", i)
		}
		if p.Ranks < 1 || p.Ranks > core.MaxGroupSize-size {
			return nil, invalid("programs[%d].Ranks is %d, but a job has 1 to %d", i, p.Ranks, core.MaxGroupSize)
		}
		apps[i] = ess.App{Command: p.Path, Args: p.Args, Env: p.Env, Dir: p.Dir, Count: p.Ranks}
		apps[i].Info = map[string]string{"host": strings.Join(p.Hosts, ",")}
		size += p.Ranks
	}
	return apps, nil
}

// UniverseSize returns how many ranks the job has slots for, its own and those
// that it spawns. It is the same on every rank, whichever communicator c is.
// Under a launcher that cannot spawn, it is 0.
func (c *Comm) UniverseSize() int {
	_, universe := c.core().Session().AppAndUniverse()
	return max(universe, 0)
}

// Parent returns the link between this process's job and the group that started
// it with [Comm.Spawn], or nil if none did. Every call returns the same one,
// whichever communicator c is, and none communicates.
func (c *Comm) Parent() (*Intercomm, error) {
	ic, err := c.core().Session().Parent()
	return (*Intercomm)(ic), c.callError("Parent", err)
}
