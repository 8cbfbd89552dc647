package mpitest

import (
	"context"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// RunBenchmark is [Run] for a benchmark. Every rank uses loop as a benchmark of one
// goroutine uses [testing.B.Loop], which the ranks must not call:
//
//	mpitest.RunBenchmark(b, 4, func(c *mpi.Comm, loop func() bool) {
//		// set up
//		for loop() {
//			// one operation
//		}
//	})
//
// The timer runs from when every rank has reached its loop until every rank has left it.
// Allocations are those of all ranks together. A rank reports a failure through b.
// The ranks share b, so call methods such as SetBytes and ReportAllocs before RunBenchmark.
func RunBenchmark(b *testing.B, n int, f func(c *mpi.Comm, loop func() bool), opts ...Option) {
	b.Helper()
	runJob(b, n, opts, func(ctx context.Context, r *rank) {
		r.run(ctx, b, func(c *mpi.Comm) {
			l := benchmarkLoop{b: b, c: c}
			f(c, l.next)
			if l.calls <= b.N && !b.Failed() {
				b.Fatalf("mpitest: rank %d returned before loop had returned false", c.Rank())
			}
		})
	})
}

// benchmarkLoop is one rank's count of iterations. Rank 0 works the timer.
type benchmarkLoop struct {
	b     *testing.B
	c     *mpi.Comm
	calls int
}

func (l *benchmarkLoop) next() bool {
	switch l.calls {
	case 0:
		l.whileAllWait(l.startTimer)
	case l.b.N:
		l.whileAllWait(l.b.StopTimer)
	}
	l.calls++
	return l.calls <= l.b.N
}

func (l *benchmarkLoop) startTimer() {
	l.b.ResetTimer()
	l.b.StartTimer() // a reset leaves a stopped timer stopped
}

func (l *benchmarkLoop) whileAllWait(setTimer func()) {
	l.barrier()
	if l.c.Rank() == 0 {
		setTimer()
	}
	l.barrier()
}

func (l *benchmarkLoop) barrier() {
	if err := l.c.Barrier(l.b.Context()); err != nil {
		l.b.Fatal(err)
	}
}
