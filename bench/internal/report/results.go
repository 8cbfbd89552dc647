// Package report holds a benchmark run's samples, derives its ratios, and renders them as text, Markdown and
// SVG. It measures nothing.
package report

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
)

// Format is the version of the JSON form of a Run.
const Format = 1

// Run is everything that one invocation measured.
type Run struct {
	Format   int
	Setup    []Fact // hardware and software
	Sections []Section
}

// Fact is one line about the set-up.
type Fact struct{ Name, Value string }

// Section is one selectable part of the benchmark.
type Section struct {
	Name, Title string
	Tables      []Table
	Checks      []Check
	Problems    []string // programs that failed, hung or gave a wrong result
}

// Table is a set of rows measured in the same unit.
type Table struct {
	Caption string
	Unit    Unit
	Columns []string
	// Rivals are the columns whose fastest is the denominator of the first column's ratio.
	Rivals []string
	Rows   []Row
	// Plot is set on a sweep over Row.Bytes, which is drawn and not listed.
	Plot *Plot
}

// Plot says how to draw a Table of times.
type Plot struct {
	File      string
	Bandwidth bool // draw bytes over time
}

// Row holds each column's samples, in round order. A column that was not measured is absent.
type Row struct {
	Name    string
	Bytes   int
	Samples map[string][]float64
}

// Estimate is a median with its quartiles.
type Estimate struct{ Value, Low, High float64 }

// Check compares a figure with its target. A nil Estimate means that it could not be measured, and a zero Limit
// that there is no target.
type Check struct {
	Name     string
	Unit     Unit
	Estimate *Estimate
	Limit    float64
	InTable  bool // one of the section's tables shows the same figure
}

// Met reports whether the figure was measured and is within its target.
func (c Check) Met() bool { return c.Estimate != nil && (c.Limit == 0 || c.Estimate.Value <= c.Limit) }

// Exactly returns an estimate with no spread.
func Exactly(v float64) *Estimate { return &Estimate{v, v, v} }

// Summarize returns the median and quartiles of samples, or nil if there are none.
func Summarize(samples []float64) *Estimate {
	if len(samples) == 0 {
		return nil
	}
	sorted := slices.Sorted(slices.Values(samples))
	quantile := func(q float64) float64 {
		whole, fraction := math.Modf(q * float64(len(sorted)-1))
		i := int(whole)
		return sorted[i] + fraction*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
	}
	return &Estimate{quantile(0.5), quantile(0.25), quantile(0.75)}
}

// Ratio divides the median of ours by the median of theirs. Its spread is the quartiles of the ratios within each round.
func Ratio(ours, theirs []float64) *Estimate {
	var rounds []float64
	for i := range min(len(ours), len(theirs)) {
		rounds = append(rounds, ours[i]/theirs[i])
	}
	if len(rounds) == 0 {
		return nil
	}
	return Summarize(rounds).About(Summarize(ours).Value / Summarize(theirs).Value)
}

// About returns v with the spread of e, widened if need be to include v. It is nil if e is.
func (e *Estimate) About(v float64) *Estimate {
	if e == nil {
		return nil
	}
	return &Estimate{v, min(e.Low, v), max(e.High, v)}
}

// Ratio returns the first column's time in a row over the fastest rival's.
func (t Table) Ratio(r Row) *Estimate {
	var highest *Estimate
	for _, rival := range t.Rivals {
		if e := Ratio(r.Samples[t.Columns[0]], r.Samples[rival]); e != nil && (highest == nil || e.Value > highest.Value) {
			highest = e
		}
	}
	return highest
}

// Overall returns the geometric mean of the rows' ratios and the highest of them. Both are nil if any row lacks a
// ratio, so that a failure cannot improve the score.
func Overall(tables ...Table) (mean, worst *Estimate) {
	var logs Estimate
	rows := 0.0
	for _, t := range tables {
		for _, r := range t.Rows {
			e := t.Ratio(r)
			if e == nil {
				return nil, nil
			}
			logs = Estimate{logs.Value + math.Log(e.Value), logs.Low + math.Log(e.Low), logs.High + math.Log(e.High)}
			rows++
			if worst == nil || e.Value > worst.Value {
				worst = e
			}
		}
	}
	if rows == 0 {
		return nil, nil
	}
	return &Estimate{math.Exp(logs.Value / rows), math.Exp(logs.Low / rows), math.Exp(logs.High / rows)}, worst
}

// Save writes the run as JSON.
func (r Run) Save(path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

// Load reads saved runs as one. A section in a later file replaces the one of the same name.
func Load(paths ...string) (Run, error) {
	merged := Run{Format: Format}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return Run{}, err
		}
		var r Run
		if err := json.Unmarshal(text, &r); err != nil {
			return Run{}, fmt.Errorf("%s: %w", path, err)
		}
		if r.Format != Format {
			return Run{}, fmt.Errorf("%s has format %d, and this benchmark reads format %d", path, r.Format, Format)
		}
		merged.Setup = r.Setup
		for _, s := range r.Sections {
			if i := slices.IndexFunc(merged.Sections, func(old Section) bool { return old.Name == s.Name }); i >= 0 {
				merged.Sections[i] = s
			} else {
				merged.Sections = append(merged.Sections, s)
			}
		}
	}
	return merged, nil
}
