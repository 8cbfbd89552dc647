// Polling TEST BETWEEN GATE: once GATE exists, each of two ranks polls for a message from the other with
// TEST, and does BETWEEN between polls. If that is work, they send their messages after four seconds.
// With the TEST "stop", rank 0 blocks instead, and rank 1 checks for a message that never comes.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const tag = 7

var result float64

func compute(steps int) {
	x := result
	for range steps {
		x = x*0.999 + 1
	}
	result = x
}

// computeFor takes no longer on a crowded machine.
func computeFor(d time.Duration) {
	for began := time.Now(); time.Since(began) < d; {
		compute(100_000)
	}
}

var idling = map[string]func(){
	"nothing":    func() {},
	"yield":      runtime.Gosched,
	"sleep":      func() { time.Sleep(time.Millisecond) },
	"long-sleep": func() { time.Sleep(700 * time.Millisecond) },
	"timer":      func() { <-time.After(20 * time.Millisecond) },
}

var work = map[string]func(){
	"short-work":     func() { compute(500) }, // about a microsecond
	"long-work":      func() { computeFor(50 * time.Millisecond) },
	"work-and-yield": func() { compute(10_000); runtime.Gosched() },
	"work-and-sleep": func() { compute(2_000_000); time.Sleep(10 * time.Millisecond) },
	"command":        func() { _ = exec.Command("sleep", "0.1").Run() },
}

func main() { mpi.Main(run) }

func run(ctx context.Context, c *mpi.Comm) error {
	test, between, peer := os.Args[1], os.Args[2], 1-c.Rank()
	// To wait in MPI for a rank that is slow to start would be a stall too.
	fmt.Println("started")
	for _, err := os.Stat(os.Args[3]); err != nil; _, err = os.Stat(os.Args[3]) {
		time.Sleep(10 * time.Millisecond)
	}
	if err := c.Barrier(ctx); err != nil {
		return err
	}
	if test == "stop" && c.Rank() == 0 {
		_, err := mpi.Recv(ctx, c, []int{0}, peer, tag)
		return err
	}
	found := start(c, test, peer)
	if idle := idling[between]; idle != nil {
		for !found() {
			idle()
		}
		return nil
	}
	var over atomic.Bool
	time.AfterFunc(4*time.Second, func() { over.Store(true) })
	for step := work[between]; !over.Load() && !found(); {
		step()
	}
	if test == "stop" {
		return mpi.Send(ctx, c, []int{0}, peer, tag)
	}
	if err := mpi.Send(ctx, c, []int{0}, peer, tag); err != nil {
		return err
	}
	_, err := request.Wait(ctx)
	return err
}

var request mpi.Request

// start returns the test.
func start(c *mpi.Comm, test string, peer int) (found func() bool) {
	switch test {
	case "Ready":
		request = mpi.Irecv(c, []int{0}, peer, tag)
		return func() bool {
			return request.Ready() // line: Ready
		}
	case "Iclaim":
		return func() bool {
			_, found, err := c.Iclaim(peer, tag) // line: Iclaim
			return found || err != nil
		}
	case "Parts.Arrived":
		plan := c.NewPlan()
		parts := plan.RecvParts(mpi.Slice(make([]int, 4)), 2, peer, tag)
		request = plan.Start()
		return func() bool {
			found, err := parts.Arrived(0) // line: Parts.Arrived
			return found || err != nil
		}
	}
	return func() bool {
		_, found, err := c.Iprobe(peer, tag) // line: Iprobe
		return found || err != nil
	}
}
