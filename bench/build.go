package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/gompi-hpc/gompi/bench/internal/suite"
	"github.com/gompi-hpc/gompi/internal/testcluster"
)

// driver is this program. The cluster's user may not be able to read the copy that is running.
const driver = "bench"

// A recipe says how a program's variants are made. Its C source is programs/c/NAME.c.
type recipe struct {
	goArgs  []string // for the go command
	withMPI bool     // the C source is built with each peer
	cFlags  []string // without withMPI, the C source is built once if there are flags
}

var recipes = map[string]recipe{
	driver:    {goArgs: []string{"build", "./bench"}},
	"traffic": {goArgs: []string{"build", "./bench/programs/traffic"}, withMPI: true},
	"ring":    {goArgs: []string{"build", "./bench/programs/ring"}, withMPI: true},
	"idle":    {goArgs: []string{"build", "./bench/programs/idle"}},
	"heat":    {goArgs: []string{"build", "./examples/heat"}, withMPI: true},
	"kernels": {goArgs: []string{"build", "./mpilib/internal/reduce/kernelbench"}, cFlags: []string{"-O3", "-march=native"}},
	"scale":   {goArgs: []string{"test", "-c", "./pmixsrv"}},
	"bare":    {cFlags: []string{"-O2"}},
	"yield":   {cFlags: []string{"-O2", "-shared", "-fPIC"}},
}

// build makes, all at once, gompi itself and the programs that the selected sections need.
func build(o suite.Options) error {
	checkout, err := testcluster.Checkout()
	if err != nil {
		return err
	}
	tool := func(args ...string) func() error {
		return func() error {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Dir, cmd.Env = checkout, append(os.Environ(), "CGO_ENABLED=0")
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", cmd, err, out)
			}
			return nil
		}
	}
	needed := map[string]bool{driver: true}
	for _, s := range o.Selected() {
		for _, name := range s.Programs {
			needed[name] = true
		}
	}

	tasks := []func() error{func() error { _, err := testcluster.Installed(); return err }}
	for name := range needed {
		r, source := recipes[name], filepath.Join(checkout, "bench/programs/c", name+".c")
		if r.goArgs != nil {
			args := []string{"go", r.goArgs[0], "-trimpath", "-buildvcs=false", "-o", o.Program(name, suite.Ours)}
			tasks = append(tasks, tool(append(args, r.goArgs[1:]...)...))
		}
		if r.withMPI {
			for _, p := range o.SelectedPeers() {
				tasks = append(tasks, func() error { return p.Build(context.Background(), o.Program(name, p.Name), source, "-lm") })
			}
		} else if r.cFlags != nil {
			args := []string{"cc", "-Wall", "-Wextra", "-Werror", "-o", o.Program(name, suite.Plain), source}
			tasks = append(tasks, tool(append(args, r.cFlags...)...))
		}
	}

	errs := make([]error, len(tasks))
	var group sync.WaitGroup
	for i, task := range tasks {
		group.Go(func() { errs[i] = task() })
	}
	group.Wait()
	return errors.Join(errs...)
}
