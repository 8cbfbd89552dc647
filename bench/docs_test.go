package main

import (
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/bench/internal/report"
	"github.com/gompi-hpc/gompi/bench/internal/suite"
)

func TestAFullRunFillsThePerformancePage(t *testing.T) {
	page, err := os.ReadFile("../docs/performance.md")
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
