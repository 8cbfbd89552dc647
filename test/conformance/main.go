// Command conformance runs MPICH's test suite on gompi's MPI library, for make conformance.
//
// It takes the suite from Debian's source package into a cache, starts a test cluster, and builds each
// program when its turn comes. A test that fails is run on MPICH, and counts only if it passes there.
//
// It needs root. It changes nothing of apt's, and leaves out the suite's C++ tests and those of MPICH's extensions.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// defaultCache must be readable inside a cluster, which has another account and its own /tmp.
const defaultCache = "/var/cache/gompi-conformance"

type options struct {
	selection
	cache, failures string
	modes           []mode
	jobs            int
	timeout         time.Duration
	verbose         bool
}

func main() {
	o, err := parseFlags()
	if err == nil {
		err = conform(o)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "conformance:", err)
		os.Exit(1)
	}
}

func parseFlags() (options, error) {
	var o options
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage: conformance [FLAGS] [DIRECTORY | DIRECTORY/PROGRAM]...")
		flag.PrintDefaults()
	}
	flag.StringVar(&o.cache, "cache", defaultCache, "where the suite, its programs and the output of failures are kept")
	modes := flag.String("modes", "node,nodes,rebuilt", "MPICH's binaries on one node or across nodes, or Fortran's rebuilt by gompi's wrappers")
	flag.IntVar(&o.stride, "stride", 4, "run one in so many of the tests in a sweep over types and counts")
	flag.IntVar(&o.seed, "seed", 0, "which one, from 0")
	flag.IntVar(&o.count, "count", 4096, "leave out tests of a sweep that have more elements than this")
	flag.IntVar(&o.datatypes, "datatypes", 16, "the most random datatypes in one test of a sweep")
	flag.Float64Var(&o.gigabytes, "memory", 2, "leave out tests that need more gigabytes than this")
	flag.IntVar(&o.jobs, "jobs", 2, "how many tests run at once")
	flag.DurationVar(&o.timeout, "timeout", 2*time.Minute, "for each run")
	flag.BoolVar(&o.verbose, "v", false, "print each run and its time")
	flag.Parse()
	o.names = flag.Args()
	for name := range strings.SplitSeq(*modes, ",") {
		if !slices.Contains(ourModes, mode(name)) {
			return o, fmt.Errorf("-modes has %q; the modes are %v", name, ourModes)
		}
		o.modes = append(o.modes, mode(name))
	}
	if min(o.stride, o.count, o.datatypes, o.jobs) < 1 || o.seed < 0 || o.timeout <= 0 {
		return o, errors.New("-stride, -count, -datatypes, -jobs and -timeout must be positive, and -seed not negative")
	}
	var err error
	o.cache, err = filepath.Abs(o.cache)
	o.failures = filepath.Join(o.cache, time.Now().Format("failures-20060102-150405"))
	return o, err
}

func conform(o options) error {
	allowed, err := parseExceptions(exceptionsText)
	if err != nil {
		return err
	}
	cluster, err := testcluster.New(testcluster.Config{Nodes: nodes})
	if err != nil {
		return err
	}
	defer cluster.Close()
	r, tests, err := prepare(cluster, o)
	if err != nil {
		return err
	}
	fmt.Printf("%d tests in the modes %v; the output of failures goes to %s\n", len(tests), o.modes, o.failures)
	outcomes := make([][]outcome, len(tests))
	errs := make([]error, len(tests))
	slots := make(chan struct{}, o.jobs)
	var running sync.WaitGroup
	for i, t := range tests {
		slots <- struct{}{}
		running.Go(func() {
			outcomes[i], errs[i] = judge(r, t, o, allowed)
			<-slots
		})
	}
	running.Wait()
	return errors.Join(report(os.Stdout, slices.Concat(outcomes...), allowed), cmp.Or(errs...))
}

// prepare returns the tests that the options choose, and a runner for them.
func prepare(cluster *testcluster.Cluster, o options) (*runner, []test, error) {
	suite, err := fetchSuite(o.cache)
	if err != nil {
		return nil, nil, err
	}
	all, err := readTests(os.DirFS(suite), ".")
	if err != nil {
		return nil, nil, err
	}
	tests, err := o.of(all)
	if err != nil {
		return nil, nil, err
	}
	r, err := newRunner(cluster, suite, o.timeout)
	return r, tests, err
}

// judge runs a test in each mode, and keeps the output of those that fail.
func judge(r *runner, t test, o options, allowed exceptions) ([]outcome, error) {
	var outcomes []outcome
	var log string
	mpichFailure := sync.OnceValue(func() error { return r.run(t, onMPICH) })
	for _, m := range t.modes(o.modes) {
		started := time.Now()
		failure := r.run(t, m)
		if o.verbose {
			fmt.Printf("%6.1fs %s (%s)\n", time.Since(started).Seconds(), t, m)
		}
		v := unlisted
		switch {
		case failure == nil:
			v = pass
		case mpichFailure() != nil:
			v = notCounted
		case allowed.find(t, m) != "":
			v = listed
		}
		outcomes = append(outcomes, outcome{t, m, v})
		if failure != nil {
			log += fmt.Sprintf("=== %s (%s): %v\n", t, m, failure)
		}
	}
	if log == "" {
		return outcomes, nil
	}
	if mpichFailure() != nil {
		log += fmt.Sprintf("=== %s (%s): %v\n", t, onMPICH, mpichFailure())
	}
	name := strings.NewReplacer("/", ".", " ", "_").Replace(t.String()) + ".txt"
	fmt.Println("see", name)
	if err := os.MkdirAll(o.failures, 0o755); err != nil {
		return outcomes, err
	}
	return outcomes, os.WriteFile(filepath.Join(o.failures, name), []byte(log), 0o644)
}
