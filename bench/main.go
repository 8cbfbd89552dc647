// Bench compares gompi with the other MPI libraries on this machine. docs/use/performance.md gives the method.
//
// It builds the programs, starts a throwaway Slurm cluster, and runs itself inside an allocation there to take the
// measurements. It exits 1 if a failure left a target unmeasured. A missed target, or one failing peer among
// several, is only reported.
//
//	go run ./bench                                  everything; needs root
//	go run ./bench -only shm -rows 'latency/8B'     some rows
//	go run ./bench -peers= -baseline ../old         against another checkout
//	go run ./bench -docs build/bench/results.json   rewrite docs/use/performance.md from saved results
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/bench/internal/suite"
	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() error {
	var sections, peers []string
	for _, s := range suite.Sections {
		sections = append(sections, s.Name)
	}
	for _, p := range peermpi.All() {
		peers = append(peers, p.Name)
	}
	o := suite.Options{Sections: sections, Peers: peers}
	flag.Func("only", "run only these `sections`: "+strings.Join(sections, ","), choose(&o.Sections, sections))
	flag.Func("peers", "compare only with these `libraries`: "+strings.Join(peers, ","), choose(&o.Peers, peers))
	flag.Func("rows", "run only the rows that match this `regexp`; they have names such as shm/latency/8B,\n"+
		"sweep/tcp/stream/96KiB, coll/8on4/alltoall/64KiB, sparse/32on4, kernels/min-float64/4KiB,\n"+
		"patterns/2on2/put/8B, libmpi/tcp/latency/8B, libmpi/step, libmpi/lammps/shm and libmpi/threads", func(pattern string) (err error) {
		o.Rows, err = regexp.Compile(pattern)
		return err
	})
	flag.StringVar(&o.Baseline, "baseline", "", "give ratios against the checkout of gompi in this `directory`, and not against the peers")
	flag.IntVar(&o.Rounds, "rounds", 0, "samples per row, in place of each section's own number")
	flag.StringVar(&o.PMI, "mpi", "gompi", "the srun --mpi `plugin` that starts Go ranks")
	flag.StringVar(&o.Dir, insideFlag, "", "measure in the current allocation with the programs in this `directory`, and print JSON")
	out := flag.String("out", "build/bench", "`directory` for results.json and the plots")
	docs := flag.Bool("docs", false, "measure nothing: rewrite docs/use/performance.md from the results files named as arguments")
	partial := flag.Bool("partial", false, "with -docs, keep the page's figures for the sections that the results lack")
	flag.Parse()

	switch {
	case *docs:
		return rewriteDocs(flag.Args(), *partial)
	case flag.NArg() > 0 || o.Rounds < 0:
		return errors.New("bad arguments; see -help")
	case o.Dir != "":
		encoder := json.NewEncoder(os.Stdout)
		return suite.Run(o, os.Stderr, func(s report.Section) error { return encoder.Encode(s) })
	}
	results, err := measure(o)
	if len(results.Sections) > 0 {
		err = errors.Join(err, publish(results, *out))
	}
	return err
}

// choose parses a comma-separated subset of known. An empty one is allowed.
func choose(chosen *[]string, known []string) func(string) error {
	return func(list string) error {
		*chosen = strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
		for _, name := range *chosen {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

func publish(results report.Run, dir string) error {
	fmt.Printf("Ratios are gompi's time over the fastest rival's, with quartiles.\n\n%s\n", results.Targets())
	saved := filepath.Join(dir, "results.json")
	if err := errors.Join(os.MkdirAll(dir, 0o755), results.Save(saved)); err != nil {
		return err
	}
	plots, err := results.WritePlots(dir)
	fmt.Println("Wrote", strings.Join(append(plots, saved), ", "))
	for _, s := range results.Sections {
		if slices.ContainsFunc(s.Checks, func(c report.Check) bool { return c.Estimate == nil }) && len(s.Problems) > 0 {
			err = errors.Join(err, fmt.Errorf("a failure left the section %q without some of its figures", s.Name))
		}
	}
	return err
}

func rewriteDocs(files []string, partial bool) error {
	if len(files) == 0 {
		return errors.New("-docs needs a results.json")
	}
	results, err := report.Load(files...)
	if err != nil {
		return err
	}
	checkout, err := testcluster.Checkout()
	if err != nil {
		return err
	}
	page := filepath.Join(checkout, "docs/use/performance.md")
	old, err := os.ReadFile(page)
	if err != nil {
		return err
	}
	rewrite := results.Rewrite
	if partial {
		rewrite = results.Update
	}
	text, err := rewrite(string(old))
	if err != nil {
		return fmt.Errorf("%s: %w", page, err)
	}
	if _, err := results.WritePlots(filepath.Dir(page)); err != nil {
		return err
	}
	return os.WriteFile(page, []byte(text), 0o644)
}
