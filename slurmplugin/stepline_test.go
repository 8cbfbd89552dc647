package slurmplugin

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv"
)

func TestTheManualsStepLinesAreWhatIsWritten(t *testing.T) {
	manual, err := os.ReadFile("../docs/admin/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		stepLine("41.0", 64, &pmixsrv.Summary{Library: "Open MPI", Release: "4.1", Startup: 312440 * time.Microsecond, Outcome: "ok"}),
		stepLine("42.0", 2, &pmixsrv.Summary{Outcome: "failed", Cause: "rank 1 on n2 exited with status 3"}),
	} {
		if !strings.Contains(string(manual), "gompi-step: "+line+"\n") {
			t.Errorf("the manual lacks %s", line)
		}
	}
}

func FuzzAnyTextStaysTextInAStepLine(f *testing.F) {
	for _, text := range []string{"", `","outcome":"ok`, "a\nb\r\x1b[2J\x00\x7f\\", "é😀\xff", "%s%n", strings.Repeat("😀", 999), strings.Repeat("x", 999)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		line := stepLine(text, math.MaxInt32, &pmixsrv.Summary{Library: text, Release: text, Startup: math.MaxInt64, Outcome: "unknown", Cause: text})
		if len(line) > 1024 || strings.ContainsFunc(line, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("slurmstepd would change %q", line)
		}
		var got struct{ Outcome, Cause string }
		if err := json.Unmarshal([]byte(line), &got); err != nil || got.Outcome != "unknown" {
			t.Fatalf("%v: %s", err, line)
		}
		want := string([]rune(text))
		start, cut := strings.CutSuffix(got.Cause, "...")
		if got.Cause != want && (!cut || !strings.HasPrefix(want, start) || len(line) < maxCause) {
			t.Errorf("%q became %q", text, got.Cause)
		}
	})
}
