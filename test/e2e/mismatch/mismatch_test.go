//go:build e2e

// Package mismatch_test checks that a job whose ranks disagree on a collective
// ends promptly, names both sides and leaves nothing behind.
package mismatch_test

import (
	"regexp"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

const (
	sum      = `called Allreduce of 4 float64 with Sum`
	allRoots = `the root of collective \d on [^:]*: rank \d on n\d called Bcast of 4 float64 with root \d, but rank \d on n\d called Bcast`
)

// sides matches a message that names rank 2's call and another rank's, in either order.
func sides(what, odd, usual string) string {
	odd, usual = `rank 2 on n\d `+odd, `rank [013] on n\d `+usual
	return what + `collective 2 on the world communicator: (` + odd + `, but ` + usual + `|` + usual + `, but ` + odd + `)`
}

func TestDisagreementEndsTheJob(t *testing.T) {
	program := testcluster.GoProgram(t, "./testdata/disagree")
	for _, test := range []struct{ mode, nodes, want string }{
		{"kind", "-N2", sides("", "called Bcast of 4 float64 with root 0", sum)},
		{"length", "-N4", sides("the length of ", "called Allreduce of 1048576 float64 with Sum", sum)},
		{"type", "-N1", sides("the element type of ", "called Allreduce of 4 int64 with Sum", sum)},
		{"operator", "-N2", sides("the operator of ", "called Allreduce of 4 float64 with Max", sum)},
		{"root", "-N4", sides("the root of ", "called Reduce .* root 1", "called Reduce .* root 0")},
		{"skip", "-N2", sides("", "called Session.Close", sum)},
		{"skip-unnoticed", "-N1", sides("", "called Session.Close", "called Bcast of 4 float64 with root 0")},
		{"ignored", "-N2", sides("the length of ", "called Allreduce of 1048576 float64 with Sum", sum)},
		{"all-roots", "-N4", allRoots},
		{"all-roots-then-compute", "-N1", allRoots},
		{"closed", "-N4", `the root of collective 1 on communicator "rows": rank \d on n\d called Bcast`},
		{"counts", "-N2", `a length: rank 2 sends 2 elements, but rank 0 expects 1 from it`},
	} {
		t.Run(test.mode, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t) // which asserts that nothing is left
			r := c.Srun(t, test.nodes, "-n4", program, test.mode)
			lines := regexp.MustCompile(`(?m)^.*gompi: .*$`).FindAllString(r.Stderr, -1)
			want := regexp.MustCompile(`gompi: ranks? \S+ on n\S+: .*ranks disagree on ` + test.want)
			if r.Code != 1 || len(lines) != 1 || !want.MatchString(lines[0]) {
				t.Fatalf("want exit code 1 and one line matching %s; got %d and\n%s", want, r.Code, r.Stderr)
			}
			testcluster.Eventually(t, "the message in slurmd.log", func() bool { return want.MatchString(c.Log(t)) })
			// The limit is far above the real time, and far below the stall report's.
			if r.Elapsed > 30*time.Second {
				t.Errorf("the job took %v to end", r.Elapsed)
			}
		})
	}
}

func TestSlowRankIsNoDisagreement(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Srun(t, "-N2", "-n4", testcluster.GoProgram(t, "./testdata/disagree"), "merely-slow")
	r.OK(t)
	if r.Stderr != "" {
		t.Errorf("the job complained:\n%s", r.Stderr)
	}
}
