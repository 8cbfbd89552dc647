//go:build linux && !gompi_portable

package core

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/reduce"
)

const (
	fewNodes  = 1 << 10 / simulatedPerNode
	manyNodes = 1 << 20 / simulatedPerNode
)

// heapUse is in bytes, for all real ranks together.
type heapUse struct{ allocated, kept int64 }

func readHeap() heapUse {
	runtime.GC()
	runtime.GC() // which empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return heapUse{int64(m.TotalAlloc), int64(m.HeapAlloc)}
}

// startSimulated opens a simulated job, runs what programs do first, and returns what that has cost.
// It must stay open while others are measured, or the collection of its memory would count for them.
func startSimulated(tb testing.TB, layout rankset.Block) (worlds []*Comm, cost heapUse) {
	tb.Helper()
	before := readHeap()
	worlds = openSimulated(tb, layout)
	var ranks sync.WaitGroup
	for _, world := range worlds {
		ranks.Go(func() {
			if err := firstCalls(tb, world); err != nil {
				tb.Errorf("rank %d: %v", world.Rank(), err)
			}
		})
	}
	ranks.Wait()
	after := readHeap()
	return worlds, heapUse{after.allocated - before.allocated, after.kept - before.kept}
}

func stopSimulated(tb testing.TB, worlds []*Comm) {
	tb.Helper()
	for _, world := range worlds {
		if err := world.session.Stop(); err != nil {
			tb.Error(err)
		}
	}
}

func firstCalls(tb testing.TB, world *Comm) error {
	tb.Helper()
	ctx, last := tb.Context(), world.Size()-1
	if _, err := world.Create(ctx, world.Group().Include([]int{world.Rank()}), 0, "self"); err != nil { // as MPI_Init does
		return err
	}
	dup, err := world.Dup(ctx, "")
	if err != nil {
		return err
	}
	own, _ := dup.Groups()
	if !own.Equal(world.Group()) || own.Rank() != world.Rank() || dup.p2p.RankOf(last) != last {
		tb.Errorf("rank %d: a duplicate has other ranks than the world", world.Rank())
	}
	node, err := world.SplitNode(ctx, "")
	if err != nil {
		return err
	}
	if node.Size() != simulatedPerNode || node.Group().RanksIn(own)[node.Rank()] != world.Rank() {
		tb.Errorf("rank %d is rank %d of %d on its node", world.Rank(), node.Rank(), node.Size())
	}
	sum := []int64{1}
	// Both ends receive, so that neither gets its input buffer whenever the audit happens to report.
	switch world.Rank() {
	case last:
		if _, err := dup.Recv(ctx, "Recv", bufferOf(sum), 0, 0); err != nil {
			return err
		}
		return dup.Send(ctx, "Send", bufferOf(sum), 0, 0, Standard)
	case 0:
		_, err = dup.SendRecv(ctx, "SendRecv", bufferOf([]int64{1}), last, 0, bufferOf(sum), last, 0)
	}
	if err != nil {
		return err
	}
	if err := world.Collective(ctx, callOf[byte](signature.Barrier, nil, nil, 0)); err != nil {
		return err
	}
	err = allreduce(ctx, dup, sum, reduce.Sum)
	if err == nil && sum[0] != int64(world.Size()) {
		tb.Errorf("rank %d counts %d ranks of %d", world.Rank(), sum[0], world.Size())
	}
	return err
}

// ranAlone runs the test again in a process whose heap no other test has used, unless this is that process.
func ranAlone(t *testing.T) bool {
	t.Helper()
	const alone = "SCALE_TEST_ALONE"
	if os.Getenv(alone) != "" {
		return false
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), alone+"=1")
	output, err := child.CombinedOutput()
	t.Logf("%s", output)
	check(t, err)
	return true
}

// The mirror cannot make up other ranks' colors, so this starts from what a Split has gathered.
func TestRegularSplitsOfAMillionRanksKeepConstantRoom(t *testing.T) {
	if ranAlone(t) {
		return
	}
	const most = 16 << 10 // less than a list of the shortest
	worlds := openSimulated(t, blockLayout(manyNodes))
	defer stopSimulated(t, worlds)
	world := worlds[0]
	for i, part := range []struct {
		name         string
		size, stride int
	}{{"all", world.Size(), 1}, {"a row", world.Size() / 128, 1}, {"a column", world.Size() / 128, 128}} {
		before := readHeap()
		members := make([]choice, part.size)
		for rank := range members {
			members[rank].rank = int64(rank * part.stride)
		}
		c := world.commOf(uint64(100+i), members, "")
		kept := readHeap().kept - before.kept
		t.Logf("%s: %d bytes for %d ranks", part.name, kept, part.size)
		if kept > most {
			t.Errorf("%s keeps over %d bytes", part.name, most)
		}
		if last := part.size - 1; c.Size() != part.size || c.p2p.Peer(last) != last*part.stride {
			t.Errorf("%s has other ranks than were chosen", part.name)
		}
	}
}

