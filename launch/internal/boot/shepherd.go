package boot

import (
	"os"
	"strconv"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

// KeepStep lets the daemons' step survive srun.
//
// srun forks a shepherd, which has Slurm kill the step as soon as srun dies. When a script ends,
// slurmstepd kills srun and then the shepherd, and in between the shepherd may cost the ranks
// their time to save. Nothing needs it, since daemons end when their controller does.
func (d *Daemons) KeepStep() {
	for _, cmd := range d.commands {
		// With a second fork, from a SPANK plugin, there is no telling which is the shepherd.
		if forks := threadlessForks(cmd.Process.Pid); len(forks) == 1 {
			_ = syscall.Kill(forks[0], syscall.SIGKILL)
		}
	}
}

// threadlessForks returns the descendants of pid that have one thread, and that run the program of a parent
// with several. That leaves out the subshells of a script that a site has put in front of srun.
func threadlessForks(pid int) (forks []int) {
	for _, child := range procstat.Children(pid) {
		if threads(pid) > 1 && threads(child) == 1 && sameProgram(pid, child) {
			forks = append(forks, child)
		}
		forks = append(forks, threadlessForks(child)...)
	}
	return forks
}

func threads(pid int) int {
	stat, _ := procstat.Read(pid)
	return stat.Threads
}

func sameProgram(a, b int) bool {
	first, _ := os.Stat("/proc/" + strconv.Itoa(a) + "/exe")
	second, _ := os.Stat("/proc/" + strconv.Itoa(b) + "/exe")
	return os.SameFile(first, second)
}
