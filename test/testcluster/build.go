package testcluster

import (
	"context"
	_ "embed" // for janitor.sh
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/gompi-hpc/gompi/test/peermpi"
)

// Install locates an installed gompi.
type Install struct {
	Prefix    string // holds bin/gompi and bin/gompid
	PluginDir string // holds mpi_gompi.so and spank_gompi.so
}

// prebuilt is where ci/vm-test has put gompi and the tests' programs. An emulated CPU is too slow to compile them.
var prebuilt = os.Getenv("TEST_PREBUILT")

// InGuest reports whether this is the virtual machine of `make vm-test`.
func InGuest() bool { return prebuilt != "" }

//go:embed janitor.sh
var janitorScript string

func janitor(dir string) *exec.Cmd {
	cmd := exec.Command("bash", "-c", janitorScript, "janitor", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// scratch is this process's directory. It is not under /tmp, which each host replaces.
var scratch = sync.OnceValues(func() (string, error) {
	syscall.Umask(0o022) // other accounts must be able to read what we build
	dir, err := os.MkdirTemp("/var/tmp", "gompi-test-")
	if err != nil {
		return "", err
	}
	cmd := janitor(dir)
	if _, err := cmd.StdinPipe(); err != nil {
		return "", err
	}
	if err := cmd.Start(); err != nil {
		return "", err
	}
	go func() { _ = cmd.Wait() }() // keeps the pipe reachable, so it closes only when this process ends
	return dir, os.Chmod(dir, 0o755)
})

// MkdirTemp returns a new directory that every account can read on every host.
// It is removed when this process ends, however it ends.
func MkdirTemp(name string) (string, error) {
	root, err := scratch()
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(root, name+"-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// Checkout returns the root of the source tree that holds the working directory.
func Checkout() (string, error) {
	out, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("go env GOMOD: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(out))), nil
}

// Installed returns the checkout as installed by `make install`, once per process.
func Installed() (Install, error) { return installed() }

var installed = sync.OnceValues(func() (Install, error) {
	if InGuest() {
		return Install{Prefix: prebuilt, PluginDir: filepath.Join(prebuilt, "lib/slurm")}, nil
	}
	return MakeInstall()
})

// MakeInstall installs the checkout into a new prefix, with extra make variables such as "CFLAGS=-O0".
func MakeInstall(variables ...string) (Install, error) {
	checkout, err := Checkout()
	if err != nil {
		return Install{}, err
	}
	prefix, err := MkdirTemp("prefix")
	if err != nil {
		return Install{}, err
	}
	in := Install{Prefix: prefix, PluginDir: filepath.Join(prefix, "lib/slurm")}
	// Test binaries share the checkout's Go programs, hence the lock. The plugins
	// have the prefix compiled in, so they are built aside.
	args := []string{checkout, "make", "-C", checkout, "install", "DESTDIR=", "PREFIX=" + prefix,
		"SLURM_PLUGIN_DIR=" + in.PluginDir, "SLURM_PREFIX=" + SlurmPrefix(), "PLUGIN_BUILD=" + filepath.Join(prefix, "obj")}
	return in, runTool(exec.Command("flock", append(args, variables...)...), "MAKEFLAGS=")
}

var programs sync.Map // description → func() (string, error)

// buildOnce returns the path of a program that build makes, once per process for each key.
// A guest finds it by name, whose directory tells apart the builds of one source.
func buildOnce(name, key string, build func(out string) error) (string, error) {
	if InGuest() {
		return exec.LookPath(filepath.Join(prebuilt, "programs", name))
	}
	once, _ := programs.LoadOrStore(key, sync.OnceValues(func() (string, error) {
		dir, err := MkdirTemp("program")
		if err != nil {
			return "", err
		}
		program := filepath.Join(dir, filepath.Base(name))
		return program, build(program)
	}))
	return once.(func() (string, error))()
}

// BuildGo builds a main package, such as "./testdata/ring", without cgo.
func BuildGo(pkg string, flags ...string) (string, error) {
	return buildOnce(filepath.Base(pkg), fmt.Sprint(pkg, flags), func(out string) error {
		args := slices.Concat([]string{"build", "-trimpath", "-buildvcs=false", "-o", out}, flags, []string{pkg})
		return runTool(exec.Command("go", args...), "CGO_ENABLED=0")
	})
}

// BuildC compiles one source file against another MPI. Run it with peer.Env.
func BuildC(peer peermpi.Peer, source string, flags ...string) (string, error) {
	name := strings.TrimSuffix(filepath.Base(source), filepath.Ext(source))
	return buildOnce(filepath.Join(peer.Name, name), fmt.Sprint(peer.Name, source, flags), func(out string) error {
		return peer.Build(context.Background(), out, append([]string{source}, flags...)...)
	})
}

func runTool(cmd *exec.Cmd, env ...string) error {
	cmd.Env = append(os.Environ(), env...)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
