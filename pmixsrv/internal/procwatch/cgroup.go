package procwatch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/procstat"
)

const cgroupRoot = "/sys/fs/cgroup"

// TaskCgroup is the directory of the version 2 cgroup that Slurm has made for one task. "" is none.
type TaskCgroup string

// TaskCgroupOf returns the one that a live process is in.
func TaskCgroupOf(pid int) TaskCgroup {
	cgroups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	group, unified := strings.CutPrefix(strings.TrimSpace(string(cgroups)), "0::")
	if !unified || !isTaskGroup(group) {
		return ""
	}
	return TaskCgroup(filepath.Join(cgroupRoot, group))
}

func isTaskGroup(group string) bool { return strings.HasPrefix(filepath.Base(group), "task_") }

// Orphan returns a process of the task whose parent is not in it, or 0 if the task has ended.
// This process and its children do not count, though the node's first task has them too.
func (g TaskCgroup) Orphan() int {
	if g == "" {
		return 0
	}
	text, _ := os.ReadFile(filepath.Join(string(g), "cgroup.procs"))
	members := strings.Fields(string(text))
	for _, member := range members {
		pid, _ := strconv.Atoi(member)
		stat, _ := procstat.Read(pid) // one that has just exited may have left another, so it counts
		if pid != os.Getpid() && !slices.Contains(members, strconv.Itoa(stat.Parent)) {
			return pid
		}
	}
	return 0
}
