package main

import (
	_ "embed" // for exceptions.txt
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
	"text/tabwriter"
)

// leastPercent of the runs that count must pass, in each mode.
const leastPercent = 98

//go:embed exceptions.txt
var exceptionsText string

// exceptions name what may fail: a program, or with a suffix such as @rebuilt that program in one mode.
type exceptions []string

func parseExceptions(text string) (exceptions, error) {
	var names exceptions
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		programs, reason, _ := strings.Cut(line, ": ")
		if reason == "" {
			return nil, fmt.Errorf("exceptions.txt: %q gives no reason", line)
		}
		names = append(names, strings.Fields(programs)...)
	}
	return names, nil
}

// find returns the exception for a run, or the empty string.
func (e exceptions) find(t test, m mode) string {
	for _, name := range e {
		if name == t.program || name == t.program+"@"+string(m) {
			return name
		}
	}
	return ""
}

// A verdict is what became of one test in one mode.
type verdict int

const (
	pass       verdict = iota
	listed             // it failed, and exceptions.txt says why
	unlisted           // it failed
	notCounted         // MPICH fails it too
)

type outcome struct {
	test    test
	mode    mode
	verdict verdict
}

// A tally counts runs by their verdict.
type tally [notCounted + 1]int

func (t tally) with(v verdict) tally {
	t[v]++
	return t
}

// report prints the counts by directory, and returns an error unless the library conforms.
func report(w io.Writer, outcomes []outcome, allowed exceptions) error {
	var total tally
	byDir, byMode := map[string]tally{}, map[mode]tally{}
	alwaysPasses := map[string]bool{}
	for _, o := range outcomes {
		dir := path.Dir(o.test.program)
		byDir[dir] = byDir[dir].with(o.verdict)
		byMode[o.mode] = byMode[o.mode].with(o.verdict)
		total[o.verdict]++
		exception := allowed.find(o.test, o.mode)
		soFar, seen := alwaysPasses[exception]
		alwaysPasses[exception] = o.verdict == pass && (soFar || !seen)
	}
	printCounts(w, byDir, total)
	for _, exception := range allowed {
		if alwaysPasses[exception] {
			fmt.Fprintf(w, "%s is in exceptions.txt, but passed\n", exception)
		}
	}
	for _, o := range outcomes {
		switch o.verdict {
		case unlisted:
			fmt.Fprintf(w, "failed (%s): %s\n", o.mode, o.test)
		case notCounted:
			fmt.Fprintf(w, "not counted (%s): %s\n", o.mode, o.test)
		}
	}
	if len(byMode) == 0 {
		return errors.New("no test suits the modes")
	}
	var errs []error
	for _, m := range slices.Sorted(maps.Keys(byMode)) {
		errs = append(errs, byMode[m].conclude(w, m))
	}
	return errors.Join(errs...)
}

// conclude prints a mode's result, and returns an error unless that is good enough.
func (t tally) conclude(w io.Writer, m mode) error {
	counted := t[pass] + t[listed] + t[unlisted]
	if counted == 0 {
		return fmt.Errorf("%s: no run counts, since MPICH fails them all", m)
	}
	fmt.Fprintf(w, "%s: %d of the %d runs that count passed: %.1f%%\n", m, t[pass], counted, 100*float64(t[pass])/float64(counted))
	switch {
	case t[unlisted] > 0:
		return fmt.Errorf("%s: failed runs that are not in exceptions.txt: %d", m, t[unlisted])
	case 100*t[pass] < leastPercent*counted:
		return fmt.Errorf("%s: under %d%% passed", m, leastPercent)
	}
	return nil
}

func printCounts(w io.Writer, byDir map[string]tally, total tally) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "directory\tpassed\tlisted\tfailed\tMPICH fails too")
	row := func(name string, t tally) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\n", name, t[pass], t[listed], t[unlisted], t[notCounted])
	}
	for _, dir := range slices.Sorted(maps.Keys(byDir)) {
		row(dir, byDir[dir])
	}
	row("all", total)
	table.Flush()
}
