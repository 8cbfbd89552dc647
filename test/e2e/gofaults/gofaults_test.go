//go:build e2e

// Package gofaults checks that a Go program's mistakes end its job with one message that names the cause.
package gofaults

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

const (
	truncated = `rank 3 on n2: (read the header: )?Recv \(peer 0, tag 7\): message truncated: rank 0 sent \d+ elements with tag 7, but the buffer holds \d+`
	finished  = `rank 0 on n1: (Recv|Send) \(peer 3, tag 7\): rank 3 on n2 has already finished`
	ignored   = `.*\(the program went on after this error\)`

	anyFailure = -1
)

var messages = regexp.MustCompile(`(?m)^.*gompi: .*$`)

func TestEachFaultEndsTheJobWithOneMessage(t *testing.T) {
	program := testcluster.GoProgram(t, "./testdata/faulty")
	for _, fault := range []struct {
		args    string
		code    int
		message string
	}{
		{"truncate", 1, truncated},
		{"truncate-long", 1, truncated},
		{"type", 1, `rank 3 on n2: Recv .*rank 0 sent int64 with tag 7, but the buffer holds float64`},
		{"ignore", 1, truncated + ignored},
		{"inspect", 1, truncated + ignored},
		{"never-wait", 1, `rank 3 on n2: Irecv \(peer 0, tag 7\): message truncated` + ignored},
		{"never-wait init", 1, `rank 3 on n2: Irecv \(peer 0, tag 7\): message truncated` + ignored},
		{"ignore-and-hang init", 1, truncated + ignored},
		{"ignore-and-abort-zero", 1, truncated + ignored},
		{"nil-comm", 1, `rank 3 on n2: Barrier: the communicator is nil` + ignored},
		{"ignore init", 1, truncated + ignored},
		{"ignore-and-hang", 1, truncated + ignored},
		{"finished", 1, finished},
		{"finished-send", 1, finished},
		{"finished-ignored", 1, finished + ignored},
		{"finished-any", 1, `rank 0 on n1: Recv \(any source, tag 7\): every other rank has already finished`},
		{"finished-waitany", 1, `rank 0 on n1: .*every other rank has already finished`},
		{"finished-plan", 1, `rank 0 on n1: .*every other rank has already finished`},
		{"error", 1, `rank 3 on n2: no input file; second line`},
		{"panic", 2, `rank 3 on n2: panic at \S*faulty/main.go:\d+: runtime error: index out of range`},
		{"panic-elsewhere", anyFailure, `rank 3 on n2 `},
		{"goexit", 1, `rank 3 on n2: .*Goexit`},
		{"abort", 42, `rank 3 on n2 called Abort with code 42: diverged`},
		{"abort-zero", 0, `rank 3 on n2 called Abort with code 0`},
		{"exit", anyFailure, `rank 3 on n2 `},
		{"kill", anyFailure, `rank 3 on n2 `},
	} {
		t.Run(fault.args, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			r := c.Srun(t, append([]string{"-N2", "-n4", program}, strings.Fields(fault.args)...)...)
			if r.Code != fault.code && (fault.code != anyFailure || r.Code == 0) {
				t.Errorf("want exit code %d, got %v", fault.code, r)
			}
			want := regexp.MustCompile("gompi: " + fault.message)
			if lines := messages.FindAllString(r.Stderr, -1); len(lines) != 1 || !want.MatchString(lines[0]) {
				t.Fatalf("want one message like %q, got %v", want, r)
			}
			logged := regexp.MustCompile(fault.message)
			testcluster.Eventually(t, "the message in slurmd.log", func() bool { return logged.MatchString(c.Log(t)) })
		})
	}
}

func TestAnErrorThatTheProgramExpectsIsNoFault(t *testing.T) {
	t.Parallel()
	program := testcluster.GoProgram(t, "./testdata/faulty")
	if r := testcluster.Borrow(t).Srun(t, "-N2", "-n4", program, "expect"); r.OK(t) != "handled\n" || r.Stderr != "" {
		t.Error(r)
	}
}

// Slurm's PMI-2 server tells nobody that a rank has died, so the links have to.
func TestADeathIsNoticedUnderAnotherProcessManager(t *testing.T) {
	program := testcluster.GoProgram(t, "./testdata/faulty")
	for _, nodes := range []string{"-N1", "-N4"} {
		t.Run(nodes, func(t *testing.T) {
			t.Parallel()
			r := testcluster.Borrow(t).Run(t, "srun", "--mpi=pmi2", nodes, "-n4", program, "exit")
			if r.Code == 0 || !regexp.MustCompile(`gompi: rank \d on n\d: .*rank 3 on n\d`).MatchString(r.Stderr) {
				t.Error(r)
			}
		})
	}
}
