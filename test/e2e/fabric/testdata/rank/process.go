package main

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// idle keeps the others waiting for rank 0. Load on the machine can only lower their share of a CPU.
func idle(c *mpi.Comm) {
	check(c.Barrier(ctx))
	before, start := cpuTime(), time.Now()
	if c.Rank() == 0 {
		time.Sleep(time.Second)
	}
	check(c.Barrier(ctx))
	if used, waited := cpuTime()-before, max(time.Since(start), time.Second); used > waited/4 {
		panic(fmt.Sprintf("an idle rank used a CPU for %v of %v", used, waited))
	}
}

func signals(c *mpi.Comm) {
	expectLoaded(c, true)
	check(syscall.Kill(os.Getpid(), syscall.SIGTERM))
	<-terminated
	defer func() { _ = recover().(runtime.Error) }()
	var nowhere *int
	fmt.Println(*nowhere)
}

func expectLoaded(c *mpi.Comm, want bool) {
	check(c.Barrier(ctx))
	if got := bytes.Contains(must(os.ReadFile("/proc/self/maps")), []byte("/libfabric.so")); got != want {
		panic(fmt.Sprintf("libfabric is loaded: %v, want %v", got, want))
	}
}

// listen needs two ranks. Rank 0 accepts any message, and rank 1 sends the only one once the file "go" exists.
func listen(c *mpi.Comm) {
	check(c.Barrier(ctx))
	fmt.Println("listening")
	if c.Rank() == 0 {
		got := make([]int64, 100)
		must(mpi.Recv(ctx, c, got, mpi.AnySource, mpi.AnyTag))
		expectSeries("the first message", got, message)
		return
	}
	for syscall.Access("go", 0) != nil {
		time.Sleep(time.Millisecond)
	}
	check(mpi.Send(ctx, c, series(message, 100), 0, 0))
}
