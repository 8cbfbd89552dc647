// Package harness lets package mpitest make a session inside the test's process,
// without package mpi exporting a way to do so.
//
// mpitest puts a Rank in the context that it gives to mpi.Init, and Init fills in
// its Engine. The package runs nothing itself.
package harness

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/shm"
)

// Rank is one rank of a test job. Without Env it is a process of its own, which
// finds its job as any program does.
type Rank struct {
	Env         *ess.Handle
	Cluster     *shm.Cluster
	Synchronous bool

	Engine *engine.Engine
}

type key struct{}

// With returns a context that makes mpi.Init open r.
func With(ctx context.Context, r *Rank) context.Context { return context.WithValue(ctx, key{}, r) }

// From returns the Rank given to With, or nil.
func From(ctx context.Context) *Rank {
	r, _ := ctx.Value(key{}).(*Rank)
	return r
}
