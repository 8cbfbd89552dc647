package doctor

import (
	"context"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
)

// completionLimit is how long to wait for nodes that are cleaning up after a job, such as an earlier check.
const completionLimit = 10 * time.Second

// node is a node that the doctor has to account for.
type node struct {
	Host
	state string
	// obstacle is why the node has not been checked. It is nil once it has.
	obstacle *obstacle
}

type obstacle struct{ what, remedy string }

// partition is a partition as sinfo shows it.
type partition struct {
	name               string
	state              string
	isDefault          bool
	minNodes, maxNodes int // of one job
	nodes              []*node
}

// nodeTable holds the nodes to account for.
type nodeTable struct {
	nodes       []*node
	byName      map[string]*node
	partitions  []*partition // the default one first
	clusterSize int          // with the nodes that were not asked for
}

// sinfoRow is one node in one partition.
type sinfoRow struct{ node, state, release, partition, partitionState, jobSizes string }

func listRows(ctx context.Context, partition string) ([]sinfoRow, error) {
	args := []string{"--noheader", "--Node", "--format=%N|%T|%v|%P|%a|%s"}
	if partition != "" {
		args = append(args, "--partition="+partition)
	} else if enclosingJob() != "" {
		args = append(args, "--all") // its partition may be hidden
	}
	text, err := runUnfiltered(ctx, "sinfo", args...)
	var rows []sinfoRow
	for line := range strings.Lines(text) {
		f := strings.Split(strings.TrimSpace(line), "|")
		if len(f) == 6 {
			rows = append(rows, sinfoRow{f[0], f[1], f[2], f[3], f[4], f[5]})
		}
	}
	return rows, err
}

// listNodes returns the wanted nodes, or for nil all of the partition, or for "" all of the cluster.
func listNodes(ctx context.Context, partition string, wanted []string) (*nodeTable, error) {
	rows, err := listRows(ctx, partition)
	if err != nil {
		return nil, err
	}
	// sinfo leaves out the nodes of no partition, and of those that are hidden from this user.
	listing, err := slurmcli.Output(ctx, "scontrol", "--all", "--oneliner", "show", "nodes")
	if err != nil {
		return nil, err
	}
	all := regexp.MustCompile(`(?m)^NodeName=(\S+)`).FindAllStringSubmatch(listing, -1)
	t := &nodeTable{byName: map[string]*node{}, clusterSize: len(all)}
	switch {
	case wanted != nil:
		for _, name := range wanted {
			t.add(name)
		}
	case partition != "":
		for _, row := range rows {
			t.add(row.node)
		}
	default:
		for _, match := range all {
			t.add(match[1])
		}
	}
	for _, row := range rows {
		t.addRow(row)
	}
	return t, nil
}

func (t *nodeTable) add(name string) {
	if t.byName[name] == nil {
		t.byName[name] = &node{Host: Host{Name: name}, obstacle: inNoPartition}
		t.nodes = append(t.nodes, t.byName[name])
	}
}

func (t *nodeTable) addRow(row sinfoRow) {
	n := t.byName[row.node]
	if n == nil {
		return
	}
	n.Slurm, n.state = row.release, row.state
	p := row.describePartition()
	i := slices.IndexFunc(t.partitions, func(known *partition) bool { return known.name == p.name })
	switch {
	case i >= 0:
		p = t.partitions[i]
	case p.isDefault:
		t.partitions = slices.Insert(t.partitions, 0, p)
	default:
		t.partitions = append(t.partitions, p)
	}
	p.nodes = append(p.nodes, n)
}

// describePartition reads job sizes such as "2", "1-8" and "1-infinite".
func (row sinfoRow) describePartition() *partition {
	p := &partition{state: row.partitionState}
	p.name, p.isDefault = strings.CutSuffix(row.partition, "*")
	least, most, isRange := strings.Cut(row.jobSizes, "-")
	if !isRange {
		most = least
	}
	p.minNodes = nodeCount(least, 1)
	p.maxNodes = max(nodeCount(most, math.MaxInt), 1)
	return p
}

// nodeCount reads a number in which sinfo may have written K for 1,024.
func nodeCount(text string, otherwise int) int {
	digits, inK := strings.CutSuffix(text, "K")
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil:
		return otherwise
	case inK:
		return n << 10
	}
	return n
}

// refresh reads the nodes' states again, and waits for those that are completing now.
func (p *partition) refresh(ctx context.Context) error {
	deadline := time.Now().Add(completionLimit)
	// A node that is stuck has been given up after one wait.
	completing := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return n.obstacle != nil && n.obstacle != inNoPartition })
	for {
		rows, err := listRows(ctx, p.name)
		if err != nil {
			return err
		}
		states := map[string]string{}
		for _, row := range rows {
			states[row.node] = row.state
		}
		for _, n := range p.nodes {
			n.state = states[n.Name]
		}
		completing = slices.DeleteFunc(completing, func(n *node) bool { return n.state != "completing" })
		if len(completing) == 0 || time.Now().After(deadline) {
			return nil
		}
		time.Sleep(500 * time.Millisecond)
	}
}

var inNoPartition = &obstacle{"no open partition has the node", "see sinfo; name a hidden partition with --partition"}

// busy returns why the node's state keeps it out of a job, or nil. A node that is partly in use
// might hold up the others, so it is taken only if it was asked for by name.
func (n *node) busy(named bool) *obstacle {
	switch {
	case n.state == "idle", n.state == "mixed" && named:
		return nil
	case n.state == "mixed":
		return &obstacle{"the node is partly in use", "name it with --nodes, or run gompi doctor --local on it"}
	}
	state := strings.NewReplacer("*", " and not responding", "~", " and powered down", "#", " and powering up").Replace(n.state)
	return &obstacle{"the node is " + state, "check it when it is idle, or run gompi doctor --local on it; sinfo -R says why a node is down"}
}
