package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// A mode is a way to build a test and to start it.
type mode string

const (
	oneNode     mode = "node"    // built for MPICH, under gompi run and gompi exec
	acrossNodes mode = "nodes"   // the same program, under srun
	rebuilt     mode = "rebuilt" // by gompi's wrappers; only for Fortran, since the C uses calls that the standard ABI has dropped
	onMPICH     mode = "mpich"   // without gompi, to tell whether a failure counts
)

var ourModes = []mode{oneNode, acrossNodes, rebuilt}

const nodes = 3

// A runner runs tests on a cluster. Its methods are safe for concurrent use.
type runner struct {
	cluster     *testcluster.Cluster
	mpich, ours *builder
	timeout     time.Duration
}

func newRunner(cluster *testcluster.Cluster, suite string, timeout time.Duration) (*runner, error) {
	// What our wrappers build has the path of this installation, and is of no use to another run.
	scratch, err := testcluster.MkdirTemp("rebuilt")
	if err != nil {
		return nil, err
	}
	bin := filepath.Join(cluster.Prefix, "lib/gompi/bin")
	return &runner{
		cluster: cluster,
		mpich:   &builder{suite: suite, c: peermpi.MPICH4().Compiler, fortran: "mpifort.mpich", out: suite + "/built"},
		ours:    &builder{suite: suite, c: bin + "/mpicc", fortran: bin + "/mpifort", out: scratch},
		timeout: timeout,
	}, nil
}

// run returns nil if a test passes, and otherwise an error with all its output.
func (r *runner) run(t test, m mode) error {
	builder := r.mpich
	if m == rebuilt {
		builder = r.ours
	}
	program, err := builder.program(t.program)
	if err != nil {
		return err
	}
	// Tests write files, and spawn their own program, in the working directory.
	dir, err := os.MkdirTemp(r.cluster.Home, "test-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	name := path.Base(t.program)
	if err := errors.Join(os.Chmod(dir, 0o777), os.Symlink(program, filepath.Join(dir, name))); err != nil {
		return err
	}
	// With timeout's signal a launcher ends its ranks, which it cannot when the cluster kills it.
	limit := []string{"timeout", "--kill-after=20", fmt.Sprint(r.timeout.Seconds())}
	args := slices.Concat(limit, launcher(m, t.ranks), []string{"./" + name}, t.args)
	env := []string{"GOMPI_STALL_REPORT=" + (r.timeout / 2).String()}
	process, err := r.cluster.Launch(testcluster.Cmd{Args: args, Env: env, Dir: dir, Timeout: r.timeout + time.Minute})
	if err != nil {
		return err
	}
	result, err := process.Result()
	if err != nil {
		return err
	}
	if result.Elapsed >= r.timeout {
		return fmt.Errorf("timed out: %v", result)
	}
	if !passed(t.check, result) {
		return errors.New(result.String())
	}
	return nil
}

func launcher(m mode, ranks int) []string {
	n := strconv.Itoa(ranks)
	switch m {
	case oneNode:
		return []string{"gompi", "run", "-n", n, "gompi", "exec"}
	case acrossNodes:
		return []string{"srun", "--mpi=gompi", "-N", strconv.Itoa(min(ranks, nodes)), "-n", n, "gompi", "exec"}
	case rebuilt:
		return []string{"gompi", "run", "-n", n}
	}
	return []string{peermpi.MPICH4().Launcher, "-n", n}
}

var (
	noErrors = regexp.MustCompile(`(?m)^\s*No [Ee]rrors\s*$`)
	harmless = regexp.MustCompile(`^\s*(No [Ee]rrors|Test Passed)?\s*$`)
)

// passed judges a job as the suite does. Some tests print a fault without counting it, so any other output is one.
func passed(check string, r testcluster.Result) bool {
	switch check {
	case "TestStatus", "TestErrFatal":
		return r.Code != 0
	case "TestStatusNoErrors":
		return r.Code != 0 && noErrors.MatchString(r.Stdout)
	}
	output := r.Stdout + "\n" + r.Stderr
	for line := range strings.Lines(output) {
		if !harmless.MatchString(line) {
			return false
		}
	}
	return r.Code == 0 && noErrors.MatchString(output)
}
