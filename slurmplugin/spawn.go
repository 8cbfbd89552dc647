package slurmplugin

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/internal/job/ptracer/trampoline"
)

const defaultTimerSlack = 50 * time.Microsecond

// inheritedLimits are those that Slurm propagates to tasks.
var inheritedLimits = []int{
	unix.RLIMIT_AS, unix.RLIMIT_CORE, unix.RLIMIT_CPU, unix.RLIMIT_DATA, unix.RLIMIT_FSIZE,
	unix.RLIMIT_MEMLOCK, unix.RLIMIT_NOFILE, unix.RLIMIT_NPROC, unix.RLIMIT_RSS, unix.RLIMIT_STACK,
}

// spawn starts a rank that Slurm knows nothing of. It is in the step's cgroup already, as our
// child, but we have neither the tasks' CPUs nor their resource limits, so it is given those.
func (n *node) spawn(cmd *exec.Cmd, _, _ int) error {
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	var cpus unix.CPUSet
	limits := map[int]unix.Rlimit{}
	for _, pid := range n.tasks() {
		var bound unix.CPUSet
		if unix.SchedGetaffinity(pid, &bound) != nil {
			continue // it has exited
		}
		for i := range cpus {
			cpus[i] |= bound[i]
		}
		for _, resource := range inheritedLimits {
			var limit unix.Rlimit
			if unix.Prlimit(pid, resource, nil, &limit) == nil {
				limits[resource] = limit
			}
		}
	}
	if err := trampoline.Start(cmd, func(cmd *exec.Cmd) error { return startOn(cmd, &cpus) }); err != nil {
		return err
	}
	for resource, limit := range limits {
		if err := unix.Prlimit(cmd.Process.Pid, resource, &limit, nil); err != nil && !errors.Is(err, unix.ESRCH) {
			return errors.Join(os.NewSyscallError("prlimit", err), cmd.Process.Kill(), cmd.Wait())
		}
	}
	return nil
}

// startOn starts cmd on the given CPUs, or on ours if the set is empty.
func startOn(cmd *exec.Cmd, cpus *unix.CPUSet) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ours unix.CPUSet
	if unix.SchedGetaffinity(0, &ours) == nil && unix.SchedSetaffinity(0, cpus) == nil {
		defer func() { _ = unix.SchedSetaffinity(0, &ours) }()
	}
	return goruntime.StartWithTimerSlack(cmd, defaultTimerSlack) // the plugin raised ours
}
