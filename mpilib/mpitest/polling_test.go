package mpitest_test

import (
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

const (
	loopVariable = "MPITEST_LOOP"
	pollingLimit = 300 * time.Millisecond
)

var runners = map[string]func(*testing.T, int, func(*testing.T, *mpi.Comm), ...mpitest.Option){
	"Run": mpitest.Run, "RunProcesses": mpitest.RunProcesses,
}

func spin()  {}
func sleep() { time.Sleep(time.Millisecond) }

func computeFor(d time.Duration) {
	for began := time.Now(); time.Since(began) < d; {
		continue
	}
}

// idleLoops has what each of two ranks does between polls.
var idleLoops = map[string][2]func(){
	"spin": {spin, spin}, "yield": {runtime.Gosched, runtime.Gosched}, "sleep": {sleep, sleep}, "mixed": {spin, sleep},
}

// TestADeadlockSpentPollingFailsTheTest runs itself, since the inner test has to fail.
func TestADeadlockSpentPollingFailsTheTest(t *testing.T) {
	if runner, loop, inner := strings.Cut(os.Getenv(loopVariable), " "); inner {
		runners[runner](t, 2, func(t *testing.T, c *mpi.Comm) {
			between := idleLoops[loop][c.Rank()]
			for r := mpi.Irecv(c, []int{0}, 1-c.Rank(), 7); !r.Ready(); {
				between()
			}
		}, mpitest.StallAfter(pollingLimit))
		return
	}
	if testing.Short() {
		t.Skip("an emulator makes even an empty loop slow enough to pass for work")
	}
	for runner := range runners {
		for loop := range idleLoops {
			t.Run(runner+"/"+loop, func(t *testing.T) {
				inner := exec.Command(os.Args[0], "-test.timeout=1m", "-test.run=^TestADeadlockSpentPollingFailsTheTest$")
				inner.Env = append(os.Environ(), loopVariable+"="+runner+" "+loop)
				output, err := inner.CombinedOutput()
				for _, part := range []string{"polling in Ready on world from ranks 0-1, tag 7, at polling_test.go:", "wait cycle"} {
					if err == nil || !strings.Contains(string(output), part) {
						t.Fatalf("want a failure with %q, got %v:\n%.2000s", part, err, output)
					}
				}
			})
		}
	}
}

// Rank 0 spins until rank 1, which looks for a message between steps of its work, is done.
func TestARankThatWorksBetweenPollsIsNotStalled(t *testing.T) {
	for name, step := range map[string]func(){
		"short": func() { computeFor(10 * time.Microsecond) },
		"long":  func() { computeFor(50 * time.Millisecond) },
	} {
		rank := func(t *testing.T, c *mpi.Comm) {
			received := mpi.Irecv(c, []int{0}, 1-c.Rank(), 0)
			for began := time.Now(); !received.Ready(); {
				if c.Rank() == 0 {
					continue
				}
				if time.Since(began) > 3*pollingLimit {
					break
				}
				step()
			}
			if err := mpi.WaitAll(t.Context(), received, mpi.Isend(c, []int{0}, 1-c.Rank(), 0)); err != nil {
				t.Error(err)
			}
		}
		for runner, run := range runners {
			t.Run(runner+"/"+name, func(t *testing.T) { run(t, 2, rank, mpitest.StallAfter(pollingLimit)) })
		}
	}
}

func TestPollingAllocatesNothing(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		r := mpi.Irecv(c, []int{0}, 0, 0)
		poll := func() {
			if _, found, err := c.Iprobe(0, 1); found || err != nil || r.Ready() {
				t.Error("a message came from nowhere:", err)
			}
		}
		if n := testing.AllocsPerRun(1000, poll); n > 0 {
			t.Errorf("%v allocations", n)
		}
		if err := mpi.WaitAll(t.Context(), r, mpi.Isend(c, []int{0}, 0, 0)); err != nil {
			t.Error(err)
		}
	})
}
