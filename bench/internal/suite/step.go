package suite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/test/peermpi"
)

// A layout is a number of ranks spread in equal blocks over nodes.
type layout struct{ ranks, nodes int }

var (
	sharedMemory = layout{2, 1}
	network      = layout{2, 2}
)

func (l layout) String() string {
	if l.nodes == 1 {
		return fmt.Sprintf("%d ranks on 1 node", l.ranks)
	}
	return fmt.Sprintf("%d ranks on %d nodes", l.ranks, l.nodes)
}

func (l layout) transport() string {
	if l.nodes == 1 {
		return "shared memory"
	}
	return "TCP"
}

// A command is a program's arguments, and what to add to its environment.
type command struct {
	name string // of its column or row
	args []string
	env  []string
	// gompid, if set, is the one that the command's step must run.
	gompid string
}

func (c command) with(env ...string) command {
	c.env = slices.Concat(c.env, env)
	return c
}

func (c command) as(name string) command {
	c.name = name
	return c
}

// srun returns a step of the allocation that may run beside others.
func (s *session) srun(l layout, pmi string, program ...string) command {
	return command{args: append([]string{
		"srun", "--overlap", "--kill-on-bad-exit", "--mpi=" + pmi, "--nodelist=" + strings.Join(s.nodes[:l.nodes], ","),
		fmt.Sprint("--nodes=", l.nodes), fmt.Sprint("--ntasks=", l.ranks), fmt.Sprint("--ntasks-per-node=", l.ranks/l.nodes),
	}, program...)}
}

// pinned puts even ranks on one CPU and odd ranks on the other before the program starts, as Slurm's binding would.
// Slurm cannot do it here, since every node would pick the same CPU.
func (s *session) pinned(program ...string) []string {
	script := fmt.Sprintf(`exec taskset -c $((SLURM_PROCID %% 2 ? %d : %d)) "$@"`, s.cpus[1], s.cpus[0])
	return append([]string{"sh", "-c", script, "sh"}, program...)
}

// peerStep returns a step that runs a peer's program, set to give up its CPU when idle if ranks share CPUs.
func (s *session) peerStep(p peermpi.Peer, l layout, pmi string, program ...string) command {
	c := s.srun(l, pmi, program...).as(p.Name)
	if l.nodes > 1 {
		c = c.with(p.Env...)
	}
	switch {
	case l.ranks <= len(s.cpus):
		return c
	case p.Family == peermpi.OpenMPI:
		return c.with("OMPI_MCA_mpi_yield_when_idle=1")
	default:
		return c.with("LD_PRELOAD=" + s.Program("yield", Plain))
	}
}

func (s *session) goPinnedStep(l layout, variant, program string, args ...string) command {
	return s.srun(l, s.PMI, s.pinned(append([]string{s.Program(program, variant)}, args...)...)...).as(variant)
}

// pinnedSteps returns pinned steps that run gompi's builds of a program, then each peer's.
func (s *session) pinnedSteps(l layout, program string, args ...string) []command {
	var steps []command
	for _, variant := range s.variants() {
		steps = append(steps, s.goPinnedStep(l, variant, program, args...))
	}
	return append(steps, s.pinnedPeerSteps(l, program, args...)...)
}

func (s *session) pinnedPeerSteps(l layout, program string, args ...string) []command {
	var steps []command
	for _, p := range s.peers {
		steps = append(steps, s.peerStep(p, l, p.StockPMI, s.pinned(append([]string{s.Program(program, p.Name)}, args...)...)...))
	}
	return steps
}

func names(commands []command) []string {
	var list []string
	for _, c := range commands {
		list = append(list, c.name)
	}
	return list
}
