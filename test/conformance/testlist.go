package main

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// A test is one line of the suite's lists.
type test struct {
	program   string // with its directory, as pt2pt/bsend1
	ranks     int
	args      []string
	check     string  // the suite's name for how the job must end, or empty for the usual way
	gigabytes float64 // of memory, if the suite thinks it worth saying
	inSweep   bool    // the suite runs the program with many types and counts
}

func (t test) String() string {
	return strings.Join(append([]string{t.program, strconv.Itoa(t.ranks)}, t.args...), " ")
}

// isIn reports whether the test's program is one of names, or lies below one.
func (t test) isIn(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(t.program+"/", name+"/") })
}

// count returns the most elements that a test of a sweep sends or receives.
func (t test) count() int {
	most := 0
	for _, arg := range t.args {
		name, value, _ := strings.Cut(arg, "=")
		if n, err := strconv.Atoi(value); err == nil && slices.Contains([]string{"-count", "-sendcnt", "-recvcnt"}, name) {
			most = max(most, n)
		}
	}
	return most
}

// onlyTimesOut reports whether the test would use up its time, and then not count.
func (t test) onlyTimesOut() bool {
	switch t.program {
	case "init/timeout", "errors/spawn/connect_timeout_no_accept": // they wait for a time limit that is set in MPICH's way
		return true
	case "coll/nonblocking3": // it polls for 100,000 collectives
		return t.ranks > 2*runtime.NumCPU()
	}
	return false
}

// modes returns those of the wanted modes that suit the test.
func (t test) modes(wanted []mode) []mode {
	isFortran := t.isIn("f77", "f90", "f08", "errors/f77", "errors/f90")
	return slices.DeleteFunc(slices.Clone(wanted), func(m mode) bool { return m == rebuilt && !isFortran })
}

// readTests returns the tests of a directory, and of those that its list names.
func readTests(suite fs.FS, dir string) ([]test, error) {
	var tests []test
	for _, list := range []string{"testlist", "testlist.dtp"} {
		text, err := fs.ReadFile(suite, path.Join(dir, list))
		inSweep := list != "testlist"
		if err != nil && (!inSweep || !errors.Is(err, fs.ErrNotExist)) {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			found, err := readLine(suite, dir, line, inSweep)
			if err != nil {
				return nil, err
			}
			tests = append(tests, found...)
		}
	}
	return withoutRepeats(tests), nil
}

// readLine leaves out what tests MPICH rather than MPI, and what MPICH is known to fail.
func readLine(suite fs.FS, dir, line string, inSweep bool) ([]test, error) {
	line, _, _ = strings.Cut(line, "#")
	fields := strings.Fields(line)
	if len(fields) == 0 || strings.Contains(line, "@") || fields[0] == "impls" {
		return nil, nil
	}
	t := test{program: path.Join(dir, fields[0]), ranks: 2, inSweep: inSweep}
	if info, err := fs.Stat(suite, t.program); err == nil && info.IsDir() {
		return readTests(suite, t.program)
	}
	for i, field := range fields[1:] {
		var err error
		switch key, value, isOption := strings.Cut(field, "="); {
		case i == 0 && !isOption:
			t.ranks, err = strconv.Atoi(field)
		case key == "arg":
			t.args = append(t.args, value)
		case key == "resultTest":
			t.check = value
		case key == "mem":
			t.gigabytes, err = strconv.ParseFloat(value, 64)
		case key == "xfail" || key == "mpiexecarg" || strings.EqualFold(field, "strict=false"):
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the list of %s: %w", t.program, err)
		}
	}
	return []test{t}, nil
}

// withoutRepeats drops the lines that differ only in settings of MPICH's.
func withoutRepeats(tests []test) []test {
	seen := map[string]bool{}
	return slices.DeleteFunc(tests, func(t test) bool {
		repeated := seen[t.String()]
		seen[t.String()] = true
		return repeated
	})
}

// A selection is a part of the suite.
type selection struct {
	names        []string // directories and programs; all if empty
	gigabytes    float64
	stride, seed int
	count        int // the most elements in a test of a sweep
	datatypes    int // the most that one test of a sweep draws
}

func (s selection) of(all []test) ([]test, error) {
	for _, name := range s.names {
		if !slices.ContainsFunc(all, func(t test) bool { return t.isIn(name) }) {
			return nil, fmt.Errorf("the suite has no directory or test %q", name)
		}
	}
	var chosen []test
	sweeps := map[string][]test{}
	for _, t := range all {
		switch {
		case len(s.names) > 0 && !t.isIn(s.names...) || t.gigabytes > s.gigabytes || t.onlyTimesOut():
		case !t.inSweep:
			chosen = append(chosen, t)
		case t.count() <= s.count:
			sweeps[t.program] = append(sweeps[t.program], t)
		}
	}
	for _, sweep := range sweeps {
		stride := min(s.stride, len(sweep)) // every program runs
		for i := s.seed % stride; i < len(sweep); i += stride {
			chosen = append(chosen, s.shortened(sweep[i]))
		}
	}
	slices.SortStableFunc(chosen, func(a, b test) int { return strings.Compare(a.program, b.program) })
	return chosen, nil
}

func (s selection) shortened(t test) test {
	t.args = slices.Clone(t.args)
	for i, arg := range t.args {
		var size int
		if _, err := fmt.Sscanf(arg, "-testsize=%d", &size); err == nil {
			t.args[i] = fmt.Sprint("-testsize=", min(size, s.datatypes))
		}
	}
	return t
}
