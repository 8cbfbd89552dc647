package core

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/tcp"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// metered is TCP that counts the short messages of collectives as they arrive.
type metered struct {
	transport.Transport
	transport.Engine
}

var meteredMessages, meteredBytes atomic.Int64

func init() {
	transport.Register(transport.Driver{Name: "metered", Reach: transport.OwnJob, Open: openMetered})
}

func openMetered(e transport.Engine, config transport.Config) (_ transport.Transport, err error) {
	m := &metered{Engine: e}
	m.Transport, err = tcp.Driver.Open(m, config)
	return m, err
}

func (*metered) Name() string { return "metered" }

func (m *metered) Attach(_ transport.Transport, id procid.ID, install func(int)) bool {
	return m.Engine.Attach(m, id, install)
}

func (m *metered) Deliver(peer int, h *transport.Header, payload []byte) {
	if engine.Lane(h.Lane) == engine.Collective {
		meteredMessages.Add(1)
		meteredBytes.Add(int64(len(payload)))
	}
	m.Engine.Deliver(peer, h, payload)
}

// blockCall returns a call in which each rank has, or gets, n int64s.
func blockCall(c *Comm, kind signature.Kind, n, root int) *coll.Call {
	dst, src := make([]int64, n), make([]int64, n)
	switch {
	case kind == signature.Allgatherv || kind == signature.Gather && c.Rank() == root:
		dst = make([]int64, n*c.Size())
	case kind == signature.ReduceScatter || kind == signature.Scatter && c.Rank() == root:
		src = make([]int64, n*c.Size())
	case kind == signature.Alltoallv:
		dst, src = make([]int64, n*c.Size()), make([]int64, n*c.Size())
	}
	call := callOf(kind, dst, src, n)
	switch kind {
	case signature.Gather, signature.Scatter:
		call.Root = int32(root)
	case signature.Allgatherv:
		call.DstCounts = slices.Repeat([]int{n}, c.Size())
	case signature.Alltoallv:
		call.DstCounts = slices.Repeat([]int{n}, c.Size())
		call.SrcCounts = call.DstCounts
	default:
		call.Kernel, call.Op = builtinSum, builtinSum.ID()
	}
	return call
}

var (
	fourBlocks = []int{0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3}
	fourCycles = []int{0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3}
)

func TestMessagesBetweenNodesFollowTheNodesAndNotTheRanks(t *testing.T) {
	for _, test := range []struct {
		kind             signature.Kind
		nodeOf           []int
		messages, blocks int64
	}{
		// A binomial tree, in which one node's three blocks cross twice.
		{signature.Gather, fourBlocks, 3, 12},
		{signature.Gather, fourCycles, 3, 12},
		{signature.Scatter, fourBlocks, 3, 12},
		{signature.Scatter, fourCycles, 3, 12},
		// Two rounds, in which each node is sent the nine blocks that it lacks.
		{signature.Allgatherv, fourBlocks, 8, 36},
		{signature.Allgatherv, fourCycles, 8, 36},
		{signature.Scan, fourCycles, 8, 36},
		// Two rounds of totals.
		{signature.Scan, fourBlocks, 5, 5},
		{signature.Exscan, fourBlocks, 5, 5},
		{signature.ReduceScatter, fourBlocks, 8, 96},
		{signature.ReduceScatter, fourCycles, 8, 96},
		// A message for each pair of nodes. Each of its nine blocks has two words for its length and type.
		{signature.Alltoallv, fourBlocks, 12, 12 * 9 * 3},
		{signature.Alltoallv, fourCycles, 12, 12 * 9 * 3},
	} {
		job := NewInProcessJob(test.nodeOf)
		job.settings.Transports = []string{"shm", "metered"}
		meteredMessages.Store(0)
		meteredBytes.Store(0)
		runRanks(t, job, len(test.nodeOf), func(c *Comm) { check(t, c.Collective(t.Context(), blockCall(c, test.kind, 1, 7))) })
		if messages, blocks := meteredMessages.Load(), meteredBytes.Load()/8; messages != test.messages || blocks != test.blocks {
			t.Errorf("%v on %v: %d messages with %d blocks crossed nodes, want %d with %d",
				test.kind, test.nodeOf, messages, blocks, test.messages, test.blocks)
		}
	}
}

func TestAlltoallvDoesWithoutRecordsOnlyAfterLongBlocks(t *testing.T) {
	const long, direct, bundled = 600, 8, 2 // and the messages that cross between two pairs
	calls := []struct {
		length   int
		messages int64
	}{{long, bundled + direct}, {long, direct}, {long, direct}, {0, direct}, {0, bundled}, {long, bundled + direct}}
	var want int64
	for n, last := range calls {
		job := NewInProcessJob([]int{0, 0, 1, 1})
		job.settings.Transports = []string{"shm", "metered"}
		meteredMessages.Store(0)
		runRanks(t, job, 4, func(c *Comm) {
			for _, call := range calls[:n+1] {
				check(t, c.Collective(t.Context(), blockCall(c, signature.Alltoallv, call.length, 0)))
			}
		})
		want += last.messages
		if got := meteredMessages.Load(); got != want {
			t.Errorf("%d messages crossed nodes in %d calls, want %d", got, n+1, want)
		}
	}
}

