package jobmap

import (
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// noApp is the application number of a rank whose host cannot tell which program it runs.
// MPICH then leaves MPI_APPNUM unset. As 32 bits without a sign, it is PMIx's wildcard.
const noApp = -1

// Apps says which ranks run which program. The zero value is one program.
type Apps struct {
	Sizes   []int // of programs whose ranks are consecutive
	ByRank  []int // in place of Sizes
	Unknown bool
}

// Describe puts the job's programs in its definition.
func (a Apps) Describe(def *wire.Job, size int) error {
	for _, n := range a.Sizes {
		def.AppSizes = append(def.AppSizes, uint32(n))
	}
	def.AppsUnknown = a.Unknown
	if a.ByRank == nil {
		return nil
	}
	if len(a.ByRank) != size || slices.Min(a.ByRank) < 0 {
		return fmt.Errorf("the job's list of programs does not give one to each of its %d ranks", size)
	}
	def.AppMap = rankset.NewMap(a.ByRank).String()
	return nil
}

// parseApps returns a map whose "nodes" are the job's programs. It is empty if they are unknown.
func parseApps(def *wire.Job, size int) (apps rankset.Map, err error) {
	switch {
	case def.AppsUnknown:
		return rankset.Map{}, nil
	case def.AppMap != "":
		apps, err = rankset.ParseMap(def.AppMap)
	case len(def.AppSizes) == 0:
		apps, err = rankset.FromBlocks(rankset.Block{Nodes: 1, PerNode: size, Rounds: 1})
	default:
		var blocks []rankset.Block
		for number, n := range def.AppSizes {
			if n > 0 {
				blocks = append(blocks, rankset.Block{FirstNode: number, Nodes: 1, PerNode: int(n), Rounds: 1})
			}
		}
		apps, err = rankset.FromBlocks(blocks...)
	}
	if err == nil && apps.Size() != size {
		err = fmt.Errorf("the programs of %s have %d ranks, not %d", def.Name, apps.Size(), size)
	}
	return apps, err
}

// AppNumber says which program a rank runs.
func (j *Job) AppNumber(rank int) int {
	if j.apps.Size() == 0 {
		return noApp
	}
	return j.apps.NodeOf(rank)
}

// AppPlace gives the first rank and the size of the program that rank runs, and rank's place in it.
// It lists no ranks, since a program may have millions.
func (j *Job) AppPlace(rank int) (leader, size, appRank int) {
	app, start := j.apps.NodeOf(rank), 0
	for _, b := range j.apps.Blocks() {
		round := b.Nodes * b.PerNode
		if app >= b.FirstNode && app < b.FirstNode+b.Nodes {
			first := start + (app-b.FirstNode)*b.PerNode
			if size == 0 {
				leader = first
			}
			size += b.PerNode * b.Rounds
			below := min(max(rank-first, 0), round*b.Rounds)
			appRank += below/round*b.PerNode + min(below%round, b.PerNode)
		}
		start += round * b.Rounds
	}
	return leader, size, appRank
}

// NumApps counts the programs. It is 0 if they are unknown.
func (j *Job) NumApps() int {
	if j.apps.Size() == 0 {
		return 0
	}
	return j.apps.Nodes()
}

// AppSizes counts the ranks of each program of a spawned job.
func (j *Job) AppSizes() []int {
	sizes := make([]int, j.NumApps())
	for rank := range j.Size {
		sizes[j.AppNumber(rank)]++
	}
	return sizes
}
