package control

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/internal/socket"
)

// Exit codes, as timeout(1) and the shell have them.
const (
	exitTimeout   = 124
	exitSignalled = 128 // plus the signal
)

var errNoDaemons = errors.New("every daemon has gone, so the job cannot start")

func timedOut(limit time.Duration) string {
	return fmt.Sprintf("the job is still running after its --timeout of %v", limit)
}

func daemonLost(host string, ranks []int, cause error) string {
	what := "stopped answering; check the host and its network"
	if socket.HungUp(cause) {
		what = "died; it was killed, or its allocation ended"
	}
	return fmt.Sprintf("the daemon on %s, which ran %s, %s", host, rankset.Phrase(ranks), what)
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

// verdict gives the exit code of the lowest failed rank, and names the ranks
// that ended as it did. Dying of the user's own signal needs no message.
func (e *exits) verdict() (code int, text string) {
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
