package report

import (
	"fmt"
	"slices"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

const maxNodesText = 200

// Subject gives "rank 3 on n2", or "ranks 0-2 of gompi.41.0.1 on n[1-2]" for a spawned job.
func Subject(job uint32, jobName string, places rankset.Map, nodeName func(int) string, ranks []int) string {
	var nodes []int
	for _, rank := range ranks {
		nodes = append(nodes, places.NodeOf(rank))
	}
	var names []string
	for _, node := range Distinct(nodes) {
		names = append(names, nodeName(node))
	}
	return RanksText(job, jobName, ranks) + " on " + NodesText(names)
}

// RanksText is Subject without the nodes.
func RanksText(job uint32, jobName string, ranks []int) string {
	if job != 0 {
		return rankset.Phrase(ranks) + " of spawned job " + jobName
	}
	return rankset.Phrase(ranks)
}

// NodesText gives a hostlist or, if that is long, a count.
func NodesText(names []string) string {
	if text := hostlist.Compress(names); len(text) <= maxNodesText {
		return text
	}
	return fmt.Sprintf("%s and %d other nodes", names[0], len(names)-1)
}

// Distinct returns the numbers in order, each once.
func Distinct(numbers []int) []int { return slices.Compact(slices.Sorted(slices.Values(numbers))) }
