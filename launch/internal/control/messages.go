package control

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/net/framed"
	"github.com/gompi-hpc/gompi/internal/net/socket"
)

// Exit codes, as timeout(1) and the shell have them.
const (
	exitTimeout   = 124
	exitSignalled = 128 // plus the signal
)

var errNoDaemons = errors.New("every daemon has gone or got SIGTERM, so the job cannot start")

func timedOut(limit time.Duration) string {
	return fmt.Sprintf("the job is still running after its --timeout of %v", limit)
}

func daemonLost(host string, ranks []int, cause error) string {
	if errors.Is(cause, framed.ErrTooLarge) {
		return fmt.Sprintf("the connection to the daemon on %s failed: %v; shorten the job's arguments or environment", host, cause)
	}
	what := "stopped answering; check the host and its network"
	if socket.HungUp(cause) {
		what = "died; it was killed, or its allocation ended"
	}
	return fmt.Sprintf("the daemon on %s, which ran %s, %s", host, ranksText(ranks), what)
}

// ranksText names a host's share of the job's first ranks, of which it may have none.
func ranksText(ranks []int) string {
	if len(ranks) == 0 {
		return "spawned ranks"
	}
	return rankset.Phrase(ranks)
}

func hostSilent(host string, ranks []int) string {
	return fmt.Sprintf("gompi: the output of %s on %s may be incomplete: the daemon there does not answer; check the host and its network",
		ranksText(ranks), host)
}

// exits collects the ranks that did not exit 0.
type exits struct {
	failed    []exit
	forwarded []syscall.Signal // what the user sent to the whole job
}

type exit struct {
	rank   int
	host   string
	status syscall.WaitStatus
}

func (e *exits) add(host string, statuses map[int32]uint32) {
	for rank, status := range statuses {
		e.failed = append(e.failed, exit{int(rank), host, syscall.WaitStatus(status)})
	}
}

// summary gives the exit code of the lowest failed rank, and names the ranks
// that ended as it did. Dying of the user's own signal needs no message.
func (e *exits) summary() (code int, text string) {
	if len(e.failed) == 0 {
		return 0, ""
	}
	slices.SortFunc(e.failed, func(a, b exit) int { return a.rank - b.rank })
	status := e.failed[0].status
	var ranks []int
	var hosts []string
	for _, x := range e.failed {
		if x.status == status {
			ranks, hosts = append(ranks, x.rank), append(hosts, x.host)
		}
	}
	slices.Sort(hosts)
	code, text = status.ExitStatus(), fmt.Sprint("exited with status ", status.ExitStatus())
	if status.Signaled() {
		code, text = exitSignalled+int(status.Signal()), fmt.Sprintf("died of signal %d (%s)", status.Signal(), unix.SignalName(status.Signal()))
		if slices.Contains(e.forwarded, status.Signal()) {
			return code, ""
		}
	}
	text = fmt.Sprintf("%s on %s %s", rankset.Phrase(ranks), hostlist.Compress(slices.Compact(hosts)), text)
	if others := len(e.failed) - len(ranks); others > 0 {
		text += fmt.Sprintf("; %d more failed in other ways", others)
	}
	return code, text
}
