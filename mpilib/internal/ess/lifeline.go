package ess

import (
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/detect"
)

const (
	// lossGrace is how long a rank that has lost its process manager waits to be
	// killed. Whoever kills it knows more, and reports the fault once.
	lossGrace = 3 * time.Second
	// echoDelay keeps a silent rank alive while another prints, since launchers
	// may end a job on its first exit.
	echoDelay = 500 * time.Millisecond
	// deliveryTime is allowed for output to get from a node to the user. Nothing confirms that it has.
	deliveryTime = 250 * time.Millisecond
	// abortPatience bounds the wait for a launcher to act on an abort.
	abortPatience = 4 * time.Second
)

// joined is set while this process is a rank of a launcher's job.
var joined atomic.Bool

// lifeline ends the process when its process manager goes away. Without one,
// nobody would report this rank's failure or end it with the job.
type lifeline struct {
	h        *Handle
	released atomic.Bool // the rank has finalized
	aborting atomic.Bool // this rank is ending the job
	reported atomic.Bool // the user has been told why the job ends
}

// cut is called when the connection has ended. speaks chooses one reporter
// among the ranks that lose the same manager.
func (l *lifeline) cut(speaks bool) {
	if l.released.Load() || l.aborting.Load() {
		return
	}
	time.Sleep(lossGrace)
	if speaks && !l.reported.Swap(true) {
		say(lostManager(l.h))
	} else {
		time.Sleep(echoDelay)
	}
	os.Exit(1)
}

func (l *lifeline) firstOnNode() bool { return l.h.LocalRanks[0] == l.h.Rank }

// beginAbort returns only if there is a manager to tell. An abort after the
// manager's loss is a consequence of it, and leaves the report to cut.
func (l *lifeline) beginAbort(code int, message string, disconnected <-chan struct{}) {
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
	time.Sleep(abortPatience + lossGrace) // cut, or the first abort, ends the process sooner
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
	for deadline := time.Now().Add(echoDelay); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if unread, err := unix.IoctlGetUint32(unix.Stderr, unix.TIOCINQ); err != nil || unread == 0 {
			break
		}
	}
	time.Sleep(deliveryTime)
}

// release lets the process outlive its connection, and start or join another job.
func (l *lifeline) release() {
	if !l.released.Swap(true) {
		_ = os.Unsetenv(detect.TakenVariable) // cannot fail on Linux
		joined.Store(false)
	}
}
