package main

import (
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/bench/internal/suite"
)

func TestAFullRunFillsThePerformancePage(t *testing.T) {
	page, err := os.ReadFile("../docs/use/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	var run report.Run
	for _, s := range suite.Sections {
		run.Sections = append(run.Sections, report.Section{Name: s.Name, Problems: []string{"in " + s.Name + "."}})
		for _, program := range s.Programs {
			if _, ok := recipes[program]; !ok {
				t.Errorf("%s needs %s, which has no recipe", s.Name, program)
			}
		}
	}
	text, err := run.Rewrite(string(page))
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range suite.Sections {
		if !strings.Contains(text, "Problem: in "+s.Name+".") {
			t.Errorf("the page has no place for the section %s", s.Name)
		}
	}
}

func TestAPartialRunChangesOnlyItsOwnFigures(t *testing.T) {
	text, err := os.ReadFile("../docs/use/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	page := string(text)
	if same, err := (report.Run{}).Update(page); err != nil || same != page {
		t.Errorf("a run with no section changed the page: %v", err)
	}
	const known, added = "TCP between nodes: worst row", "A new figure"
	run := report.Run{Sections: []report.Section{{Name: "tcp", Problems: []string{"here"}, Checks: []report.Check{
		{Name: known, Unit: report.Times, Estimate: report.Exactly(77), Limit: 55}, {Name: added},
	}}}}
	updated, err := run.Update(page)
	// Of the page's tables, only that of TCP loses its rows.
	const row = "| stream 8 B"
	rows := strings.Count(page, row) - 1
	for part, want := range map[string]int{known: 1, added: 1, "77.00": 1, "55.00": 0, "missed": 0, "Problem: here": 1, "Shared memory: worst row": 1, row: rows} {
		if got := strings.Count(updated, part); err != nil || got != want {
			t.Errorf("%q is there %d times, want %d: %v", part, got, want, err)
		}
	}
}
