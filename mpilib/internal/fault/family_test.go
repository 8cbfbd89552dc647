package fault_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/core"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/fault"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// A family is a job in this process and those that it spawns, whose ranks all run program.
type family struct {
	t       *testing.T
	program func(parent *mpi.Intercomm, args []string)
	jobs    sync.Map // of name to ess.Manager
	ranks   sync.WaitGroup
}

// A familyManager is a rank's launcher, which can spawn and knows the whole family.
type familyManager struct {
	ess.Manager
	family *family
	handle *ess.Handle
}

func (f *family) add(job *core.InProcessJob, size int) {
	f.jobs.Store(job.Handle(0).Job, job.Handle(0).Manager)
	for rank := range size {
		h := job.Handle(rank)
		h.Manager = &familyManager{h.Manager, f, h}
	}
}

func (m *familyManager) Get(ctx context.Context, p procid.ID, key string) ([]byte, error) {
	manager, _ := m.family.jobs.Load(p.Job)
	return manager.(ess.Manager).Get(ctx, p, key)
}

func (m *familyManager) Spawn(_ context.Context, apps []ess.App) (string, error) {
	app := apps[0]
	job := core.NewInProcessJob(make([]int, app.Count))
	m.family.add(job, app.Count)
	for rank := range app.Count {
		h := job.Handle(rank)
		h.Key, h.Parent = m.handle.Key, &procid.ID{Job: m.handle.Job, Rank: m.handle.Rank}
		m.family.ranks.Go(func() { m.family.run(job, rank, app) })
	}
	return job.Handle(0).Job, nil
}

func (f *family) run(job *core.InProcessJob, rank int, app ess.App) {
	s, err := core.Open(context.Background(), core.Config{Policy: fault.NewPolicy(nil), InProcess: job, Rank: rank})
	if err != nil {
		f.t.Error(err)
		return
	}
	defer func() { _ = s.Stop() }()
	parent, err := parentOf(s, app.Env[0])
	if err != nil {
		f.t.Error(err)
		return
	}
	f.program((*mpi.Intercomm)(parent), app.Args)
	_ = s.Close(context.Background()) // the parents may have been aborted
}

var environment sync.Mutex

// parentOf lends the process's environment to one spawned rank at a time.
func parentOf(s *core.Session, variable string) (*core.Intercomm, error) {
	environment.Lock()
	defer environment.Unlock()
	name, value, _ := strings.Cut(variable, "=")
	if err := os.Setenv(name, value); err != nil {
		return nil, err
	}
	return s.Parent()
}
