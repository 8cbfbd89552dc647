package pmixsrv

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// How the ranks of other MPIs exchange their addresses at start-up.

// exchangeAsOpenMPI follows startUp. It is a fence that collects, after which every rank reads what rank 0 has committed.
func (sim *simulation) exchangeAsOpenMPI(tb testing.TB) {
	sim.everyRank(tb, func(p *server.Rank, expect func() func(error)) {
		done := expect()
		p.Fence(fence.Entry{Kind: "fence", Members: fence.WholeJob(p.Job()), Done: func(_ fence.Result, err error) { done(err) }}, true)
	})
	sim.everyRank(tb, func(p *server.Rank, expect func() func(error)) {
		done := expect()
		p.Get(&server.Get{Job: p.Job(), Rank: 0, Key: "endpoint", Wait: true, Done: func(_ *server.RankData, err error) { done(err) }})
	})
}

func TestOpenMPIsExchangeDoesNotSendEveryNodeToTheFirst(t *testing.T) {
	t.Parallel()
	sim := startSimulation(274, 8) // too many ranks for all their data to travel with a fence
	defer sim.close()
	sim.startUp(t)
	sim.fence(t)
	sim.traffic()
	sim.exchangeAsOpenMPI(t)
	if _, most := sim.traffic(); most > (wire.Radix+1)*400 {
		t.Errorf("%.0f bytes passed one node, which is more than one rank's data on each of its links", most)
	}
}

// pairOf is what a rank of MPICH puts: an address of 32 bytes, in hexadecimal.
func pairOf(rank int) (key, value string) {
	return fmt.Sprint("-allgather-shm-1-", rank), fmt.Sprintf("%064x", rank)
}

// realNodes are the first ones, which are the busiest in both trees.
const realNodes = 4

// A topSimulation runs only the servers of realNodes. One process could not hold every node's
// copy of all the pairs, so the other subtrees are made up.
type topSimulation struct {
	*simulation
	nodes int
}

func startTopSimulation(tb testing.TB, nodes, perNode int) *topSimulation {
	sim := startPartOfSimulation(nodes, perNode, func(node int) bool { return node < realNodes })
	sim.everyRank(tb, func(p *server.Rank, expect func() func(error)) {
		expect()(p.Init("an MPI", nil, procwatch.Caller{}, false))
		p.PutPair(pairOf(p.Number))
	})
	return &topSimulation{sim, nodes}
}

func (sim *topSimulation) children(node int) []int {
	return slices.DeleteFunc(wire.Neighbours(node, sim.nodes), func(other int) bool { return other < node })
}

// addSubtree adds to an arrival the pairs of a node and of those below it.
func (sim *topSimulation) addSubtree(arrival *wire.Fence, node int) {
	for rank := node * sim.perNode; rank < (node+1)*sim.perNode; rank++ {
		key, value := pairOf(rank)
		arrival.Pairs = append(arrival.Pairs, &wire.Pair{Key: []byte(key), Value: []byte(value)})
	}
	for _, child := range sim.children(node) {
		sim.addSubtree(arrival, child)
	}
}

// dial connects a node that has no server to one that has. It returns once the server has taken the link.
func (sim *topSimulation) dial(tb testing.TB, from, to int) net.Conn {
	host := &memoryHost{memoryNetwork: sim.headHost.memoryNetwork}
	self := hello.Hello{Role: hello.Server, ID: procid.ID{Rank: from}}
	other := hello.Hello{Role: hello.Server, ID: procid.ID{Rank: to}}
	conn := must(host.Dial(tb.Context(), netif.Config{Self: self}, endpointOf(other), other.ID))
	must(conn.Write(must(wire.Encode(&wire.Message{})))) // a pipe's write waits for the reader
	return conn
}

// madeUpNodes returns what the nodes next to the real ones do: arrive, and await the release.
func (sim *topSimulation) madeUpNodes(tb testing.TB, id *wire.FenceID) (actions []func()) {
	for node := realNodes; wire.Parent(node) < realNodes; node++ {
		arrival := &wire.Fence{Id: id, Binary: true}
		sim.addSubtree(arrival, node)
		frame := must(wire.Encode(&wire.Message{Body: &wire.Message_Arrive{Arrive: arrival}}))
		conn := sim.dial(tb, node, wire.Parent(node))
		actions = append(actions, func() { must(conn.Write(frame)) })
	}
	for node := realNodes; (node-1)/2 < realNodes; node++ {
		conn := sim.dial(tb, node, (node-1)/2)
		actions = append(actions, func() {
			var length uint32
			err := binary.Read(conn, binary.BigEndian, &length)
			if err == nil {
				_, err = io.CopyN(io.Discard, conn, int64(length))
			}
			if err != nil {
				tb.Errorf("node %d: %v", node, err)
			}
		})
	}
	return actions
}

