package client

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/detect"
	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// joined is set while this process is a rank of a launcher's job.
var joined atomic.Bool

// managerWatch ends the process when its process manager goes away. Without one,
// nobody would report this rank's failure or end it with the job.
type managerWatch struct {
	h        *ess.Handle
	released atomic.Bool // the rank has finalized
	aborting atomic.Bool // this rank is ending the job
	reported atomic.Bool // the user has been told why the job ends
}

// onLoss is called when the connection has ended. reports chooses one reporter
// among the ranks that lose the same manager.
func (l *managerWatch) onLoss(reports bool) {
	if l.released.Load() || l.aborting.Load() {
		return
	}
	time.Sleep(grace.ManagerLoss)
	if reports && !l.reported.Swap(true) {
		say(lostManager(l.h))
	} else {
		time.Sleep(grace.SilentRank)
	}
	os.Exit(1)
}

func (l *managerWatch) firstOnNode() bool { return l.h.LocalRanks[0] == l.h.Rank }

// beginAbort returns only if there is a manager to tell. An abort after the
// manager's loss is a consequence of it, and leaves the report to onLoss.
func (l *managerWatch) beginAbort(code int, message string, disconnected <-chan struct{}) {
	if l.released.Load() {
		say(message)
		os.Exit(code)
	}
	select {
	case <-disconnected:
	default:
		if !l.aborting.Swap(true) {
			return
		}
	}
	time.Sleep(grace.AbortAnswer + grace.ManagerLoss) // onLoss, or the first abort, ends the process sooner
	say(message)
	os.Exit(code)
}

// sayLast prints a message and gives the launcher a moment to deliver it. One that
// sees the abort first may drop what is still in the pipe, or on its way to the terminal.
func sayLast(message string) {
	say(message)
	if info, err := os.Stderr.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	for deadline := time.Now().Add(grace.SilentRank); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetUint32(unix.Stderr, unix.TIOCINQ); err != nil || unread == 0 {
			break
		}
	}
	time.Sleep(grace.OutputDelivery)
}

// release lets the process outlive its connection, and start or join another job.
func (l *managerWatch) release() {
	if !l.released.Swap(true) {
		_ = os.Unsetenv(detect.TakenVariable) // cannot fail on Linux
		joined.Store(false)
	}
}
