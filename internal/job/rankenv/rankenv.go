// Package rankenv tells a wrapper script which rank it is, before any MPI has started.
//
// Every rank gets gompi's own variables. Ranks that gompi forks itself also get those of Open MPI's and
// MPICH's mpiexec; Slurm's tasks have Slurm's instead. None of them leads a library to its launcher.
package rankenv

import (
	"slices"
	"strconv"
	"strings"
)

// Our own names. GOMPI_SIZE is a setting, which a nested launch must not inherit.
const (
	Rank      = "GOMPI_RANK"
	WorldSize = "GOMPI_WORLD_SIZE"
	LocalRank = "GOMPI_LOCAL_RANK"
	LocalSize = "GOMPI_LOCAL_SIZE"
)

// ForkedPMIFD is the PMI socket of a rank that gompi forks. The other end of a socket pair is made
// first, so a launcher that passes on its own number, as MPICH's and Slurm's do, has a higher one.
const ForkedPMIFD = 3

// A Position is where a rank stands in its job.
type Position struct {
	Rank, Size           int
	LocalRank, LocalSize int // among the job's ranks on the host
	NodeRank             int // among the host's ranks, with spawned jobs and their parents counted together
}

// IsOwn reports whether name is one of gompi's own variables.
func IsOwn(name string) bool {
	return name == Rank || name == WorldSize || name == LocalRank || name == LocalSize
}

// ForForked returns environ for a rank that gompi forks.
func (p Position) ForForked(environ []string) []string {
	variables := append(p.own(), p.ofMpiexec()...)
	return add(remove(environ, variables), variables)
}

// ForTask returns environ for a task of Slurm. What an mpiexec around srun has set would hide Slurm's variables.
func (p Position) ForTask(environ []string) []string {
	if slices.ContainsFunc(environ, showsMpiexec) {
		environ = remove(environ, p.ofMpiexec())
	}
	return add(remove(environ, p.own()), p.own())
}

func showsMpiexec(entry string) bool {
	return strings.HasPrefix(entry, "OMPI_COMM_WORLD_RANK=") || strings.HasPrefix(entry, "MPI_LOCALRANKID=")
}

type variable struct {
	name  string
	value int
}

func (p Position) own() []variable {
	return []variable{{Rank, p.Rank}, {WorldSize, p.Size}, {LocalRank, p.LocalRank}, {LocalSize, p.LocalSize}}
}

// ofMpiexec leaves out PMI_RANK and PMI_SIZE, which belong to the protocol.
func (p Position) ofMpiexec() []variable {
	return []variable{
		{"OMPI_COMM_WORLD_RANK", p.Rank},
		{"OMPI_COMM_WORLD_SIZE", p.Size},
		{"OMPI_COMM_WORLD_LOCAL_RANK", p.LocalRank},
		{"OMPI_COMM_WORLD_LOCAL_SIZE", p.LocalSize},
		{"OMPI_COMM_WORLD_NODE_RANK", p.NodeRank},
		{"MPI_LOCALRANKID", p.LocalRank},
		{"MPI_LOCALNRANKS", p.LocalSize},
	}
}

func remove(environ []string, variables []variable) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.ContainsFunc(variables, func(v variable) bool { return v.name == name })
	})
}

func add(environ []string, variables []variable) []string {
	for _, v := range variables {
		environ = append(environ, v.name+"="+strconv.Itoa(v.value))
	}
	return environ
}
