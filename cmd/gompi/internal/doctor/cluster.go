package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// cluster is what Slurm's configuration says.
type cluster struct {
	release    string // of this host's commands
	pluginDirs []string
	srunPorts  settings.Ports
}

func describeCluster(ctx context.Context) (c cluster, err error) {
	version, err := slurmcli.Output(ctx, "srun", "--version")
	if err != nil {
		return c, err
	}
	_, c.release, _ = strings.Cut(version, " ")
	config, err := slurmcli.Output(ctx, "scontrol", "show", "config")
	for line := range strings.Lines(config) {
		key, value, _ := strings.Cut(line, "=")
		switch value = strings.TrimSpace(value); strings.TrimSpace(key) {
		case "PluginDir":
			c.pluginDirs = strings.Split(value, ":")
		case "SrunPortRange":
			_, _ = fmt.Sscanf(value, "%d-%d", &c.srunPorts.First, &c.srunPorts.Last) // unset means any
		}
	}
	return c, err
}

// batch is a set of nodes that one srun can reach.
type batch struct {
	flags []string
	nodes []*Host
}

func (b batch) srunFlags(mpi string) []string {
	n := strconv.Itoa(len(b.nodes))
	return append([]string{
		"--mpi=" + mpi, "--job-name=gompi-doctor", "--nodes=" + n, "--ntasks=" + n, "--ntasks-per-node=1",
		"--nodelist=" + hostlist.Compress(names(b.nodes)), "--time=3", "--immediate=30", "--quiet",
		"--export=ALL", "--kill-on-bad-exit=0", "--wait=0",
	}, b.flags...)
}

// sinfoRow is one node in one partition.
type sinfoRow struct{ node, partition, state, release string }

func listNodes(ctx context.Context, partition string) ([]sinfoRow, error) {
	args := []string{"--noheader", "--Node", "--format=%N|%P|%a|%T|%v"}
	if partition != "" {
		args = append(args, "--partition="+partition)
	}
	text, err := slurmcli.Output(ctx, "sinfo", args...)
	var rows []sinfoRow
	for line := range strings.Lines(text) {
		f := strings.Split(strings.TrimSpace(line), "|")
		if len(f) != 5 || f[2] != "up" {
			continue
		}
		row := sinfoRow{f[0], strings.TrimSuffix(f[1], "*"), f[3], f[4]}
		// A node is reached through the default partition, which has a star, if it is in it.
		if i := len(rows) - 1; i < 0 || rows[i].node != row.node {
			rows = append(rows, row)
		} else if row.partition != f[1] {
			rows[i] = row
		}
	}
	return rows, err
}

// completionLimit is how long to wait for nodes that are cleaning up after a job, such as an earlier check.
const completionLimit = 10 * time.Second

// listSettledNodes is listNodes once those that are completing now have done so. Nil wants them all.
func listSettledNodes(ctx context.Context, partition string, wanted []string) ([]sinfoRow, error) {
	for deadline := time.Now().Add(completionLimit); ; time.Sleep(500 * time.Millisecond) {
		rows, err := listNodes(ctx, partition)
		var completing []string
		for _, row := range rows {
			if row.state == "completing" && (wanted == nil || slices.Contains(wanted, row.node)) {
				completing = append(completing, row.node)
			}
		}
		if wanted = completing; err != nil || wanted == nil || time.Now().After(deadline) {
			return rows, err
		}
	}
}

// chooseNodes enters the nodes to check in the report, and groups those that can run a step.
func (x *examination) chooseNodes(ctx context.Context) (batches []batch, err error) {
	wanted, allocated := x.Nodes, os.Getenv("SLURM_JOB_ID") != ""
	if wanted == nil && allocated {
		if wanted, err = hostlist.Expand(os.Getenv("SLURM_JOB_NODELIST")); err != nil {
			return nil, err
		}
	}
	rows, err := listSettledNodes(ctx, x.Partition, wanted)
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if wanted == nil && row.state != "idle" || wanted != nil && !slices.Contains(wanted, row.node) {
			continue
		}
		node := &Host{Name: row.node, Slurm: row.release}
		x.report.Nodes = append(x.report.Nodes, node)
		flags := []string{"--overlap"}
		if !allocated {
			if row.state != "idle" && row.state != "mixed" {
				node.add(checkSlurm, "the node is "+row.state+", so it was not checked", "check it when it is idle; sinfo -R says why a node is down")
				continue
			}
			if flags = []string{"--partition=" + row.partition}; x.Account != "" {
				flags = append(flags, "--account="+x.Account)
			}
		}
		i := slices.IndexFunc(batches, func(b batch) bool { return slices.Equal(b.flags, flags) })
		if i < 0 {
			i, batches = len(batches), append(batches, batch{flags: flags})
		}
		batches[i].nodes = append(batches[i].nodes, node)
	}
	found := names(x.report.Nodes)
	if unknown := slices.DeleteFunc(slices.Clone(wanted), func(name string) bool { return slices.Contains(found, name) }); len(unknown) > 0 {
		return batches, fmt.Errorf("no open partition has the node %s", hostlist.Compress(unknown))
	}
	if len(found) == 0 {
		return nil, errors.New("no node is idle")
	}
	return batches, nil
}
