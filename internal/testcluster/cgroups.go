package testcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var controllers = []string{"freezer", "cpuset", "memory", "devices", "cpuacct"}

// CgroupsAvailable returns why Config.Cgroups cannot work on this machine, or nil.
func CgroupsAvailable() error {
	for _, controller := range controllers {
		if _, err := ownCgroup(controller); err != nil {
			return err
		}
	}
	return nil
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
			dir := filepath.Join("/sys/fs/cgroup", controller, fields[2])
			_, err := os.Stat(dir)
			return dir, err
		}
	}
	return "", fmt.Errorf("this machine has no version 1 %s cgroup", controller)
}

// createCgroups links cgroups/NODE/CONTROLLER to new cgroups, which host.sh mounts
// as the node's roots and janitor.sh removes.
func (c *Cluster) createCgroups() error {
	for _, node := range c.Nodes {
		links := filepath.Join(c.dir, "cgroups", node)
		if err := os.MkdirAll(links, 0o755); err != nil {
			return err
		}
		for _, controller := range controllers {
			parent, err := ownCgroup(controller)
			if err != nil {
				return err
			}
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
