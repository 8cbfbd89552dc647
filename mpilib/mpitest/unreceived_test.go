package mpitest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// sendInVain has rank 0 send the last rank a message as its last act.
func sendInVain(t *testing.T, c *mpi.Comm) {
	if c.Rank() == 0 {
		check(t, mpi.Send(t.Context(), c, []int32{1, 2, 3}, c.Size()-1, 7))
	}
}

func sendTwiceToAClosedComm(t *testing.T, c *mpi.Comm) {
	dup, err := c.Dup(t.Context())
	check(t, err)
	sendInVain(t, dup)
	if c.Rank() == 1 {
		_, err = dup.Probe(t.Context(), 0, 7)
		check(t, err)
		check(t, dup.Close(t.Context()))
	}
	check(t, c.Barrier(t.Context()))
	sendInVain(t, dup)
}

// The test runs itself, since the inner tests have to fail.
func TestUnreceivedMessagesFailTheTest(t *testing.T) {
	t.Parallel()
	const message = " of 12 bytes from rank 0, tag 7, on "
	cases := map[string]struct {
		run  func(*testing.T)
		want string
	}{
		"self":      {func(t *testing.T) { mpitest.Run(t, 1, sendInVain) }, "rank 0 on n0 never received a message" + message + "world"},
		"node":      {func(t *testing.T) { mpitest.Run(t, 3, sendInVain) }, "rank 2 on n0 never received a message" + message + "world"},
		"nodes":     {func(t *testing.T) { mpitest.Run(t, 4, sendInVain, mpitest.Nodes(2)) }, "rank 3 on n1 never received a message"},
		"processes": {func(t *testing.T) { mpitest.RunProcesses(t, 2, sendInVain, mpitest.Nodes(2)) }, "rank 1 on n1 never received a message"},
		"closed": {func(t *testing.T) { mpitest.Run(t, 2, sendTwiceToAClosedComm, mpitest.Nodes(2)) },
			"rank 1 on n1 never received 2 messages, such as one" + message + "a communicator that it has closed"},
	}
	if runners["RunProcesses"] == nil {
		delete(cases, "processes")
	}
	if os.Getenv(faultVariable) != "" {
		for name, c := range cases {
			t.Run(name, c.run)
		}
		return
	}
	inner := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	inner.Env = append(os.Environ(), faultVariable+"=unreceived")
	output, _ := inner.CombinedOutput() // which says what has failed
	for name, c := range cases {
		if !strings.Contains(string(output), "--- FAIL: "+t.Name()+"/"+name+" ") || !strings.Contains(string(output), c.want) {
			t.Errorf("want %s to fail with %q, got:\n%s", name, c.want, output)
		}
	}
}

func TestUnreceivedMessagesThatAreExcused(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, sendInVain, mpitest.AllowUnreceived())
	for name, excuse := range map[string]func(*testing.T, *mpi.Comm){
		"revoked": func(_ *testing.T, c *mpi.Comm) { c.Revoke() },
		"killed":  func(t *testing.T, _ *mpi.Comm) { mpitest.Kill(t) },
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
				sendInVain(t, c)
				if c.Rank() == 0 {
					excuse(t, c)
				}
			})
		})
	}
}
