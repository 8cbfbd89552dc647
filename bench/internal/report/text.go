package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// A grid is a header row and its body. It prints as a Markdown table padded to be readable on a terminal too.
type grid [][]string

func (g grid) String() string {
	widths := make([]int, len(g[0]))
	for _, row := range g {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var b strings.Builder
	for n, row := range g {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				b.WriteString("|" + strings.Repeat("-", width+2))
			}
			b.WriteString("|\n")
		}
	}
	return b.String()
}

func (t Table) grid() grid {
	header := append([]string{t.Caption}, t.Columns...)
	if len(t.Rivals) > 0 {
		header = append(header, "ratio")
	}
	g := grid{header}
	for _, r := range t.Rows {
		cells := []string{r.Name}
		for _, column := range t.Columns {
			e := Summarize(r.Samples[column])
			if e != nil && len(t.Rivals) > 0 {
				e = Exactly(e.Value) // the ratio shows the spread
			}
			cells = append(cells, t.Unit.withSpread(e))
		}
		if len(t.Rivals) > 0 {
			cells = append(cells, Times.withSpread(t.Ratio(r)))
		}
		g = append(g, cells)
	}
	return g
}

// Targets returns a table of every section's checks and their targets, for the terminal.
func (r Run) Targets() string {
	g := grid{{"Figure", "Measured", "At most", "Target"}}
	for _, s := range r.Sections {
		for _, c := range s.Checks {
			limit, verdict := "", "none"
			if c.Limit != 0 {
				limit, verdict = c.Unit.format(c.Limit), "met"
			}
			if c.Estimate == nil {
				verdict = "**not measured**"
			} else if !c.Met() {
				verdict = "**missed**"
			}
			g = append(g, []string{c.Name, c.Unit.withSpread(c.Estimate), limit, verdict})
		}
	}
	if len(g) == 1 {
		return ""
	}
	return g.String()
}

// summary returns a table of the section's checks, without their targets.
func (s Section) summary() string {
	g := grid{{"Figure", "Measured"}}
	for _, c := range s.Checks {
		if !c.InTable {
			g = append(g, []string{c.Name, c.Unit.withSpread(c.Estimate)})
		}
	}
	if len(g) == 1 {
		return ""
	}
	return g.String()
}

// Text returns the section's tables and problems. A sweep is listed if listSweeps is set, and otherwise appears as
// a link to its plot.
func (s Section) Text(listSweeps bool) string {
	var parts []string
	for _, t := range s.Tables {
		if t.Plot == nil || listSweeps {
			parts = append(parts, t.grid().String())
		} else {
			parts = append(parts, fmt.Sprintf("![%s](%s/%s)\n", t.Caption, plotDir, t.Plot.File))
		}
	}
	for _, problem := range s.Problems {
		parts = append(parts, "Problem: "+problem+"\n")
	}
	return strings.Join(parts, "\n")
}

const plotDir = "plots"

// WritePlots draws every sweep under dir, and returns the files' names.
func (r Run) WritePlots(dir string) ([]string, error) {
	var files []string
	for _, s := range r.Sections {
		for _, t := range s.Tables {
			if t.Plot == nil {
				continue
			}
			file := filepath.Join(dir, plotDir, t.Plot.File)
			if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(t.svg()), 0o644)); err != nil {
				return files, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

// Rewrite replaces each region of a page from <!-- bench NAME --> to <!-- end --> with the figures of the section
// NAME, or with the set-up for "setup". The run must have every section that the page shows, so that old and
// new figures are never mixed.
func (r Run) Rewrite(page string) (string, error) {
	return replaceRegions(page, func(name, _ string) (string, error) { return r.region(name) })
}

// Update is Rewrite for only the sections that the run has.
func (r Run) Update(page string) (string, error) {
	return replaceRegions(page, func(name, old string) (string, error) {
		if slices.ContainsFunc(r.Sections, func(s Section) bool { return s.Name == name }) {
			return r.region(name)
		}
		return old, nil
	})
}

func replaceRegions(page string, replace func(name, old string) (string, error)) (string, error) {
	const opening, closing = "<!-- bench ", "<!-- end -->"
	var b strings.Builder
	for {
		before, rest, found := strings.Cut(page, opening)
		b.WriteString(before)
		if !found {
			return b.String(), nil
		}
		name, rest, _ := strings.Cut(rest, " -->")
		old, after, found := strings.Cut(rest, closing)
		if !found {
			return "", fmt.Errorf("region %.20q has no %s", name, closing)
		}
		page = after
		figures, err := replace(name, strings.TrimSuffix(strings.TrimPrefix(old, "\n\n"), "\n"))
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&b, "%s%s -->\n\n%s\n%s", opening, name, figures, closing)
	}
}

func (r Run) region(name string) (string, error) {
	if name == "setup" {
		g := grid{{"Part", "Used"}}
		for _, f := range r.Setup {
			g = append(g, []string{f.Name, f.Value})
		}
		return g.String(), nil
	}
	i := slices.IndexFunc(r.Sections, func(s Section) bool { return s.Name == name })
	if i < 0 {
		return "", fmt.Errorf("the results have no section %q; measure it, and name both files", name)
	}
	parts := []string{r.Sections[i].summary(), r.Sections[i].Text(false)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n"), nil
}
