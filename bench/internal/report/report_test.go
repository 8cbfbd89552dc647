package report

import (
	"encoding/xml"
	"math"
	"path/filepath"
	"strings"
	"testing"
)

func table(rows ...Row) Table {
	return Table{Caption: "Time", Unit: Seconds, Columns: []string{"us", "a", "b", "floor"}, Rivals: []string{"a", "b"}, Rows: rows}
}

func row(name string, bytes int, samples map[string][]float64) Row {
	return Row{Name: name, Bytes: bytes, Samples: samples}
}

var (
	halfTime   = row("small", 8, map[string][]float64{"us": {1, 2, 9}, "a": {8, 8, 8}, "b": {4, 4, 4}, "floor": {0.1}})
	eightTimes = row("large", 4096, map[string][]float64{"us": {8}, "a": {1}})
)

func TestRatioIsAgainstTheFastestRival(t *testing.T) {
	if got, want := *table().Ratio(halfTime), (Estimate{0.5, 0.375, 1.375}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOverall(t *testing.T) {
	mean, worst := Overall(table(halfTime), table(eightTimes))
	if math.Abs(mean.Value-2) > 1e-12 || worst.Value != 8 {
		t.Errorf("got mean %v and worst %v, want 2 and 8", mean, worst)
	}
	failed := row("failed", 8, map[string][]float64{"a": {1}})
	if mean, worst := Overall(table(halfTime, failed)); mean != nil || worst != nil {
		t.Errorf("a row that was not measured gave %v and %v", mean, worst)
	}
}

func TestUnits(t *testing.T) {
	for got, want := range map[string]string{
		Seconds.format(2.346e-7): "235 ns", Seconds.format(999.6e-6): "1 ms", Seconds.format(1234): "1234 s",
		Bytes.format(15e6): "15 MB", Share.format(0.01): "1.00%", Count.format(0): "0", Count.format(10000): "10000",
		Size(0): "0 B", Size(1280): "1280 B", Size(3 << 19): "1536 KiB", Size(64 << 20): "64 MiB",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTargetsShowEveryVerdict(t *testing.T) {
	got := Run{Sections: []Section{{Checks: []Check{
		{"at the limit", Times, Exactly(0.7), 0.7, false},
		{"over", Times, &Estimate{0.71, 0.6, 0.8}, 0.7, true},
		{"failed", Times, nil, 0.7, false},
		{"free", Bytes, Exactly(1500), 0, false},
	}}}}.Targets()
	const want = `| Figure       | Measured            | At most | Target           |
|--------------|---------------------|---------|------------------|
| at the limit | 0.70                | 0.70    | met              |
| over         | 0.71 (0.60 to 0.80) | 0.70    | **missed**       |
| failed       | -                   | 0.70    | **not measured** |
| free         | 1.5 kB              |         | none             |
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestRewrite(t *testing.T) {
	r := Run{Sections: []Section{{Name: "shm", Tables: []Table{table(eightTimes)}, Problems: []string{"b: hung"}}}}
	got, err := r.Rewrite("before\n<!-- bench shm -->\nstale\n<!-- end -->\nafter\n")
	const want = `before
<!-- bench shm -->

| Time  | us  | a   | b | floor | ratio |
|-------|-----|-----|---|-------|-------|
| large | 8 s | 1 s | - | -     | 8.00  |

Problem: b: hung

<!-- end -->
after
`
	if err != nil || got != want {
		t.Errorf("got %v and\n%swant\n%s", err, got, want)
	}
	for _, page := range []string{"<!-- bench tcp -->\n<!-- end -->", "<!-- bench shm -->\nnever closed"} {
		if _, err := r.Rewrite(page); err == nil {
			t.Errorf("accepted %q", page)
		}
	}
}

func TestLoadLetsLaterSectionsWin(t *testing.T) {
	first, second := filepath.Join(t.TempDir(), "1"), filepath.Join(t.TempDir(), "2")
	save := func(path string, r Run) {
		if err := r.Save(path); err != nil {
			t.Fatal(err)
		}
	}
	save(first, Run{Format: Format, Sections: []Section{{Name: "a", Title: "old"}, {Name: "b", Title: "kept"}}})
	save(second, Run{Format: Format, Sections: []Section{{Name: "a", Title: "new"}}})
	if r, err := Load(first, second); err != nil || len(r.Sections) != 2 || r.Sections[0].Title != "new" || r.Sections[1].Title != "kept" {
		t.Errorf("got %+v, %v", r, err)
	}
	save(second, Run{Format: Format + 1})
	if _, err := Load(second); err == nil {
		t.Error("accepted another format")
	}
}

func TestPlotIsWellFormedEvenWithNothingToDraw(t *testing.T) {
	for _, sweep := range []Table{table(halfTime, eightTimes), table()} {
		sweep.Caption, sweep.Plot = "a < b", &Plot{Bandwidth: true}
		svg := sweep.svg()
		if err := xml.Unmarshal([]byte(svg), new(struct{})); err != nil || strings.Contains(svg, "NaN") || strings.Contains(svg, "Inf") {
			t.Errorf("%v in\n%s", err, svg)
		}
	}
}
