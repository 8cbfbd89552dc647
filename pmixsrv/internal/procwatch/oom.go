package procwatch

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// WatchOOMKills returns a function that counts the out-of-memory kills, from now on, in the
// memory cgroup that this process shares with its ranks.
func WatchOOMKills() func() int {
	count := func() int {
		text, _ := os.ReadFile(ownOOMCounterFile())
		for line := range strings.Lines(string(text)) {
			if number, found := strings.CutPrefix(line, "oom_kill "); found {
				n, _ := strconv.Atoi(strings.TrimSpace(number))
				return n
			}
		}
		return 0
	}
	before := count()
	return func() int { return count() - before }
}

var ownOOMCounterFile = sync.OnceValue(func() string {
	cgroups, _ := os.ReadFile("/proc/self/cgroup")
	return oomCounterFile(string(cgroups))
})

func oomCounterFile(cgroups string) (file string) {
	for line := range strings.Lines(cgroups) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		switch {
		case len(fields) != 3:
		case fields[1] == "memory":
			return filepath.Join(cgroupRoot, "memory", fields[2], "memory.oom_control")
		case fields[1] == "":
			// Under cgroup v2 Slurm gives each task a leaf, and the parent counts for all of them.
			group := fields[2]
			if isTaskGroup(group) {
				group = filepath.Dir(group)
			}
			file = filepath.Join(cgroupRoot, group, "memory.events")
		}
	}
	return file
}
