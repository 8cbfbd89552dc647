// Package trampoline has a child name its parent as its tracer, which os/exec has no hook for.
//
// Only where Yama needs that, Start runs this executable in the child's place. The package's init
// function sees so, calls PR_SET_PTRACER, and execs the real program. That is a job for init:
// it runs before the costly packages are set up, and on the main thread, the only one whose exec
// keeps the tracer's name and the parent-death signal.
package trampoline

import (
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/internal/job/ptracer"
)

const (
	// The arguments are name, a descriptor for the errno of a failed exec, the program's path, and its argv.
	name = "gompi-trampoline"
	// The program's variables carry this prefix, so that its GODEBUG or LD_PRELOAD is not the trampoline's.
	prefix = "_"
)

func init() {
	if len(os.Args) < 4 || os.Args[0] != name {
		return
	}
	failure, _ := strconv.Atoi(os.Args[1])
	syscall.CloseOnExec(failure)
	var environ []string
	for _, entry := range os.Environ() {
		if own, found := strings.CutPrefix(entry, prefix); found {
			environ = append(environ, own)
		}
	}
	ptracer.Allow(os.Getppid())
	errno, _ := syscall.Exec(os.Args[2], os.Args[3:], environ).(syscall.Errno) //nolint:errorlint // Exec wraps nothing
	_, _ = syscall.Write(failure, []byte{byte(errno)})
	os.Exit(127)
}

// Start has start, which must call cmd.Start, run cmd so that this process and its descendants may trace it.
func Start(cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	if ptracer.Scope() != ptracer.Restricted {
		return start(cmd)
	}
	return startThrough(cmd, start)
}

func startThrough(cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	failure, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer failure.Close()
	path, args, env, files := cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles
	hidden := []string{"GOMAXPROCS=1"}
	for _, entry := range cmd.Environ() {
		hidden = append(hidden, prefix+entry)
	}
	cmd.Path, cmd.Env = "/proc/self/exe", hidden
	cmd.Args = append([]string{name, strconv.Itoa(3 + len(files)), path}, args...)
	cmd.ExtraFiles = append(slices.Clip(files), theirs)
	err = start(cmd)
	cmd.Path, cmd.Args, cmd.Env, cmd.ExtraFiles = path, args, env, files
	theirs.Close()
	if err != nil {
		return err
	}
	errno, _ := io.ReadAll(failure) // exec closes the pipe
	if len(errno) == 0 {
		return nil
	}
	_ = cmd.Wait()
	return &fs.PathError{Op: "fork/exec", Path: path, Err: syscall.Errno(errno[0])}
}
