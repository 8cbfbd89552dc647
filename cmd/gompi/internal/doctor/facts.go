package doctor

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
	"github.com/gompi-hpc/gompi/internal/job/fabricprobe"
	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// facts is what a host can see of itself. It passes between releases as JSON, so fields are only ever added.
type facts struct {
	Release   string
	Protocols version.Range

	Plugin plugin
	// Loaded says that this host's slurmd has loaded the plugin.
	Loaded bool

	SettingsError    string
	SettingsWarnings []string
	OpenFiles        uint64
	AddressSpace     uint64
	Processes        uint64
	KernelLacks      []string
	Sampling         sampling
	// CanSkipFabricProbe says that GOMPI_SKIP_FABRIC_PROBE is off, and would help and do no harm here.
	CanSkipFabricProbe bool
	Fabric             *fabricFacts // of a node

	Program *Program
}

type plugin struct {
	Path  string // empty if there is none
	Error string
	Slurm string // the release that it was built for

	Gompid        string
	GompidRelease string
	GompidError   string
}

func gatherFacts(ctx context.Context, pluginDirs []string, program string) facts {
	f := facts{Release: version.Release, Protocols: version.Protocols(), Plugin: findPlugin(ctx, pluginDirs)}
	// A listing can miss a socket while others close, as they do on a busy node.
	f.Loaded = listsMarker()
	if !f.Loaded {
		f.Loaded = listsMarker()
	}

	s, err := settings.Load(os.Environ())
	f.SettingsError, f.SettingsWarnings = errorText(err), s.Warnings
	f.OpenFiles = limit(unix.RLIMIT_NOFILE)
	f.AddressSpace = limit(unix.RLIMIT_AS)
	f.Processes = limit(unix.RLIMIT_NPROC)
	// Go raises its own limit on open files, and restores it for a child. Other MPIs have the restored one.
	if text, err := slurmcli.Output(ctx, "/bin/sh", "-c", "ulimit -n"); err == nil {
		_, _ = fmt.Sscan(text, &f.OpenFiles) // "unlimited" leaves it
	}
	try := func(call string) func(fd int, err error) {
		return func(fd int, err error) {
			if err == nil {
				err = unix.Close(fd)
			}
			if err != nil {
				f.KernelLacks = append(f.KernelLacks, fmt.Sprintf("%s (%v)", call, err))
			}
		}
	}
	try("memfd_create")(unix.MemfdCreate("gompi-doctor", unix.MFD_CLOEXEC))
	try("sock_diag")(unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG))
	f.Sampling = trySampling(s.StallPtrace)
	f.CanSkipFabricProbe = !s.SkipFabricProbe && fabricprobe.SafeToSkip(os.Environ())
	if program != "" {
		f.Program = examineProgram(ctx, program)
	}
	return f
}

// listsMarker looks for the name that the plugin binds while it is loaded, because users cannot read slurmd's memory map.
func listsMarker() bool {
	sockets, _ := os.ReadFile("/proc/net/unix")
	return strings.Contains(string(sockets), " @gompi-loaded/")
}

func limit(resource int) uint64 {
	var l unix.Rlimit
	_ = unix.Getrlimit(resource, &l) // cannot fail with these arguments
	return l.Cur
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func findPlugin(ctx context.Context, dirs []string) (p plugin) {
	for _, dir := range dirs {
		path := filepath.Join(dir, "mpi_gompi.so")
		err := p.read(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		p.Path, p.Error = path, errorText(err)
		if err == nil {
			out, err := slurmcli.Output(ctx, p.Gompid, "--version")
			if words := strings.Fields(out); len(words) > 1 {
				p.GompidRelease = words[1]
			}
			p.GompidError = errorText(err)
		}
		break
	}
	return p
}

// read takes what the plugin was built for from its file, without loading it.
func (p *plugin) read(path string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	number, err := symbolBytes(file, "plugin_version")
	if err != nil {
		return err
	}
	build, err := symbolBytes(file, "gompi_build")
	if err != nil {
		return err
	}
	v := file.ByteOrder.Uint32(number)
	p.Slurm = fmt.Sprintf("%d.%02d.%d", v>>16, v>>8&0xff, v&0xff)
	_, p.Gompid, _ = strings.Cut(strings.TrimRight(string(build), "\x00"), " gompid=")
	return nil
}

func symbolBytes(file *elf.File, name string) ([]byte, error) {
	symbols, err := file.DynamicSymbols()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool {
		return s.Name == name && 4 <= s.Size && s.Size <= 2*unix.PathMax && int(s.Section) < len(file.Sections)
	})
	if i < 0 {
		return nil, fmt.Errorf("it has no symbol %s", name)
	}
	section, data := file.Sections[symbols[i].Section], make([]byte, symbols[i].Size)
	_, err = section.ReadAt(data, int64(symbols[i].Value-section.Addr))
	return data, err
}
