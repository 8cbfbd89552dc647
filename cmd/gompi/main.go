// Command gompi starts MPI jobs, keeps servers up between them, and checks an
// installation. root.go lists the subcommands, and each has a file of its own
// that reads its options; the work is done in the packages that they call.
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/launch"
)

// exitUsage is the exit code for a command line that cannot be understood.
const exitUsage = 2

// An exitError gives the process an exit code other than 1. With no err,
// nothing is printed: the command has already said what went wrong.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// exitWith turns a job's exit code into a command's result.
func exitWith(code int) error {
	if code == 0 {
		return nil
	}
	return &exitError{code: code}
}

func main() {
	args := os.Args[1:]
	if isRole, err := launch.ServeRole(args); isRole {
		os.Exit(report(err))
	}
	if name, _, _ := strings.Cut(filepath.Base(os.Args[0]), "."); name == "mpiexec" || name == "mpirun" {
		args = append([]string{"run"}, args...)
	}
	os.Exit(report(execute(args)))
}

// execute runs the command in args. An error from before the command began is a usage error.
func execute(args []string) error {
	root, began := newRootCommand(), false
	root.PersistentPreRun = func(*cobra.Command, []string) { began = true }
	root.SetArgs(args)
	out := &checkedWriter{to: os.Stdout}
	root.SetOut(out)
	err := root.Execute()
	if err != nil && !began {
		return &exitError{code: exitUsage, err: err}
	}
	if err == nil && out.err != nil {
		return fmt.Errorf("the output is incomplete: %w", out.err)
	}
	return err
}

// A checkedWriter keeps its first error, so that no command exits 0 with its output lost.
type checkedWriter struct {
	to  io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.to.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// report prints err and returns the exit code that goes with it.
func report(err error) int {
	if err == nil {
		return 0
	}
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		exit = &exitError{code: 1, err: err}
	}
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "gompi:", strings.TrimPrefix(strings.TrimSpace(err.Error()), "gompi: "))
	}
	return exit.code
}