func TestASplitIsPlacedOnceForItselfAndItsDuplicates(t *testing.T) {
	if ranAlone(t) {
		return
	}
	const size = manyNodes * simulatedPerNode / 2 // the job's first half, since the mirror answers with ranks of the job
	const most = simulatedPerNode * size          // a byte for each, on each real member
	const untilABoard = 5
	worlds := openSimulated(t, blockLayout(manyNodes))
	defer stopSimulated(t, worlds)
	members := make([]choice, size)
	for rank := range members {
		members[rank].rank = int64(rank)
	}
	dupsOf := func(comms []*Comm) (dups []*Comm) {
		for _, c := range comms {
			dup, err := c.Dup(t.Context(), "")
			check(t, err)
			dups = append(dups, dup)
		}
		return dups
	}
	allocatedBy := func(comms []*Comm, barriers int) int64 {
		before := readHeap()
		var ranks sync.WaitGroup
		for _, c := range comms {
			ranks.Go(func() {
				for range barriers {
					check(t, c.Collective(t.Context(), callOf[byte](signature.Barrier, nil, nil, 0)))
				}
			})
		}
		ranks.Wait()
		return readHeap().allocated - before.allocated
	}
	var split []*Comm
	for _, world := range worlds[:simulatedPerNode] {
		split = append(split, world.commOf(100, members, ""))
	}
	early := dupsOf(split)
	allocatedBy(split, 1) // which places the ranks
	for name, comms := range map[string][]*Comm{"the result": split, "an earlier duplicate": early, "a duplicate of that": dupsOf(early)} {
		allocated := allocatedBy(comms, untilABoard)
		t.Logf("%s: %d bytes", name, allocated)
		if allocated > most {
			t.Errorf("%s allocates over %d bytes", name, most)
		}
	}
}

func TestARanksMemoryDoesNotFollowTheJobsSize(t *testing.T) {
	if ranAlone(t) {
		return
	}
	// A leader's partners grow with the logarithm of the nodes. One byte a node, on one rank, would exceed this.
	const slack = manyNodes / 2
	for name, layout := range map[string]func(int) rankset.Block{"block": blockLayout, "cyclic": cyclicLayout} {
		costOf := func(nodes int) heapUse {
			worlds, cost := startSimulated(t, layout(nodes))
			t.Cleanup(func() { stopSimulated(t, worlds) })
			return cost
		}
		costOf(fewNodes) // pays what a process pays once
		few, many := costOf(fewNodes), costOf(manyNodes)
		t.Logf("%s: %+v with a thousand ranks, %+v with a million", name, few, many)
		if many.allocated > few.allocated+slack || many.kept > few.kept+slack {
			t.Errorf("%s: a million ranks cost over %d bytes more than a thousand", name, slack)
		}
	}
}

func BenchmarkBlockLayout(b *testing.B)  { benchmarkLayout(b, blockLayout) }
func BenchmarkCyclicLayout(b *testing.B) { benchmarkLayout(b, cyclicLayout) }

func benchmarkLayout(b *testing.B, layout func(nodes int) rankset.Block) {
	b.Helper()
	const dups = 1000
	worlds, _ := startSimulated(b, layout(fewNodes)) // pays what a process pays once
	defer func() { stopSimulated(b, worlds) }()
	for _, nodes := range []int{fewNodes, 32 * fewNodes, manyNodes} {
		b.Run(fmt.Sprint("ranks=", nodes*simulatedPerNode), func(b *testing.B) {
			for b.Loop() {
				job, cost := startSimulated(b, layout(nodes))
				worlds = append(worlds, job...)
				start := time.Now()
				for range dups {
					if _, err := job[0].Dup(b.Context(), ""); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(time.Since(start).Nanoseconds()/dups), "ns/Dup")
				b.ReportMetric(float64(cost.allocated/realRanks), "allocated-bytes/rank")
				b.ReportMetric(float64(cost.kept/realRanks), "heap-bytes/rank")
			}
		})
	}
}
