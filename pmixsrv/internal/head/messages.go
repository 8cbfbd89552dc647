package head

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Everything that the head says to a user about a fault.

const (
	stallAbortHint   = " (GOMPI_STALL_ABORT)"
	stillWaitingHint = "; still waiting (set GOMPI_STALL_ABORT to end such a job)"
)

func verdictText(cause, label string) string {
	if label == "" {
		label = "the job"
	}
	return "gompi: " + cause + "; ending " + label
}

func survivedText(cause string) string { return "gompi: " + cause + "; the other ranks go on" }

func postponedText(cause string, delay time.Duration) string {
	return fmt.Sprintf("gompi: after SIGTERM, %s; the other ranks go on for at most %v, to save their work", cause, delay.Round(time.Second))
}

// describeNodes gives "n2 (ranks 4-7)".
func (h *Head) describeNodes(nodes []*node) string {
	var names []string
	var ranks []int
	for _, n := range nodes {
		names = append(names, n.name)
		ranks = append(ranks, h.jobs[0].ranks.Ranks(n.index)...)
	}
	if len(ranks) == 0 {
		return report.NodesText(names) + " (spawned ranks)"
	}
	return fmt.Sprintf("%s (%s)", report.NodesText(names), rankset.Phrase(ranks))
}

func (h *Head) faultText(f *report.Fault) string {
	text := f.Text
	culprits := report.Distinct(f.Culprits)
	switch {
	case f.Kind == wire.Fault_NODE_LOST && text == "":
		return h.lostNodesText()
	case len(culprits) == 0:
		return text
	case len(culprits) > 1 && strings.HasPrefix(text, "was "):
		text = "were" + strings.TrimPrefix(text, "was")
	}
	if !strings.HasPrefix(text, ":") {
		text = " " + text
	}
	text = h.describe(f.Job, culprits) + text
	if waiters := report.Distinct(f.HeldUp); len(waiters) > 0 {
		text += fmt.Sprintf(" while %s %s for %s", report.RanksText(f.WaitersJob, h.jobs[f.WaitersJob].def.Name, waiters),
			plural(len(waiters), "waits", "wait"), plural(len(culprits), "it", "them"))
	}
	return text
}

func plural(n int, one, several string) string {
	if n == 1 {
		return one
	}
	return several
}

func (h *Head) lostNodesText() string {
	if died := h.lostNodes(true); len(died) > 0 {
		return fmt.Sprintf("gompid on %s died: it was killed or ran out of memory, or its step daemon is gone; see slurmd.log there",
			h.describeNodes(died))
	}
	cut := h.lostNodes(false)
	return fmt.Sprintf("node %s is cut off: %s; check the node and its network",
		h.describeNodes(cut), link.LossText(cut[0].failure, h.settings.PeerTimeout))
}

func (h *Head) slowFenceText(a memberStates, waited time.Duration) string {
	list := func(byJob map[uint32][]int) string {
		var parts []string
		for _, job := range slices.Sorted(maps.Keys(byJob)) {
			parts = append(parts, h.describe(job, byJob[job]))
		}
		return strings.Join(parts, " and ")
	}
	var missing []string
	for _, group := range []struct {
		ranks map[uint32][]int
		where string
	}{{a.notStarted, "init not called"}, {a.stopped, "stopped"}, {a.elsewhere, "busy elsewhere"}} {
		if len(group.ranks) > 0 {
			missing = append(missing, fmt.Sprintf("%s (%s)", list(group.ranks), group.where))
		}
	}
	if len(a.silent) > 0 {
		missing = append(missing, h.describeNodes(a.silent)+", where gompid does not answer")
	}
	if len(missing) == 0 {
		missing = []string{"no rank, so the nodes cannot reach each other"}
	}
	return fmt.Sprintf("a fence has held %s for %v; it is missing %s", list(a.waiting), waited, strings.Join(missing, " and "))
}

func (h *Head) unfinalizedText(job uint32, finalized, running []int) string {
	return fmt.Sprintf("%s %s not finalized, %v after %s did; still waiting (gompi inspect shows where %s)",
		h.describe(job, running), plural(len(running), "has", "have"), h.settings.StallReport, h.describe(job, finalized), plural(len(running), "it is", "they are"))
}

func silentFilesText(node, cause string) string {
	return fmt.Sprintf("gompi: on %s, %s, so the job may be stuck; check its file server (gompi inspect shows who is blocked on which file)", node, cause)
}

func mixedLibrariesText(whoA string, a *wire.Library, whoB string, b *wire.Library) string {
	remedy := "build every program of a job with one MPI library"
	if a.Family == "gompi" && b.Family == "gompi" {
		remedy = "rebuild the older program"
	}
	return fmt.Sprintf("%s uses %s, but %s uses %s; %s", whoA, a.Description, whoB, b.Description, remedy)
}

func neverJoinedText(nodes string, waited time.Duration) string {
	return fmt.Sprintf("gompid on %s has not joined after %v (GOMPI_PEER_TIMEOUT); check that it starts there and can reach %s",
		nodes, waited, hostName())
}

func unreachableText(from, to, cause string) string {
	return fmt.Sprintf("node %s is cut off from node %s: %s", to, from, cause)
}

func noRoomError(wanted, room int, hosts string) error {
	if hosts != "" {
		return fmt.Errorf("%d more ranks do not fit on %.80s, where the job is still running and has room for %d; name other hosts", wanted, hosts, room)
	}
	return fmt.Errorf("%d more ranks do not fit, since the job's hosts have room for %d; add hosts, or raise their max_slots", wanted, room)
}
