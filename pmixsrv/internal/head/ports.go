package head

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Open MPI's ports are names in the step's name service, so they cannot join two steps. Each side's root
// publishes its group under PORT:accept or PORT:connect, and waits ten minutes for the other name.
// The head ends a wait that can only be for another step.

const (
	// portPatience is how long a side waits before the head asks whether the other can still come.
	portPatience = 4 * time.Second

	portsAdvice = "Open MPI's ports cannot join two steps; start both programs in one, as in \"gompi run a : b\", or run both under gompi exec"
)

// portKey matches JOB.RANK:TAG:SIDE.
var portKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^((\d+)\.\d+:\d+):(accept|connect)$`) })

// watchPort looks after a lookup that has begun to wait, if it is one side of a port.
func (h *Head) watchPort(l *waitingLookup) {
	if len(l.Keys) != 1 {
		return
	}
	match := portKey().FindStringSubmatch(string(l.Keys[0]))
	if match == nil {
		return
	}
	port, owner, awaited := match[1], match[2], match[3]
	switch {
	case awaited == "connect":
		h.watchAccept(l, port, 0)
	case !h.hasOpenMPIJob(owner):
		h.afterPatience(l, func() { h.refusePort(l, "MPI_Comm_connect names a port of another step") })
	}
}

func (h *Head) afterPatience(l *waitingLookup, f func()) {
	h.afterTicks(portPatience, func() bool { return slices.Contains(h.names.waiting, l) }, f)
}

func (h *Head) refusePort(l *waitingLookup, cause string) {
	h.names.refuse(l, wire.Refusal(pmix.StatusUnreachable, cause+", and "+portsAdvice))
}

// watchAccept ends the wait once the step has no other rank, unless another thread could yet spawn one.
// While it goes on, the user is told once who may connect.
func (h *Head) watchAccept(l *waitingLookup, port string, rounds int) {
	const roundsToNotice = 2
	h.afterPatience(l, func() {
		own, published := h.names.names[port+":accept"]
		switch {
		case !published || h.hasLiveChildren(own.Owner): // a spawn ends with an accept
		case l.BlocksRank && h.groupSize(own.Name) >= h.liveRanks():
			h.refusePort(l, "MPI_Comm_accept waits, but the step has no other rank that could connect")
			return
		case rounds == roundsToNotice:
			h.onRefusal(&wire.Note{Text: "still waits in MPI_Comm_accept, for a rank of this step; " + portsAdvice, Refused: own.Owner})
		}
		h.watchAccept(l, port, rounds+1)
	})
}

// groupSize reads what a side has published: a job and its size, or else each rank with the name of its job.
func (h *Head) groupSize(name *wire.Name) int {
	values := wire.Values.NewDecoder(name.Value).KVals()
	if len(values) != 1 {
		return 0
	}
	members, _ := pmix.AsString(values[0].Value)
	if size, err := strconv.Atoi(members[strings.LastIndex(members, ":")+1:]); err == nil {
		return size
	}
	return strings.Count(members, h.cfg.Job.Name)
}

func (h *Head) liveRanks() (live int) {
	for _, n := range h.nodes {
		live += n.live
	}
	return live
}

func (h *Head) hasLiveChildren(p *wire.Proc) bool {
	return slices.ContainsFunc(h.jobs, func(j *jobState) bool {
		parent := j.def.Parent
		return parent != nil && parent.Job == p.GetJob() && parent.Rank == p.GetRank() && slices.Contains(j.gone, false)
	})
}

func (h *Head) hasOpenMPIJob(number string) bool {
	return slices.ContainsFunc(h.jobs, func(j *jobState) bool { return slices.Contains(openMPINumbers(j.def.Name), number) })
}

// openMPINumbers gives the numbers by which Open MPI 4 and 5 know a namespace. Both come from Jenkins's one-at-a-time hash.
func openMPINumbers(namespace string) []string {
	var hash uint32
	for _, b := range []byte(namespace) {
		hash += uint32(b)
		hash += hash << 10
		hash ^= hash >> 6
	}
	hash += hash << 3
	hash ^= hash >> 11
	hash += hash << 15
	folded := hash>>16 ^ hash&0xffff
	return []string{fmt.Sprint(hash &^ 0x8000), fmt.Sprint(folded << 16)}
}
