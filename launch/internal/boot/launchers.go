package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
)

// The built-in launchers.
const (
	Local = "local"
	Slurm = "slurm"
	SSH   = "ssh"
)

const pluginPrefix = "gompi-launcher-"

// daemonScript reports a missing gompi at once; srun would only wait for the other tasks.
const daemonScript = `test -x "$0" || { echo "gompi: $0 is not installed on $(uname -n); install gompi at the same path on every host" >&2; exit 127; }; exec "$0" "$@"`

// controllerScript goes before daemonScript. It takes a ControllerTask from the first three arguments.
const controllerScript = `if [ "$SLURMD_NODENAME" = "$1" ]; then set -- ` + RoleArgument + ` ` + RoleController + ` "$2" "$3"; else shift 3; fi; `

// A ControllerTask, unless it is zero, makes srun's task on Host a controller, which starts that host's guard.
type ControllerTask struct {
	Host    string
	Address string // of the launcher's offer
	Script  string // the process id of the batch script, if the launcher is in one
}

// IsLoopback reports whether host names this machine under any launcher.
func IsLoopback(host string) bool { return host == "localhost" || host == "127.0.0.1" || host == "::1" }

// forksHere reports whether the daemon of host needs no launcher. Schedulers
// start even this host's, so that it runs within the allocation's limits.
func forksHere(launcher, host string) bool {
	self, _ := os.Hostname()
	return launcher == Local || IsLoopback(host) || launcher == SSH && hostlist.SameHost(host, self)
}

// plan returns the commands that start the gompi at self on hosts.
func plan(ctx context.Context, launcher, self string, hosts []string, task ControllerTask) ([]launchplan.Command, error) {
	shell := []string{"/bin/sh", "-c", daemonScript, self}
	if task.Host != "" {
		shell = []string{"/bin/sh", "-c", controllerScript + daemonScript, self, task.Host, task.Address, task.Script}
	}
	req := launchplan.Request{Hosts: hosts, Daemon: append(shell, RoleArgument, RoleGuard, RemoteArgument)}
	switch launcher {
	case SSH:
		return planSSH(req), nil
	case Slurm:
		return planSlurm(req)
	}
	plugin, host := findProgram(pluginPrefix+launcher, self), findProgram(launchplan.Host, self)
	switch {
	case plugin == "":
		return nil, unknownLauncher(launcher)
	case host == "":
		return nil, noPluginHost(launcher)
	}
	commands, err := launchplan.Ask(ctx, host, plugin, req)
	if err == nil {
		err = checkPlan(commands, hosts)
	}
	if err != nil {
		firstLine, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("launcher %s: %s", launcher, firstLine)
	}
	return commands, nil
}

func planSSH(req launchplan.Request) []launchplan.Command {
	var commands []launchplan.Command
	for _, host := range req.Hosts {
		commands = append(commands, launchplan.Command{
			Hosts: []string{host},
			// Nobody could answer a prompt, and a terminal would echo the ticket.
			Argv: []string{"ssh", "-T", "-x", "-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "--", host, "exec " + execargs.ShellJoin(req.Daemon)},
		})
	}
	return commands
}

func planSlurm(req launchplan.Request) ([]launchplan.Command, error) {
	if os.Getenv("SLURM_JOB_ID") == "" {
		return nil, errNoAllocation
	}
	n := strconv.Itoa(len(req.Hosts))
	argv := []string{"env"}
	// The allocation's shape, which srun would read from these, is for the ranks.
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(shapeVariables, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			argv = append(argv, "-u", name)
		}
	}
	argv = append(argv, "srun", "--job-name=gompi", "--mpi=none", "--nodelist="+hostlist.Compress(req.Hosts),
		"--nodes="+n, "--ntasks="+n, "--ntasks-per-node=1", "--whole", "--overlap", "--cpu-bind=none",
		"--export=ALL", "--chdir=/", "--input=all", "--no-kill", "--kill-on-bad-exit=0", "--wait=0")
	return []launchplan.Command{{Hosts: req.Hosts, Argv: append(argv, req.Daemon...)}}, nil
}

var shapeVariables = []string{
	"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS_PER_TASK", "SLURM_NTASKS_PER_",
	"SLURM_CPU_BIND", "SLURM_DISTRIBUTION", "SLURM_EXACT", "SLURM_HINT", "SLURM_LABELIO", "SLURM_STDOUTMODE", "SLURM_STDERRMODE",
}

// findProgram looks beside the gompi at self, and then on PATH. It returns "" for none.
func findProgram(name, self string) string {
	if !strings.Contains(name, "/") {
		for _, file := range []string{filepath.Join(filepath.Dir(self), name), name} {
			if path, err := exec.LookPath(file); err == nil {
				return path
			}
		}
	}
	return ""
}

func checkPlan(commands []launchplan.Command, hosts []string) error {
	var served []string
	for _, c := range commands {
		if len(c.Argv) == 0 || len(c.Hosts) == 0 {
			return errors.New("it returned a command with no program or no hosts")
		}
		served = append(served, c.Hosts...)
	}
	slices.Sort(served)
	if !slices.Equal(served, slices.Sorted(slices.Values(hosts))) {
		return fmt.Errorf("its commands serve %q instead of %q", hostlist.Compress(served), hostlist.Compress(hosts))
	}
	return nil
}
