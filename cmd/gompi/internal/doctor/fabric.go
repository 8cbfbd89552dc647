package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// minLockedMemory is a guess at what a rank's long messages and windows pin at once.
const minLockedMemory = 1 << 30

// unlimited stands for no limit in the report.
const unlimited = -1

// fabricFacts is what a node can see of libfabric.
type fabricFacts struct {
	Asked        bool  // by the settings or by --fabric
	LockedMemory int64 // in bytes, or unlimited
	Survey       *fabric.Survey
	NoHelper     bool
}

// gatherFabric loads libfabric only if it is asked for or is of interest, because that can take a second.
func gatherFabric(ctx context.Context, asked, ofInterest bool) *fabricFacts {
	s, _ := settings.Load(os.Environ()) // a bad value is among the facts
	f := &fabricFacts{Asked: asked || fabric.Asked(s), LockedMemory: unlimited}
	if bytes := limit(unix.RLIMIT_MEMLOCK); bytes != unix.RLIM_INFINITY {
		f.LockedMemory = int64(bytes)
	}
	if !f.Asked && !ofInterest {
		return f
	}
	var err error
	f.Survey, err = fabric.RunSurvey(ctx)
	if err != nil {
		f.Survey = &fabric.Survey{Error: err.Error()}
		f.NoHelper = errors.Is(err, fabric.ErrNoHelper)
	}
	return f
}

// judgeProviders takes no facts from a release that has none. needsHelper says that the fabric is to be timed.
func (h *Host) judgeProviders(f *fabricFacts, needsHelper bool) {
	if f == nil {
		return
	}
	h.Libfabric, h.asksForFabric = f.Survey, f.Asked
	const installHelper = "install " + fabric.Helper + " with gompi"
	switch {
	case !f.Asked || f.Survey.Error == "":
	case f.NoHelper && !needsHelper:
		h.note(checkFabric, "libfabric was not checked: "+f.Survey.Error, installHelper)
	case f.NoHelper:
		h.warn(checkFabric, "libfabric was not checked: "+f.Survey.Error, installHelper)
	default:
		h.warn(checkFabric, "ofi is asked for, but is not available: "+f.Survey.Error,
			"install libfabric with the network's provider, correct FI_PROVIDER, or do not ask for ofi")
	}
}

// judgeLockedMemory takes the facts of a step, which has the limits of a job's rank.
func (h *Host) judgeLockedMemory(f *fabricFacts) {
	if f == nil {
		return
	}
	h.LockedMemory = &f.LockedMemory
	if f.Survey != nil && f.Survey.Chosen.PinsMemory() && f.LockedMemory != unlimited && f.LockedMemory < minLockedMemory {
		h.warn(checkLimits, fmt.Sprintf("a rank may lock %s of memory, which is too little for the provider %s", describeLimit(f.LockedMemory), f.Survey.Chosen.Name),
			"set LimitMEMLOCK=infinity for slurmd, and PropagateResourceLimitsExcept=MEMLOCK in slurm.conf")
	}
}

// choice returns what ranks on two nodes should have in common, or nothing if the host has no provider.
func (h *Host) choice() string {
	if h.Libfabric == nil || h.Libfabric.Error != "" {
		return ""
	}
	return h.Libfabric.Chosen.Name + " of libfabric " + h.Libfabric.Version
}

// compareProviders blames the nodes of a job that differ from most. Nodes that do not ask for ofi may differ.
func compareProviders(nodes []*Host) {
	nodes = slices.DeleteFunc(slices.Clone(nodes), func(h *Host) bool { return !h.asksForFabric || h.choice() == "" })
	nodesWith := map[string][]string{}
	var usual string
	for _, h := range nodes {
		nodesWith[h.choice()] = append(nodesWith[h.choice()], h.Name)
		if len(nodesWith[h.choice()]) > len(nodesWith[usual]) {
			usual = h.choice()
		}
	}
	for _, h := range nodes {
		if h.choice() != usual {
			h.warn(checkFabric, fmt.Sprintf("ranks would use %s, but on %s %s", h.choice(), hostlist.Compress(nodesWith[usual]), usual),
				"install the same libfabric on every node, see that the node's device is up, or choose a provider with FI_PROVIDER")
		}
	}
}

func describeLimit(bytes int64) string {
	switch {
	case bytes == unlimited:
		return "unlimited"
	case bytes >= 1<<20:
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}

// writeProviders writes a row for each set of nodes that are alike.
func writeProviders(table io.Writer, nodes []*Host) {
	var rows []string
	nodesWith := map[string][]string{}
	for _, h := range nodes {
		if h.LockedMemory == nil {
			continue
		}
		version, providers := "not loaded", "see --fabric"
		if s := h.Libfabric; s != nil {
			version, providers = cmp.Or(s.Version, "none"), cmp.Or(strings.Join(s.Names(), ", "), "none")
		}
		row := describeLimit(*h.LockedMemory) + "\t" + version + "\t" + providers
		if nodesWith[row] == nil {
			rows = append(rows, row)
		}
		nodesWith[row] = append(nodesWith[row], h.Name)
	}
	if rows != nil {
		fmt.Fprint(table, "\nNODES\tLOCKED MEMORY\tLIBFABRIC\tPROVIDERS\n")
	}
	for _, row := range rows {
		fmt.Fprintf(table, "%s\t%s\n", hostlist.Compress(nodesWith[row]), row)
	}
}
