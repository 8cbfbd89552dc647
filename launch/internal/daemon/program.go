package daemon

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/envlist"
	"github.com/gompi-hpc/gompi/internal/texts"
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
				if p, err = prepare(start, spec, start.Ranks[len(programs)]); err != nil {
					return nil, err
				}
			}
			programs = append(programs, p)
		}
	}
	return programs, nil
}

func prepare(start *wire.Start, spec *wire.Program, rank int32) (*program, error) {
	p := &program{dir: string(spec.Dir), argv: texts.Strings(spec.Argv)}
	if err := unix.Access(p.dir+"/.", unix.X_OK); err != nil {
		return nil, cannotEnter(start.NodeName, p.dir, err)
	}
	explicit := append(texts.Strings(spec.Env), "PWD="+p.dir)
	p.environ = rankEnviron(append(slotVariables(start), texts.Strings(start.Submit.Environ)...), os.Environ(), explicit)
	var err error
	if p.path, err = find(p.argv[0], p.dir, envlist.Get(p.environ, "PATH")); err != nil {
		return nil, cannotStart(rank, start.NodeName, p.argv[0], err)
	}
	return p, nil
}

// slotVariables hold an unbound Go rank to its slot's share of a host, as Slurm's binding would.
// Otherwise each would start threads and collect garbage on every CPU of the other jobs.
func slotVariables(start *wire.Start) []string {
	if binds(start.Submit.BindTo) || !start.Submit.SharesHosts {
		return nil
	}
	return []string{fmt.Sprint("GOMAXPROCS=", max(1, runtime.NumCPU()/int(max(start.Slots, 1))))}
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
		if info, err := os.Stat(path); err != nil {
			continue
		} else if info.IsDir() {
			failure = syscall.EISDIR
		} else if failure = unix.Access(path, unix.X_OK); failure == nil {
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
