//go:build linux && !gompi_portable

package mpi_test

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// mappedBoards returns the inodes of the boards of that many ranks that this process maps.
func mappedBoards(t *testing.T, ranks int) map[uint64]bool {
	t.Helper()
	text, err := os.ReadFile("/proc/self/maps")
	mustWork(t, err)
	inodes := map[uint64]bool{}
	for line := range strings.Lines(string(text)) {
		if !strings.Contains(line, "memfd:gompi") {
			continue
		}
		var start, end, inode uint64
		var unused string
		_, err := fmt.Sscanf(line, "%x-%x %s %s %s %d", &start, &end, &unused, &unused, &unused, &inode)
		mustWork(t, err)
		if spare := int(end-start) - board.Size(ranks); spare >= 0 && spare < os.Getpagesize() {
			inodes[inode] = true
		}
	}
	return inodes
}

func TestBoardsArePooledAndCapped(t *testing.T) {
	const ranks, mostBoards, mostIdle = 3, 64, 4
	mpitest.RunProcesses(t, ranks, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		expect := func(when string, want int) {
			got := len(mappedBoards(t, ranks))
			if got > want+mostIdle {
				t.Fatalf("%s, %d boards are mapped, want %d and a few idle ones", when, got, want)
			}
			for deadline := time.Now().Add(time.Minute); got > want && time.Now().Before(deadline); {
				time.Sleep(20 * time.Millisecond) // for the idle ones to go
				got = len(mappedBoards(t, ranks))
			}
			if got != want {
				t.Fatalf("%s, %d boards are mapped, want %d", when, got, want)
			}
		}
		sums := func(d *mpi.Comm, calls int) {
			for i := range calls {
				valueIs(t, d, i+d.Rank(), mpi.Sum, 3*i+3)
			}
		}
		open := func() *mpi.Comm {
			d, err := c.Dup(ctx)
			mustWork(t, err)
			sums(d, 6)
			return d
		}
		mustWork(t, firstCalls["on a board"](ctx, c))

		// Only a long pause between two communicators keeps the second from having the first's board.
		var last map[uint64]bool
		for tries, reused := 0, 0; reused < 5; tries++ {
			if tries == 1000 {
				t.Fatal("boards are not used again")
			}
			d := open()
			mapped := mappedBoards(t, ranks)
			if must(mpi.AllreduceValue(ctx, c, maps.Equal(mapped, last), mpi.All)) {
				reused++
			}
			last = mapped
			mustWork(t, d.Close(ctx))
		}

		var all []*mpi.Comm
		for range 100 {
			all = append(all, open())
		}
		expect("with 100 communicators", boardsAtFirst)
		for _, d := range all[80:] {
			sums(d, 64)
		}
		expect("once 20 of those without have been busy", mostBoards)
		for _, d := range all[:99] {
			mustWork(t, d.Close(ctx))
		}
		expect("with all but one closed", 1)
		sums(all[99], 64)
		expect("once that one has asked again", 2)
		valueIs(t, c, 1, mpi.Sum, ranks)
	})
}
