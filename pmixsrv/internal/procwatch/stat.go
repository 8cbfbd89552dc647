package procwatch

import (
	"errors"
	"io/fs"
	"strconv"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

// Stat is what /proc says of a process.
type Stat struct {
	Exited  bool // it waits to be reaped
	Stopped bool // by a signal or a debugger

	started string
	exiting bool
	status  syscall.WaitStatus
}

// ReadStat reads /proc/PID/stat. The error is syscall.ESRCH if there is no such process.
func ReadStat(pid int) (Stat, error) {
	stat, err := procstat.Read(pid)
	// With hidepid, /proc also hides a process that has run a set-user-ID program.
	if errors.Is(err, fs.ErrNotExist) && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return Stat{}, syscall.ESRCH
	}
	if err != nil {
		return Stat{}, err
	}
	return Stat{
		Exited:  stat.Exited(),
		Stopped: stat.Stopped(),
		started: strconv.FormatUint(stat.Started, 10),
		exiting: stat.Exiting,
		status:  stat.Status,
	}, nil
}
