package client

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// launcherError means that the launcher cannot be used.
type launcherError struct {
	text     string
	echo     bool // another rank reports the same fault
	shared   bool // other ranks of the node may have the same fault
	noServer bool // the process manager is out of reach
}

func (e *launcherError) Error() string { return e.text }
func (e *launcherError) Unwrap() error { return ess.ErrNoLauncher }

// Exit ends a process whose start-up failed with err, and prints err unless
// another process reports the same fault.
func Exit(err error) {
	cause, _ := errors.AsType[*launcherError](err)
	switch {
	case cause != nil && (cause.echo || cause.shared && !firstAmongSiblings()):
		time.Sleep(grace.SilentRank)
	case cause != nil && cause.noServer, errors.Is(err, ess.ErrServerLost):
		reports := firstAmongSiblings()
		time.Sleep(grace.ManagerLoss)
		if reports {
			say(err.Error())
		} else {
			time.Sleep(grace.SilentRank)
		}
	case cause != nil && cause.shared:
		say(err.Error())
		time.Sleep(grace.SilentRank) // while this process lives, its siblings know that one has spoken
	default:
		say(err.Error())
	}
	os.Exit(1)
}

// firstAmongSiblings elects one of the ranks that a launcher has forked, with no
// server and no file to leave behind: it locks their parent's entry in /proc
// until this process exits. In doubt, it says yes.
func firstAmongSiblings() bool {
	fd, err := unix.Open(fmt.Sprint("/proc/", os.Getppid()), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return err != nil || !errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}
