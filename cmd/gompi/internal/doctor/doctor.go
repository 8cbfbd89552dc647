// Package doctor checks, as an ordinary user, that gompi works on a cluster.
//
// Run gathers facts on this host, lists the nodes (nodes.go), and takes them in jobs that fit the
// site's limits (batches.go, allocation.go). In each job it gathers the nodes' facts through a step
// that uses no MPI plugin (probe.go), and judges them (judge.go). Only nodes that pass are given a
// real step (testjob.go), because asking a slurmd for a plugin that it has not loaded leaves its
// node unusable. On request two more steps time libfabric and TCP (fabricjob.go).
// RunLocal judges one node's facts with no job. The package changes nothing.
package doctor

import (
	"context"
	"os"
)

// Options say what to check.
type Options struct {
	Nodes     []string // nil for the idle ones, or those of the enclosing allocation
	Partition string
	Account   string
	QOS       string
	Program   string // a program whose MPI library is compared across nodes
	Fabric    bool   // verify and time libfabric
	Progress  func(step string)
}

// checker is one run of the doctor.
type checker struct {
	Options
	self    string // this executable
	cluster cluster
	here    facts
	report  Report
}

// Run returns an error only if it was interrupted or cannot start; the problems that it finds are in the report.
func Run(ctx context.Context, opts Options) (*Report, error) {
	ch := &checker{Options: opts, report: Report{Format: format}}
	var err error
	ch.self, err = os.Executable()
	if err != nil {
		return nil, err
	}
	if ch.Program != "" {
		ch.Program, err = locateProgram(ch.Program)
		if err != nil {
			return nil, err
		}
	}
	ch.Progress("checking this host")
	if ch.checkThisHost(ctx) {
		ch.checkNodes(ctx)
	}
	ch.report.conclude()
	return &ch.report, context.Cause(ctx)
}

// checkThisHost reports whether Slurm can be asked about the nodes.
func (ch *checker) checkThisHost(ctx context.Context) bool {
	host := &ch.report.Host
	host.Name, _ = os.Hostname()
	var slurmErr error
	ch.cluster, slurmErr = describeCluster(ctx, nil)
	host.Slurm = ch.cluster.release
	ch.here = gatherFacts(ctx, ch.cluster.pluginDirs, ch.Program)
	host.judge(ch.here, ch.here)
	host.judgeLimits(ch.here)
	if slurmErr != nil {
		host.judgeSampling(ch.here.Sampling) // jobs will run here
		host.fail(checkSlurm, slurmErr.Error(), "run this on a host that can submit jobs; without Slurm, start jobs with gompi run")
		return false
	}
	host.judgePlugin(ch.here, ch.cluster.pluginDirs)
	return true
}

func names(hosts []*Host) []string {
	var all []string
	for _, h := range hosts {
		all = append(all, h.Name)
	}
	return all
}