// One node has all ranks but the last. The larger job is the first whose records would get too little room.
func TestAlltoallvOfALargeJobSendsEveryBlockAsAMessage(t *testing.T) {
	var files syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	if files.Cur < 10_000 {
		testcluster.Missing(t, "a link for each pair of ranks needs a limit of 10,000 open files")
	}
	for ranks, want := range map[int]int64{91: 2, 92: 2 * 91} {
		nodeOf := make([]int, ranks)
		nodeOf[ranks-1] = 1
		job := NewInProcessJob(nodeOf)
		job.settings.Transports = []string{"shm", "metered"}
		meteredMessages.Store(0)
		block := func(from, to int) []int64 { return slices.Repeat([]int64{int64(from*ranks + to)}, (from+2*to)%3) }
		runRanks(t, job, ranks, func(c *Comm) {
			var src, wanted []int64
			var srcCounts, dstCounts []int
			for rank := range ranks {
				out, in := block(c.Rank(), rank), block(rank, c.Rank())
				src, srcCounts = append(src, out...), append(srcCounts, len(out))
				wanted, dstCounts = append(wanted, in...), append(dstCounts, len(in))
			}
			dst := make([]int64, len(wanted))
			call := callOf(signature.Alltoallv, dst, src, 0)
			call.DstCounts, call.SrcCounts = dstCounts, srcCounts
			check(t, c.Collective(t.Context(), call))
			wantValues(t, "Alltoallv", dst, wanted)
		})
		if got := meteredMessages.Load(); got != want {
			t.Errorf("among %d ranks %d messages crossed nodes, want %d", ranks, got, want)
		}
	}
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestScratchMemoryDoesNotGrowWithALongCall(t *testing.T) {
	const ranks, mib = 3, 1 << 20 / 8
	for _, test := range []struct {
		kind   signature.Kind
		nodeOf []int
		n      int // for a buffer of 1 MiB
	}{
		{signature.Exscan, []int{0, 1, 1}, mib},
		{signature.ReduceScatter, []int{0, 1, 0}, mib / ranks},
		{signature.Allgatherv, []int{0, 1, 0}, mib / ranks},
	} {
		var heaps []int64
		runJob(t, test.nodeOf, func(c *Comm) {
			for _, length := range []int{2, 8} {
				check(t, c.Collective(t.Context(), blockCall(c, test.kind, length*test.n, 0)))
				check(t, c.Collective(t.Context(), callOf[byte](signature.Barrier, nil, nil, 0)))
				if c.Rank() == 0 {
					heaps = append(heaps, liveHeap())
				}
				check(t, c.Collective(t.Context(), callOf[byte](signature.Barrier, nil, nil, 0)))
			}
		})
		if grown := heaps[1] - heaps[0]; grown > 4<<20 {
			t.Errorf("%v: a buffer that is 6 MiB longer left %d more bytes in use", test.kind, grown)
		}
	}
}

// C ranks put no type in the signature, and any of them may see plain bytes.
func TestLeadersPassOnTheTypesOfBlocks(t *testing.T) {
	ints, floats := bufferOf([]int64{}).Type, bufferOf([]float64{}).Type
	const root, odd = 3, 5
	run := func(c *Comm, kind signature.Kind, gives, wants datatype.Type) error {
		call := blockCall(c, kind, 1, root)
		call.Type = datatype.Type{}
		if kind != signature.Scatter || c.Rank() == root {
			call.SrcType = gives
		}
		if kind != signature.Gather || c.Rank() == root {
			call.DstType = wants
		}
		return c.Collective(t.Context(), call)
	}
	for _, nodeOf := range [][]int{{0, 0, 1, 1, 2, 2}, {0, 1, 2, 0, 1, 2}} {
		for _, kind := range []signature.Kind{signature.Gather, signature.Scatter, signature.Allgatherv} {
			t.Run(fmt.Sprint(kind, nodeOf), func(t *testing.T) {
				runJob(t, nodeOf, func(c *Comm) {
					var plain datatype.Type
					own := []datatype.Type{plain, ints}[c.Rank()%2]
					check(t, run(c, kind, own, own))
					check(t, run(c, kind, []datatype.Type{floats, ints}[c.Rank()%2], plain))
					barrier := callOf[byte](signature.Barrier, nil, nil, 0)
					other, err := c.Dup(t.Context(), "")
					check(t, err)
					check(t, c.Collective(t.Context(), barrier))
					if c.Rank() == odd {
						own = floats
					}
					err = run(other, kind, own, own)
					if err == nil {
						err = other.Collective(t.Context(), barrier)
					}
					if !errors.Is(err, mpierr.ErrMismatch) || !strings.Contains(err.Error(), "element type") {
						t.Errorf("rank %d got %v, want a mismatch of types", c.Rank(), err)
					}
					check(t, c.Collective(t.Context(), barrier))
				})
			})
		}
	}
}
