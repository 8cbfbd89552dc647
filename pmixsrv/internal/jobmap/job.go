// Package jobmap says where a job's ranks are and which program each runs, as one node sees it.
//
// The head puts that in a wire.Job, and each server reads it into a [Job], which then never
// changes. The package knows nothing of what the ranks do.
package jobmap

import (
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Job is one namespace. Until its server has joined, a step's first job has only its name and size.
type Job struct {
	ID     uint32
	Name   string
	Size   int
	Ranks  rankset.Map
	Parent *wire.Proc // nil unless spawned
	Local  []int      // the ranks on this node, rising

	apps rankset.Map // see parseApps
}

// Define fills in the job from the head's definition.
func (j *Job) Define(def *wire.Job, node int) (err error) {
	j.Ranks, err = rankset.ParseMap(def.RankMap)
	if err != nil {
		return err
	}
	j.Size = j.Ranks.Size()
	j.Parent = def.Parent
	j.Local = j.Ranks.Ranks(node)
	j.apps, err = parseApps(def, j.Size)
	return err
}

// Has reports whether the job has such a rank.
func (j *Job) Has(rank pmix.Rank) bool { return uint64(rank) < uint64(j.Size) }

// IsLocal reports whether a rank is on this node.
func (j *Job) IsLocal(rank int) bool {
	_, found := slices.BinarySearch(j.Local, rank)
	return found
}

// NodeMates lists the ranks on the same node as rank, itself included.
func (j *Job) NodeMates(rank int) []int {
	if j.IsLocal(rank) {
		return j.Local
	}
	return j.Ranks.Ranks(j.Ranks.NodeOf(rank))
}

// Proc gives PMIx's name for a rank.
func (j *Job) Proc(rank int) pmix.Proc { return pmix.Proc{Namespace: j.Name, Rank: pmix.Rank(rank)} }
