package testcluster

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Account is a login that exists on every host.
type Account string

// The accounts. User and Stranger exist only inside the cluster.
const (
	User     Account = "user"
	Stranger Account = "stranger"
	Root     Account = "root"
)

// ID returns the account's user id, which is also its group id.
func (a Account) ID() int { return map[Account]int{User: 61001, Stranger: 61002}[a] }

func (c *Cluster) writeConfig(cfg Config) error {
	slurm, err := findSlurm()
	if err != nil {
		return err
	}
	files := map[string]string{
		"hosts":           "127.0.0.1 localhost\n::1 localhost\n",
		"munge.key":       rand.Text() + rand.Text(),
		"etc/slurm.conf":  c.slurmConf(cfg, slurm),
		"etc/cgroup.conf": cgroupConf(cfg, slurm),
	}
	for _, host := range c.Hosts() {
		files["hosts"] += Address(host) + " " + host + "\n"
	}
	for _, a := range []Account{User, Stranger} {
		files["passwd"] += fmt.Sprintf("%s:*:%d:%[2]d::%s:/bin/bash\n", a, a.ID(), c.Home)
		files["group"] += fmt.Sprintf("%s:x:%d:\n", a, a.ID())
	}
	for name, text := range cfg.Files {
		files["etc/"+name] += text
	}
	for _, sub := range []string{"etc", "log", "state", "home"} {
		if err := os.Mkdir(filepath.Join(c.dir, sub), 0o755); err != nil {
			return err
		}
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(c.dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	if err := os.Chmod(filepath.Join(c.dir, "munge.key"), 0o400); err != nil {
		return err
	}
	return os.Chown(c.Home, User.ID(), User.ID())
}

func (c *Cluster) slurmConf(cfg Config, slurm slurmInstall) string {
	lines := []string{
		"ClusterName=test",
		"SlurmctldHost=" + Head,
		"SlurmUser=root",
		"PluginDir=" + c.PluginDir + ":" + slurm.pluginDir,
		"PlugStackConfig=" + c.dir + "/etc/plugstack.conf",
		"StateSaveLocation=" + c.dir + "/state",
		"SlurmdSpoolDir=" + spoolDir,
		"SlurmctldPidFile=/run/slurmctld.pid",
		"SlurmdPidFile=/run/slurmd.pid",
		"SlurmctldLogFile=" + c.LogPath(Head),
		"SlurmdLogFile=" + c.LogPath("%n"),
		"ProctrackType=proctrack/linuxproc",
		"TaskPlugin=task/none",
		"SelectType=select/cons_tres",
		"SelectTypeParameters=CR_CPU",
		"SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,bf_interval=1",
		"SlurmdParameters=config_overrides",
		"MessageTimeout=60",
		"ReturnToService=2",
		"MailProg=/bin/true",
		"MpiDefault=none",
		fmt.Sprintf("NodeName=n[1-%d] CPUs=%d RealMemory=4000", cfg.Nodes, cfg.CPUs),
		"PartitionName=all Nodes=ALL Default=YES State=UP",
	}
	for _, line := range cfg.Conf {
		key, _, _ := strings.Cut(line, "=")
		if i := slices.IndexFunc(lines, func(l string) bool { return strings.HasPrefix(l, key+"=") }); i >= 0 {
			lines[i] = line
		} else {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
