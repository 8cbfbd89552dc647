package testcluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Proc is a process on one host.
type Proc struct {
	PID   int // as the host sees it
	Name  string
	State string // as in ps: R, S, T, Z...
	Args  []string
}

// Processes lists the processes on a host.
func (c *Cluster) Processes(host string) []Proc {
	var procs []Proc
	entries, _ := os.ReadDir(c.Path(host, "/proc"))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		dir := c.Path(host, "/proc/"+entry.Name())
		stat, _ := os.ReadFile(dir + "/stat")
		cmdline, _ := os.ReadFile(dir + "/cmdline")
		open, closed := strings.IndexByte(string(stat), '('), strings.LastIndexByte(string(stat), ')')
		if open < 0 || closed+2 >= len(stat) {
			continue // it has just gone
		}
		procs = append(procs, Proc{PID: pid, Name: string(stat[open+1 : closed]), State: string(stat[closed+2]),
			Args: strings.Split(strings.TrimRight(string(cmdline), "\x00"), "\x00")})
	}
	return procs
}

// Leftovers describes what a quiet cluster should not have: processes other than
// Slurm's daemons, files in a host's /tmp, /dev/shm or Slurm's spool, and nodes
// that are not idle. A socket needs a process or a file, so sockets are covered.
func (c *Cluster) Leftovers() []string {
	daemons := []string{"munged", "slurmd", "slurmctld", "slurmscriptd", "oldkernel"}
	slurmdState := []string{"cred_state", "cred_state.old", "cred_state.new", "hwloc_topo_whole.xml", "conf-cache", "slurmd.socket"}
	var found []string
	for _, host := range c.Hosts() {
		for _, p := range c.Processes(host) {
			if p.PID != 1 && !slices.Contains(daemons, p.Name) {
				found = append(found, fmt.Sprintf("%s: process %d %s %q in state %s", host, p.PID, p.Name, p.Args, p.State))
			}
		}
		for _, dir := range []string{"/tmp", "/dev/shm", spoolDir} {
			entries, _ := os.ReadDir(c.Path(host, dir))
			for _, entry := range entries {
				if dir != spoolDir || !slices.Contains(slurmdState, entry.Name()) {
					found = append(found, host+": file "+filepath.Join(dir, entry.Name()))
				}
			}
		}
	}
	return append(found, c.busyNodes()...)
}

func (c *Cluster) busyNodes() []string {
	out, err := c.output(Cmd{Args: []string{"sinfo", "--noheader", "--Node", "--format=%N is %T"}})
	if err != nil || out == "" {
		return []string{fmt.Sprint("sinfo lists no node: ", err)}
	}
	return slices.DeleteFunc(strings.Split(strings.TrimSpace(out), "\n"), func(line string) bool { return strings.HasSuffix(line, " is idle") })
}
