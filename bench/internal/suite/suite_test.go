package suite

import (
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/bench/internal/report"
)

// script is a one-task program that says ready as told, then answers each command with the given shell code.
func script(name, ready, answer string) command {
	return command{name: name, args: []string{"sh", "-c", "echo a warning; echo ready 1 " + ready + "; while read op bytes n; do " + answer + "; done"}}
}

func TestBadProgramsAreReportedAndTheRestMeasured(t *testing.T) {
	defer func(usual time.Duration) { hangLimit = usual }(hangLimit)
	hangLimit = 3 * time.Second
	s := &session{progress: io.Discard}
	var rows []report.Row
	s.withJobs(layout{1, 1}, []command{
		script("good", "1 1", `echo done ${n}e-3 0 0`),
		script("wrong", "1 1", `echo done 1 1 0`),
		script("hangs", "1 1", `:`),
		script("crashes", "1 1", `exit 3`),
		script("misplaced", "2 1", `:`),
		{name: "absent", args: []string{"/nonexistent"}},
	}, func(jobs []*job) {
		rows = s.interleave("test", jobs, trials([]string{"latency"}, 8), pace{3, 100 * time.Millisecond})
	})

	good := rows[0].Samples["good"]
	if len(rows[0].Samples) != 1 || len(good) != 3 || math.Abs(good[0]-0.5e-3) > 1e-12 {
		t.Errorf("got samples %v, want three of 0.0005 from one program", rows[0].Samples)
	}
	slices.Sort(s.Problems)
	want := []string{"no such file", "ended early", "no answer in 3s", "sees 2 ranks", "wrong result"}
	if !slices.EqualFunc(s.Problems, want, strings.Contains) {
		t.Errorf("got problems %q, want %q", s.Problems, want)
	}
}

func TestAWrongRingLosesAllItsSamples(t *testing.T) {
	s := &session{progress: io.Discard}
	echo := func(name, text string) command { return command{name: name, args: []string{"echo", text}} }
	got := s.timeRings(layout{4, 1}, []command{echo("right", "4 ranks, sum 6"), echo("alone", "1 ranks, sum 0")}, 2)
	if len(got) != 1 || len(got["right"]) != 2 || len(s.Problems) != 1 {
		t.Errorf("got %v with problems %q", got, s.Problems)
	}
}

func TestSteepestFindsCliffsInBothDirections(t *testing.T) {
	sizes := sweepSizes()
	if sizes[0] != 1 || sizes[len(sizes)-1] != 64*mib {
		t.Fatalf("the sweep is %v", sizes)
	}
	var rows []report.Row
	for _, size := range sizes {
		seconds := 1e-7 + float64(size)*1e-10
		if size > 8*kib {
			seconds *= 4
		}
		if size > mib {
			seconds /= 3
		}
		rows = append(rows, report.Row{Bytes: size, Samples: map[string][]float64{Ours: {seconds}}})
	}
	found := steepest(rows, 3)
	for i, want := range []int{8 * kib, mib} {
		if at := found[i]; rows[at].Bytes != want || step(rows[at], rows[at+1]).Value <= cliffLimit {
			t.Errorf("cliff %d is after %d bytes, want %d", i, rows[at].Bytes, want)
		}
	}
	if smooth := step(rows[found[2]], rows[found[2]+1]); smooth.Value != 1 {
		t.Errorf("a smooth stretch has a step of %v", smooth)
	}
}

func TestCalibrateIsNotFooledByACostPaidOncePerRun(t *testing.T) {
	const target = 0.015
	for _, c := range []struct {
		once, each  float64
		least, most int
	}{{0, 1e-7, 149000, 150000}, {0, 1, 1, 1}, {0, 0.01, 1, 1}, {0.008, 1e-4, 128, 512}} {
		n, err := calibrate(func(n int) (float64, error) { return c.once + c.each*float64(n), nil }, target)
		if err != nil || n < c.least || n > c.most {
			t.Errorf("%+v: got %d, %v", c, n, err)
		}
	}
}

func TestAMissingLAMMPSIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	s := &session{Options: Options{Peers: []string{"openmpi4"}}, progress: io.Discard}
	s.lammps()
	if len(s.Problems) != 1 || !strings.Contains(s.Problems[0], "lmp is not installed") || len(s.Checks)+len(s.Tables) > 0 {
		t.Errorf("got %+v, want only a problem that names lmp", s.Section)
	}
}
