package pmixsrv

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Everything that this package says to a user about a fault.

const (
	finishedText     = "finalized and exited"
	stallAbortHint   = " (GOMPI_STALL_ABORT)"
	stillWaitingHint = "; still waiting (set GOMPI_STALL_ABORT to end such a job)"
	tooManyPairsText = "the ranks put more than 128 MiB through PMI before one barrier; use an MPI library that speaks PMIx"
	outOfMemoryText  = "ran out of memory and the kernel killed it; ask for more with --mem"
	maxNodesText     = 200
)

func verdictText(cause, label string) string {
	if label == "" {
		label = "the job"
	}
	return "gompi: " + cause + "; ending " + label
}

func casualtyText(cause string) string { return "gompi: " + cause + "; the other ranks go on" }

// subject gives "rank 3 on n2", or "ranks 0-2 of gompi.41.0.1 on n[1-2]" for a spawned job.
func subject(job uint32, jobName string, places rankset.Map, nodeName func(int) string, ranks []int) string {
	var nodes []int
	for _, rank := range ranks {
		nodes = append(nodes, places.NodeOf(rank))
	}
	var names []string
	for _, node := range distinct(nodes) {
		names = append(names, nodeName(node))
	}
	return ranksText(job, jobName, ranks) + " on " + nodesText(names)
}

func ranksText(job uint32, jobName string, ranks []int) string {
	if job != 0 {
		return rankset.Phrase(ranks) + " of spawned job " + jobName
	}
	return rankset.Phrase(ranks)
}

func nodesText(names []string) string {
	if text := hostlist.Compress(names); len(text) <= maxNodesText {
		return text
	}
	return fmt.Sprintf("%s and %d other nodes", names[0], len(names)-1)
}

// describeNodes gives "n2 (ranks 4-7)".
func (h *Head) describeNodes(nodes []*node) string {
	var names []string
	var ranks []int
	for _, n := range nodes {
		names, ranks = append(names, n.name), append(ranks, h.jobs[0].ranks.Ranks(n.index)...)
	}
	return fmt.Sprintf("%s (%s)", nodesText(names), rankset.Phrase(ranks))
}

func (h *Head) faultText(f *fault) string {
	text := f.Text
	f.ranks = distinct(f.ranks)
	switch {
	case f.Kind == wire.Fault_NODE_LOST && text == "":
		return h.lostNodesText()
	case len(f.ranks) == 0:
		return text
	case len(f.ranks) > 1 && strings.HasPrefix(text, "was "):
		text = "were" + strings.TrimPrefix(text, "was")
	}
	if !strings.HasPrefix(text, ":") {
		text = " " + text
	}
	text = h.describe(f.Job, f.ranks) + text
	if waiters := distinct(f.waiters); len(waiters) > 0 {
		text += fmt.Sprintf(" while %s %s for %s", ranksText(f.WaitersJob, h.jobs[f.WaitersJob].def.Name, waiters),
			choose(len(waiters), "waits", "wait"), choose(len(f.ranks), "it", "them"))
	}
	return text
}

func choose(n int, one, several string) string {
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
		h.describeNodes(cut), lossText(cut[0].trouble, h.settings.PeerTimeout))
}

// lossText says what became of a connection.
func lossText(err error, timeout time.Duration) string {
	_, wasOpen := err.(*os.SyscallError) //nolint:errorlint // a failed dial has its own words
	switch {
	case socket.HungUp(err):
		return "the connection was closed"
	case wasOpen: // the kernel gives up with the last error that it saw, whichever that is
		return fmt.Sprintf("no answer for %v (GOMPI_PEER_TIMEOUT)", timeout)
	}
	return printable(err.Error())
}

// deathText completes "rank 3 on n2 ...".
func deathText(p *process, started, outOfMemory bool) string {
	when := "before calling init"
	if started {
		when = "without finalizing"
	}
	switch {
	case outOfMemory:
		return outOfMemoryText
	case p.statusKnown && p.status.Signaled():
		text := fmt.Sprintf("was killed by signal %d (%s)", p.status.Signal(), unix.SignalName(p.status.Signal()))
		if !started {
			text += " " + when
		}
		return text
	case p.statusKnown && p.status.ExitStatus() != 0:
		return fmt.Sprintf("exited with status %d %s", p.status.ExitStatus(), when)
	case p.statusKnown || !started:
		return "exited " + when
	default:
		return "exited or was killed " + when
	}
}

func abortText(code int, message string) string {
	text := fmt.Sprintf("aborted with code %d", code)
	if message = strings.TrimSpace(message); message != "" && message != "N/A" { // what Open MPI always says
		text += ": " + message
	}
	return text
}

func (h *Head) slowFenceText(a absentees, waited time.Duration) string {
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

func headLostText(node string, err error, timeout time.Duration) string {
	if socket.HungUp(err) {
		return fmt.Sprintf("gompi: the step's head died; ending the ranks on %s", node)
	}
	return fmt.Sprintf("gompi: node %s is cut off from the step's head: %s; ending its ranks", node, lossText(err, timeout))
}

func cannotJoinText(node string, err error, timeout time.Duration) string {
	if mismatch, ok := errors.AsType[*hello.MismatchError](err); ok {
		return "gompi: " + mismatch.Error()
	}
	return fmt.Sprintf("gompi: gompid on %s cannot join the step's head, which may have failed to start (check ulimit -v): %s",
		node, lossText(err, timeout))
}

func cannotListenText(node string, err error) string {
	return fmt.Sprintf("gompid on %s cannot listen for the other nodes: %v", node, err)
}

func cannotAcceptText(node string, err error) string {
	return fmt.Sprintf("gompid on %s cannot accept its ranks: %v", node, err)
}

func badMessageText(err error) string {
	return printable("sent its server a bad message: " + err.Error())
}

func spawnFailedText(who, why string) string { return who + " cannot spawn: " + why }

func cannotStartText(command, node string, err error) string {
	return fmt.Sprintf("cannot start %s on %s: %v", command, node, err)
}

func noSlotsError(wanted, free int) error {
	return fmt.Errorf("%d more ranks do not fit in the step's %d free slots; start it with fewer ranks or more CPUs", wanted, free)
}
