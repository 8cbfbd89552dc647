package doctor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// queryTimeout bounds a command that only asks the controller something.
const queryTimeout = 30 * time.Second

// cluster is what Slurm's configuration says.
type cluster struct {
	release    string // of this host's commands
	pluginDirs []string
	srunPorts  settings.Ports
}

// describeCluster asks the controller only if it is not given the plugins' directories.
func describeCluster(ctx context.Context, pluginDirs []string) (cluster, error) {
	c := cluster{pluginDirs: pluginDirs}
	version, err := slurmcli.Output(ctx, "srun", "--version")
	_, c.release, _ = strings.Cut(version, " ")
	if err != nil || pluginDirs != nil {
		return c, err
	}
	config, err := slurmcli.Output(ctx, "scontrol", "show", "config")
	for line := range strings.Lines(config) {
		key, value, _ := strings.Cut(line, "=")
		value = strings.TrimSpace(value)
		switch strings.TrimSpace(key) {
		case "PluginDir":
			c.pluginDirs = strings.Split(value, ":")
		case "SrunPortRange":
			_, _ = fmt.Sscanf(value, "%d-%d", &c.srunPorts.First, &c.srunPorts.Last) // unset means any
		}
	}
	return c, err
}

// runUnfiltered runs sinfo, squeue or scancel without the variables by which a user narrows what they see.
func runUnfiltered(ctx context.Context, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, strings.ToUpper(name)+"_") })
	return slurmcli.Run(cmd)
}
