// Package doctor checks, as an ordinary user, that gompi works on a cluster.
//
// Run gathers facts on this host, then on each node through a step that uses no
// MPI plugin (probe.go), and judges them (judge.go). Only nodes that pass are
// given a real job (testjob.go), because asking a slurmd for a plugin that it has
// not loaded wedges its node. The package changes nothing.
package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/gompi-hpc/gompi/internal/hostlist"
)

// Options say what to check.
type Options struct {
	Nodes     []string // nil for the idle ones, or those of the enclosing allocation
	Partition string
	Account   string
	Program   string // a program whose MPI library is compared across nodes
	Progress  func(step string)
}

// examination is one run of the doctor.
type examination struct {
	Options
	self    string // this executable
	cluster cluster
	here    facts
	report  Report
}

// Run returns an error only if it was interrupted or cannot start; trouble is in the report.
func Run(ctx context.Context, opts Options) (*Report, error) {
	x := &examination{Options: opts, report: Report{Format: format}}
	var err error
	if x.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if x.Program != "" {
		if x.Program, err = locateProgram(x.Program); err != nil {
			return nil, err
		}
	}
	x.Progress("checking this host")
	if x.checkThisHost(ctx) {
		x.checkNodes(ctx)
	}
	x.report.OK = !slices.ContainsFunc(x.report.hosts(), func(h *Host) bool { return len(h.Problems) > 0 })
	return &x.report, context.Cause(ctx)
}

// checkThisHost reports whether Slurm can be asked about the nodes.
func (x *examination) checkThisHost(ctx context.Context) bool {
	host := &x.report.Host
	host.Name, _ = os.Hostname()
	var slurmErr error
	x.cluster, slurmErr = describeCluster(ctx)
	host.Slurm = x.cluster.release
	x.here = gatherFacts(ctx, x.cluster.pluginDirs, x.Program)
	host.judge(x.here, x.here)
	if slurmErr != nil {
		host.add(checkSlurm, slurmErr.Error(), "run this on a host that can submit jobs; without Slurm, start jobs with gompi run")
		return false
	}
	host.judgePlugin(x.here, x.cluster.pluginDirs)
	return true
}

func (x *examination) checkNodes(ctx context.Context) {
	batches, err := x.chooseNodes(ctx)
	if err != nil {
		x.report.Host.add(checkSlurm, err.Error(), "see sinfo, and name other nodes with --nodes or --partition")
	}
	for _, b := range batches {
		x.Progress("probing " + hostlist.Compress(names(b.nodes)))
		x.probe(ctx, b)
		b.nodes = slices.DeleteFunc(b.nodes, (*Host).unfitForJob)
		if len(b.nodes) > 0 && !x.report.Host.unfitForJob() && ctx.Err() == nil {
			x.Progress(fmt.Sprintf("running a test job on %s", hostlist.Compress(names(b.nodes))))
			x.runTestJob(ctx, b)
		}
	}
}

func names(hosts []*Host) []string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.Name)
	}
	return all
}
