package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

// jobMinutes lets a probe and a test job both run out of time. No limit can be below the least.
const (
	jobMinutes      = 5
	leastJobMinutes = 1
)

// enclosingJob returns the number of the job that the doctor runs in, or nothing.
func enclosingJob() string { return os.Getenv("SLURM_JOB_ID") }

// checkNodes enters every node that was asked for in the report, as checked or as unchecked.
func (ch *checker) checkNodes(ctx context.Context) {
	const remedy = "see sinfo, and name other nodes with --nodes or --partition"
	job := enclosingJob()
	var held []string
	if job != "" {
		var err error
		held, err = hostlist.Expand(os.Getenv("SLURM_JOB_NODELIST"))
		if err != nil {
			ch.report.Host.fail(checkSlurm, "SLURM_JOB_NODELIST: "+err.Error(), "do not change Slurm's variables")
			return
		}
	}
	wanted := ch.Nodes
	if wanted == nil {
		wanted = held
	}
	table, err := listNodes(ctx, ch.Partition, wanted)
	if err != nil {
		ch.report.Host.fail(checkSlurm, err.Error(), remedy)
		return
	}
	if job != "" {
		ch.checkInJob(ctx, table.nodes, job, held)
	} else {
		for _, p := range table.partitions {
			ch.checkPartition(ctx, p)
		}
	}
	ch.enter(table.nodes, wanted != nil)
	if len(ch.report.Nodes) == 0 {
		ch.report.Host.fail(checkSlurm, "no node could be checked", remedy)
	}
	if ch.Fabric {
		requireLinks(ch.report.Nodes)
	}
	suggestSkippingFabricProbe(ch.report.Nodes, table.clusterSize)
}

// enter puts the nodes in the report. That one was not checked is a problem only if it was named.
func (ch *checker) enter(nodes []*node, named bool) {
	for _, n := range nodes {
		if n.obstacle == nil || named {
			ch.report.Nodes = append(ch.report.Nodes, &n.Host)
		}
		if n.obstacle != nil {
			n.fail(checkSlurm, n.obstacle.what+", so it was not checked", n.obstacle.remedy)
			ch.report.Unchecked = append(ch.report.Unchecked, Unchecked{n.Name, n.obstacle.what, n.obstacle.remedy})
		}
	}
}

// checkInJob checks nodes in the job that the doctor runs in.
func (ch *checker) checkInJob(ctx context.Context, nodes []*node, job string, held []string) {
	var batch []*node
	for _, n := range nodes {
		switch {
		case !slices.Contains(held, n.Name):
			n.obstacle = &obstacle{"the node is not in job " + job, "run gompi doctor outside the job"}
		case n.state != "": // or else no partition lists it
			batch = append(batch, n)
		}
	}
	if len(batch) > 0 {
		ch.checkBatch(ctx, job, batch, nil)
	}
}

// checkPartition checks those of a partition's nodes that no other partition has reached. Users
// cannot always read the limits that bind them, so it asks for less until Slurm agrees.
func (ch *checker) checkPartition(ctx context.Context, p *partition) {
	pending := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n.obstacle == nil })
	if p.state != "up" {
		block(pending, &obstacle{fmt.Sprintf("partition %s is %s", p.name, p.state), "check it when the partition is up, or run gompi doctor --local on it"})
		return
	}
	size, minutes := p.maxNodes, jobMinutes
	pending = ch.dropBusy(ctx, p, pending)
	for len(pending) > 0 && ctx.Err() == nil {
		batch := pending[:min(size, len(pending))]
		// A second node lets the network be checked.
		extras := p.extras(batch, max(p.minNodes, min(size, 2)))
		asked := len(batch) + len(extras)
		err := ch.checkInNewJob(ctx, p, batch, extras, minutes)
		if err == nil {
			pending = ch.dropBusy(ctx, p, pending[len(batch):])
			continue
		}
		_, refused := errors.AsType[refusal](err)
		before := len(pending)
		pending = ch.dropBusy(ctx, p, pending)
		switch {
		case len(pending) < before: // another job came first
		case refused && minutes > leastJobMinutes:
			minutes = leastJobMinutes
		case refused && asked > max(p.minNodes, 1):
			size = max((asked+1)/2, p.minNodes)
		default:
			block(pending, &obstacle{fmt.Sprintf("in partition %s, %v", p.name, err),
				"give --partition, --account or --qos, run gompi doctor inside a job of your own, or run gompi doctor --local on the node"})
			return
		}
	}
}

// block keeps the obstacle that a node has met in an earlier partition.
func block(nodes []*node, o *obstacle) {
	for _, n := range nodes {
		if n.obstacle == inNoPartition {
			n.obstacle = o
		}
	}
}

// dropBusy returns the nodes that can take a job now, and gives the others their obstacle.
func (ch *checker) dropBusy(ctx context.Context, p *partition, nodes []*node) (free []*node) {
	if len(nodes) == 0 {
		return nil
	}
	if err := p.refresh(ctx); err != nil {
		block(nodes, &obstacle{err.Error(), "run gompi doctor again when the controller answers"})
		return nil
	}
	for _, n := range nodes {
		busy := n.busy(ch.Nodes != nil)
		if busy == nil {
			free = append(free, n)
		} else {
			n.obstacle = busy
		}
	}
	return free
}

// extras returns idle nodes that have been checked, to bring a batch up to a size.
func (p *partition) extras(batch []*node, size int) []*node {
	var passed, failed []*node
	for _, n := range p.nodes {
		switch {
		case n.obstacle != nil || n.state != "idle":
		case n.Tested:
			passed = append(passed, n)
		default:
			failed = append(failed, n)
		}
	}
	spare := append(passed, failed...)
	return spare[:min(max(size-len(batch), 0), len(spare))]
}

func (ch *checker) checkInNewJob(ctx context.Context, p *partition, batch, extras []*node, minutes int) error {
	var list []string
	for _, n := range slices.Concat(batch, extras) {
		list = append(list, n.Name)
	}
	a := newAllocation()
	defer a.release(ctx)
	ch.Progress("asking for " + hostlist.Compress(list))
	job, err := a.request(ctx, ch.sallocFlags(p, list, minutes))
	if err == nil {
		ch.checkBatch(ctx, job, batch, extras)
	}
	return err
}

// checkBatch checks nodes that a job holds. The extras that have passed take part again.
func (ch *checker) checkBatch(ctx context.Context, job string, batch, extras []*node) {
	g := nodeGroup{job: job}
	for _, n := range batch {
		n.obstacle = nil
		g.nodes = append(g.nodes, &n.Host)
	}
	for _, n := range extras {
		if n.Tested {
			g.nodes = append(g.nodes, &n.Host)
		}
	}
	ch.Progress("probing " + hostlist.Compress(names(g.nodes)))
	ch.probe(ctx, g)
	g.nodes = slices.DeleteFunc(g.nodes, (*Host).unfitForJob)
	if len(g.nodes) > 0 && !ch.report.Host.unfitForJob() && ctx.Err() == nil {
		ch.Progress("running a test job on " + hostlist.Compress(names(g.nodes)))
		ch.runTestJob(ctx, g)
	}
	if ch.Fabric && ctx.Err() == nil {
		ch.runFabricJobs(ctx, g)
	}
}
