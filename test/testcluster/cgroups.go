package testcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var controllers = []string{"freezer", "cpuset", "memory", "devices", "cpuacct"}

const cgroupRoot = "/sys/fs/cgroup"

// inSlurmdService runs a command in the version 2 cgroup that host.sh has made for slurmd.
var inSlurmdService = []string{"sh", "-ec", `echo $$ >/sys/fs/cgroup/system.slice/slurmd.service/cgroup.procs; exec "$@"`, "sh"}

func (cfg Config) usesCgroups() bool {
	return slices.ContainsFunc(cfg.Conf, func(line string) bool { return strings.Contains(line, "/cgroup") })
}

func cgroupConf(cfg Config, slurm slurmInstall) string {
	switch {
	case cfg.usesCgroups() && InGuest():
		return "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n"
	case !cfg.usesCgroups() && slurm.release >= 2411:
		return "CgroupPlugin=disabled\n"
	default:
		return "CgroupPlugin=cgroup/v1\n" // which also lets slurmd start with no cgroup mounted
	}
}

// CgroupsAvailable returns why Slurm's cgroup plugins cannot work on this machine, or nil.
func CgroupsAvailable() error {
	_, err := parentCgroups()
	return err
}

// ownCgroup returns the directory of this process's version 1 cgroup.
func ownCgroup(controller string) (string, error) {
	table, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(table)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
			dir := filepath.Join(cgroupRoot, controller, fields[2])
			_, err := os.Stat(dir)
			return dir, err
		}
	}
	return "", fmt.Errorf("this machine has no version 1 %s cgroup", controller)
}

// parentCgroups returns, by controller, the cgroups under which the nodes' are made.
// Version 2 is used only in a guest, since elsewhere that tree belongs to systemd.
func parentCgroups() (map[string]string, error) {
	if InGuest() {
		return map[string]string{"unified": cgroupRoot}, nil
	}
	parents := map[string]string{}
	for _, controller := range controllers {
		dir, err := ownCgroup(controller)
		if err != nil {
			return nil, err
		}
		parents[controller] = dir
	}
	return parents, nil
}

// createCgroups links cgroups/NODE/CONTROLLER to new cgroups, which host.sh mounts
// as the node's roots and janitor.sh removes.
func (c *Cluster) createCgroups() error {
	parents, err := parentCgroups()
	if err != nil {
		return err
	}
	for _, node := range c.Nodes {
		links := filepath.Join(c.dir, "cgroups", node)
		if err := os.MkdirAll(links, 0o755); err != nil {
			return err
		}
		for controller, parent := range parents {
			dir := filepath.Join(parent, "gompi-"+filepath.Base(c.dir)+"-"+node)
			if err := os.Symlink(dir, filepath.Join(links, controller)); err != nil {
				return err
			}
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
			// A new cpuset is empty.
			for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
				if value, err := os.ReadFile(filepath.Join(parent, file)); err == nil {
					if err := os.WriteFile(filepath.Join(dir, file), value, 0); err != nil {
						return err
					}
				}
			}
		}
	}
	return nil
}
