package doctor

import (
	"bytes"
	"context"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
)

const gompiModule = "github.com/gompi-hpc/gompi"

// Program says which MPI a program gets on one host.
type Program struct {
	Path string `json:"path"`
	// MPI is such as "Open MPI 4.1.4" or "gompi v0.1.0".
	MPI string `json:"mpi,omitempty"`
	// Library is the file that holds that MPI: the program itself, if it is linked in.
	Library string `json:"library,omitempty"`
	SHA256  string `json:"sha256,omitempty"` // of Library
	Error   string `json:"error,omitempty"`
}

func (p *Program) describe() string {
	if p.Library == p.Path {
		return p.MPI + ", linked in"
	}
	return p.MPI + " from " + p.Library
}

func locateProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// Patterns are compiled where they are used, since every gompi command would pay for it at start.
const (
	// lddLine matches an MPI's core library in ldd's output, not its language bindings.
	lddLine    = `(?m)^\s*lib(?:mpi|mpich|mpi_cray|mpi_gnu\w*)\.so\S* => (.*) \(0x`
	lddMissing = `(?m)^\s*(\S+) => not found`
	// banner is the start of what MPI_Get_library_version returns. Open MPI and MPICH keep
	// the release as a string of its own, ahead of those of their bundled libraries.
	banner      = `(Intel\(R\) MPI) Library|(MVAPICH2?|MPICH) Version|(Open MPI) v`
	bareRelease = `\x00\d+\.\d+\.\d+\x00`
)

func examineProgram(ctx context.Context, path string) *Program {
	p := &Program{Path: path, Library: path}
	p.Error = errorText(p.identify(ctx))
	return p
}

func (p *Program) identify(ctx context.Context) error {
	if _, err := os.Stat(p.Path); err != nil {
		return errors.Unwrap(err)
	}
	file, err := elf.Open(p.Path)
	if err != nil {
		return errors.New("it is not a compiled program; for a script, name the binary or extension module that it loads")
	}
	defer file.Close()
	p.MPI = linkedGompi(p.Path)
	if p.MPI == "" && file.Section(".dynamic") != nil {
		if err := p.resolveLibrary(ctx); err != nil {
			return err
		}
	}
	data, err := os.ReadFile(p.Library)
	if err != nil {
		return err
	}
	p.SHA256 = fmt.Sprintf("%x", sha256.Sum256(data))
	if p.MPI == "" {
		p.MPI = nameInside(data)
	}
	switch {
	case p.MPI != "":
	case p.Library == p.Path:
		return errors.New("it links no MPI library")
	default:
		p.MPI = "an unrecognised MPI"
	}
	return nil
}

func nameInside(library []byte) string {
	match := regexp.MustCompile(banner).FindSubmatch(library)
	if match == nil {
		return ""
	}
	release := bytes.Trim(regexp.MustCompile(bareRelease).Find(library), "\x00")
	return string(bytes.TrimSpace(fmt.Appendf(nil, "%s %s", slices.Concat(match[1:]...), release)))
}

func linkedGompi(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return ""
	}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path == gompiModule {
			return "gompi " + module.Version
		}
	}
	return ""
}

func (p *Program) resolveLibrary(ctx context.Context) error {
	listing, err := slurmcli.Output(ctx, "ldd", p.Path)
	if err != nil {
		return err
	}
	if missing := regexp.MustCompile(lddMissing).FindStringSubmatch(listing); missing != nil {
		return fmt.Errorf("its library %s is not found", missing[1])
	}
	if found := regexp.MustCompile(lddLine).FindStringSubmatch(listing); found != nil {
		p.Library, err = filepath.EvalSymlinks(found[1])
	}
	return err
}
