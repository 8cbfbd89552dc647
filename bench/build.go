package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/gompi-hpc/gompi/bench/internal/suite"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// driver is this program. The cluster's user may not be able to read the copy that is running.
const driver = "bench"

// A recipe says how a program's variants are made. Its C source is programs/c/NAME.c.
type recipe struct {
	goArgs   []string // for the go command
	cgo      bool     // the Go program needs it
	baseline bool     // the Go program is built from the baseline too
	withMPI  bool     // the C source is built with each peer
	cFlags   []string // without withMPI, the C source is built once if there are flags
}

func (r recipe) goCommand(out string) []string {
	cgo := "CGO_ENABLED=0"
	if r.cgo {
		cgo = "CGO_ENABLED=1"
	}
	return append([]string{"env", cgo, "go", r.goArgs[0], "-trimpath", "-buildvcs=false", "-o", out}, r.goArgs[1:]...)
}

var recipes = map[string]recipe{
	driver:      {goArgs: []string{"build", "./bench"}},
	"traffic":   {goArgs: []string{"build", "./bench/programs/traffic"}, withMPI: true, baseline: true},
	"ring":      {goArgs: []string{"build", "./bench/programs/ring"}, withMPI: true, baseline: true},
	"idle":      {goArgs: []string{"build", "./bench/programs/idle"}},
	"together":  {goArgs: []string{"build", "./bench/programs/together"}},
	"heat":      {goArgs: []string{"build", "./examples/heat"}, withMPI: true, baseline: true},
	"kernels":   {goArgs: []string{"test", "-c", "./mpilib/internal/reduce"}, cFlags: []string{"-O3", "-march=native"}},
	"matching":  {goArgs: []string{"test", "-c", "./mpilib/internal/core"}},
	"scale":     {goArgs: []string{"test", "-c", "./pmixsrv"}},
	"ranks":     {goArgs: []string{"test", "-c", "./mpilib/internal/core"}},
	"gompi":     {goArgs: []string{"build", "./cmd/gompi"}, baseline: true},
	"gompid":    {goArgs: []string{"build", "./cmd/gompid"}, baseline: true},
	"watched":   {withMPI: true},
	"computing": {withMPI: true},
	"bare":      {cFlags: []string{"-O2"}},
	"yield":     {cFlags: []string{"-O2", "-shared", "-fPIC"}},

	"traffic-ofi": {goArgs: []string{"build", "-tags=ofi", "./bench/programs/traffic"}, cgo: true},
	"fabric":      {cFlags: []string{"-O2", "-lfabric"}},
}

// build makes, all at once, gompi itself and the programs that the selected sections need.
func build(o suite.Options) error {
	checkout, err := testcluster.Checkout()
	if err != nil {
		return err
	}
	tool := func(dir string, args ...string) func() error {
		return func() error {
			cmd := exec.Command(args[0], args[1:]...)
			cmd.Dir = dir
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w\n%s", cmd, err, out)
			}
			return nil
		}
	}
	needed := map[string]bool{driver: true}
	if o.Baseline != "" {
		needed["gompi"], needed["gompid"] = true, true
	}
	for _, s := range o.Selected() {
		for _, name := range s.Programs {
			needed[name] = true
		}
	}

	tasks := []func() error{func() error { _, err := testcluster.Installed(); return err }}
	for name := range needed {
		r, source := recipes[name], filepath.Join(checkout, "bench/programs/c", name+".c")
		if r.goArgs != nil {
			tasks = append(tasks, tool(checkout, r.goCommand(o.Program(name, suite.Ours))...))
		}
		if r.baseline && o.Baseline != "" {
			tasks = append(tasks, tool(o.Baseline, r.goCommand(o.Program(name, suite.Baseline))...))
		}
		if r.withMPI {
			for _, p := range o.SelectedPeers() {
				tasks = append(tasks, func() error { return p.Build(context.Background(), o.Program(name, p.Name), source, "-lm") })
			}
		} else if r.cFlags != nil {
			args := []string{"cc", "-Wall", "-Wextra", "-Werror", "-o", o.Program(name, suite.Plain), source}
			tasks = append(tasks, tool(checkout, append(args, r.cFlags...)...))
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
