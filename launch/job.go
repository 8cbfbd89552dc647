package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/launch/internal/place"
	"github.com/gompi-hpc/gompi/launch/internal/wire"
)

// A Job is one or more programs that share a world communicator.
type Job struct {
	Programs  []Program
	Env       []string // NAME=VALUE, for every program
	Placement Policy
	TagOutput bool
	NoStdin   bool
	Timeout   time.Duration
	Streams   Streams
}

// A Program is one part of "a : b".
type Program struct {
	Argv  []string
	Count int // 0 for the default
	Dir   string
	Env   []string // NAME=VALUE
	Hosts Hosts

	Restricted bool     // of the user's environment it gets only the essentials, and Passed
	Passed     []string // NAME=VALUE
}

// Hosts names hosts and their slots. With both fields set, List picks from File.
type Hosts struct {
	List string // such as "a,b:4"
	File string
}

func (h Hosts) read() (hosts []place.Host, err error) {
	if h.List != "" {
		hosts, err = place.ParseHosts(h.List)
		if err != nil {
			return nil, fmt.Errorf("--host: %w", err)
		}
	}
	if h.File == "" {
		return hosts, nil
	}
	f, err := os.Open(h.File)
	if err != nil {
		return nil, fmt.Errorf("cannot read the hostfile: %w", err)
	}
	defer f.Close()
	listed, err := place.ReadHostfile(h.File, f)
	if err != nil || hosts == nil {
		return listed, err
	}
	for i, host := range hosts {
		j := slices.IndexFunc(listed, func(l place.Host) bool { return l.Name == host.Name || strings.HasSuffix(l.Name, "@"+host.Name) })
		if j < 0 {
			return nil, fmt.Errorf("--host names %s, which is not in %s", host.Name, h.File)
		}
		hosts[i].Name, hosts[i].MaxSlots = listed[j].Name, listed[j].MaxSlots
		if !host.Counted {
			hosts[i] = listed[j]
		}
	}
	return hosts, nil
}

// submission checks the job and adds this process's directory and environment.
func (job Job) submission() (*wire.Submit, error) {
	if len(job.Programs) == 0 || slices.ContainsFunc(job.Programs, func(p Program) bool { return len(p.Argv) == 0 }) {
		return nil, errors.New("no program to run")
	}
	environ := append(os.Environ(), job.Env...)
	if _, err := settings.Load(environ); err != nil {
		return nil, err
	}
	submit := &wire.Submit{
		Environ:   execargs.Bytes(environ),
		TagOutput: job.TagOutput, TimeoutNanos: int64(job.Timeout), HasInput: !job.NoStdin && !isEmptyDevice(os.Stdin),
	}
	streams, err := job.Streams.message()
	if err != nil {
		return nil, err
	}
	submit.Streams = streams
	for _, p := range job.Programs {
		if p.Count > place.MaxRanks {
			return nil, fmt.Errorf("-n %d is more than the limit of %d ranks", p.Count, place.MaxRanks)
		}
		hosts, err := p.Hosts.read()
		if err != nil {
			return nil, err
		}
		dir, err := filepath.Abs(p.Dir)
		if err != nil {
			return nil, fmt.Errorf("cannot find the working directory: %w", err)
		}
		// With --wdir, a relative path is looked for in the user's own directory first.
		argv := slices.Clone(p.Argv)
		if p.Dir != "" && strings.Contains(argv[0], "/") {
			if path, err := filepath.Abs(argv[0]); err == nil && exists(path) {
				argv[0] = path
			}
		}
		submit.Programs = append(submit.Programs, &wire.Program{
			Argv: execargs.Bytes(argv), Env: execargs.Bytes(slices.Concat(p.Passed, job.Env, p.Env)), Dir: []byte(dir),
			Count: int32(p.Count), Hosts: wire.Hosts(hosts), Restricted: p.Restricted,
		})
	}
	return submit, addPolicy(submit, job.Placement)
}

func isEmptyDevice(f *os.File) bool {
	info, err := f.Stat()
	null, nullErr := os.Stat(os.DevNull)
	return err == nil && nullErr == nil && os.SameFile(info, null)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