// barrierCost is what a barrier has cost each real server, on average.
type barrierCost struct {
	data                     float64 // bytes in all ranks' keys and values
	allocated, objects, kept float64
	mostTraffic              float64
}

// exchangeAsMPICH is a PMI barrier, after which each node reads every rank's pair.
func (sim *topSimulation) exchangeAsMPICH(tb testing.TB) (cost barrierCost) {
	idle := memoryInUse()
	var released sync.WaitGroup
	sim.everyRank(tb, func(p *server.Rank, _ func() func(error)) {
		released.Add(1)
		p.Barrier(func(err error) {
			if err != nil {
				tb.Error(err)
			}
			released.Done()
		})
	})
	var id *wire.FenceID
	root := sim.servers[0]
	root.Do(func() { id = root.RankStates()[0].Fences[0] })
	madeUp := sim.madeUpNodes(tb, id)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, action := range madeUp {
		released.Go(action)
	}
	released.Wait()
	runtime.ReadMemStats(&after)
	servers := float64(len(sim.servers))
	cost.allocated = float64(after.TotalAlloc-before.TotalAlloc) / servers
	cost.objects = float64(after.Mallocs-before.Mallocs) / servers
	cost.kept = (memoryInUse() - idle) / servers
	_, cost.mostTraffic = sim.traffic()
	cost.data = sim.readEveryPair(tb)
	return cost
}

// readEveryPair returns their length.
func (sim *topSimulation) readEveryPair(tb testing.TB) (bytes float64) {
	for rank := range sim.nodes * sim.perNode {
		key, want := pairOf(rank)
		bytes += float64(len(key) + len(want))
		for _, s := range sim.servers {
			var got string
			s.Do(func() { got, _ = s.Rank(s.Jobs()[0], s.Jobs()[0].Local[0]).Pair(key) })
			if got != want {
				tb.Fatalf("node %d has %q for %s", s.Config.Node, got, key)
			}
		}
	}
	return bytes
}

// BenchmarkPMIBarrier simulates MPICH's start-up with 100 ranks to a node.
func BenchmarkPMIBarrier(b *testing.B) {
	for _, nodes := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			for b.Loop() {
				sim := startTopSimulation(b, nodes, 100)
				cost := sim.exchangeAsMPICH(b)
				b.ReportMetric(cost.data, "data-bytes")
				b.ReportMetric(cost.allocated, "allocated-bytes/node")
				b.ReportMetric(cost.objects, "allocations/node")
				b.ReportMetric(cost.kept, "heap-bytes/node")
				b.ReportMetric(cost.mostTraffic, "max-bytes/node")
				sim.close()
			}
		})
	}
}

// It counts the whole process's allocations, so it is not parallel.
func TestMPICHsExchangeCostsANodeAFewCopiesOfTheData(t *testing.T) {
	const nodes, perNode = 300, 64
	sim := startTopSimulation(t, nodes, perNode)
	defer sim.close()
	cost := sim.exchangeAsMPICH(t)
	if copies := cost.allocated / cost.data; copies > 5 {
		t.Errorf("a server allocated %.1f times the data", copies)
	}
	if copies := cost.kept / cost.data; copies > 2.5 {
		t.Errorf("a server keeps %.1f times the data", copies)
	}
	if cost.objects > nodes*perNode/4 {
		t.Errorf("a server made %.0f allocations for %d pairs", cost.objects, nodes*perNode)
	}
	if copies := cost.mostTraffic / cost.data; copies > 5 {
		t.Errorf("%.1f times the data passed one node", copies)
	}
}

func TestALongBarrierReachesNodesWhoseParentsLeaveAtOnce(t *testing.T) {
	t.Parallel()
	const nodes = 20
	sim := startSimulation(nodes, 1)
	defer sim.close()
	value := strings.Repeat("v", 32<<10)
	sim.everyRank(t, func(p *server.Rank, expect func() func(error)) {
		expect()(p.Init("an MPI", nil, procwatch.Caller{}, false))
		p.PutPair(fmt.Sprint(p.Number), value)
	})
	var left sync.WaitGroup
	left.Add(nodes)
	sim.everyRank(t, func(p *server.Rank, _ func() func(error)) {
		p.Barrier(func(err error) {
			if got, _ := p.Pair(fmt.Sprint(nodes - 1 - p.Number)); got != value || err != nil {
				t.Errorf("rank %d has a value of %d bytes, and %v", p.Number, len(got), err)
			}
			p.Finalize(func() {})
			go func() {
				defer left.Done()
				sim.servers[p.Number].Close()
			}()
		})
	})
	left.Wait()
	if _, most := sim.traffic(); most > 4*nodes*float64(len(value)) {
		t.Errorf("%.0f bytes passed one node, which is over 4 times the data", most)
	}
}
