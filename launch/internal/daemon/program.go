package daemon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/ptracer"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A program is one part of "a : b", made ready for this host.
type program struct {
	path, dir     string
	argv, environ []string
}

// localPrograms returns the program of each local rank.
func localPrograms(start *wire.Start) ([]*program, error) {
	var programs []*program
	end := int32(0)
	for _, spec := range start.Submit.Programs {
		end += spec.Count
		var p *program
		for len(programs) < len(start.Ranks) && start.Ranks[len(programs)] < end {
			if p == nil {
				var err error
				p, err = prepare(start, spec, start.Ranks[len(programs)])
				if err != nil {
					return nil, err
				}
			}
			programs = append(programs, p)
		}
	}
	return programs, nil
}

func prepare(start *wire.Start, spec *wire.Program, rank int32) (*program, error) {
	p := &program{dir: string(spec.Dir), argv: execargs.Strings(spec.Argv)}
	if err := unix.Access(p.dir+"/.", unix.X_OK); err != nil {
		return nil, cannotEnter(start.NodeName, p.dir, err)
	}
	p.environ = programEnviron(start, spec)
	var err error
	p.path, err = find(p.argv[0], p.dir, execargs.Getenv(p.environ, "PATH"))
	if err != nil {
		return nil, cannotStart(rank, start.NodeName, p.argv[0], err)
	}
	return p, nil
}

func programEnviron(start *wire.Start, spec *wire.Program) []string {
	explicit := append(execargs.Strings(spec.Env), "PWD="+string(spec.Dir), ptracer.ServerEntry())
	return rankEnviron(clientEnviron(start, spec), os.Environ(), explicit)
}

// serverEnviron is that of the host's first rank. Spawned ranks start from it, also on a host that has only those.
func serverEnviron(start *wire.Start, local []*program) []string {
	if len(local) == 0 {
		return programEnviron(start, start.Submit.Programs[0])
	}
	return local[0].environ
}

// find searches the job's PATH and then, as every mpiexec does, its directory.
func find(name, dir, searchPath string) (string, error) {
	dirs := []string{"."}
	if !strings.Contains(name, "/") {
		dirs = append(filepath.SplitList(searchPath), ".")
	}
	failure := error(syscall.ENOENT)
	for _, entry := range dirs {
		path := name
		for _, parent := range []string{entry, dir} {
			if !filepath.IsAbs(path) && parent != "." && parent != "" {
				path = parent + "/" + path // not Join: ".." must follow symbolic links
			}
		}
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		if info.IsDir() {
			failure = syscall.EISDIR
			continue
		}
		failure = unix.Access(path, unix.X_OK)
		if failure == nil {
			return path, nil
		}
	}
	return "", failure
}

// hostVariables describe a host or a login on it, so they come from the
// daemon's environment instead of the client's.
var hostVariables = []string{
	"HOST", "HOSTNAME", "DISPLAY", "TMPDIR", "XDG_RUNTIME_DIR", "XDG_SESSION_ID",
	"DBUS_SESSION_BUS_ADDRESS", "KRB5CCNAME", "SSH_AUTH_SOCK", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY",
	"SLURMD_NODENAME", "SLURM_CPUS_ON_NODE",
	"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL",
}

// taskVariables would tell a rank that another launcher started it.
var taskVariables = []string{
	"SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_TASK_PID", "SLURM_STEPID", "SLURM_STEP_",
	"ALPS_APP_", "PALS_",
}

// rankEnviron is the client's environment, with host variables from the
// daemon's and explicit settings over both.
func rankEnviron(client, daemon, explicit []string) []string {
	values := map[string]string{}
	for _, entry := range client {
		name, _, _ := strings.Cut(entry, "=")
		isTask := slices.ContainsFunc(taskVariables, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if !isTask && !slices.Contains(hostVariables, name) {
			values[name] = entry
		}
	}
	for _, entry := range daemon {
		if name, _, _ := strings.Cut(entry, "="); slices.Contains(hostVariables, name) {
			values[name] = entry
		}
	}
	for _, entry := range explicit {
		name, _, _ := strings.Cut(entry, "=")
		values[name] = entry
	}
	environ := make([]string, 0, len(values))
	for _, entry := range values {
		environ = append(environ, entry)
	}
	slices.Sort(environ)
	return environ
}
