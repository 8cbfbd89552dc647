package pmixsrv

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/internal/diag/inspect"
	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/head"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
)

// memoryNetwork joins a head and servers by pipes. It leaves out the hello and its challenge.
type memoryNetwork struct {
	listeners sync.Map // endpoint to *memoryListener
}

// memoryHost is one node's side of the network, and counts the bytes that pass it either way.
type memoryHost struct {
	*memoryNetwork
	bytes atomic.Int64
}

type memoryListener struct {
	host     *memoryHost
	arrivals chan arrival
	closed   context.Context
	close    context.CancelFunc
}

type arrival struct {
	conn net.Conn
	peer hello.Hello
}

type countedConn struct {
	net.Conn
	ends [2]*memoryHost
}

func (c countedConn) Write(b []byte) (int, error) {
	for _, end := range c.ends {
		end.bytes.Add(int64(len(b)))
	}
	return c.Conn.Write(b)
}

func endpointOf(id hello.Hello) string { return fmt.Sprintf("%d/10.0.0.%d", id.Role, id.Rank) }

func (h *memoryHost) Listen(cfg netif.Config) (link.Acceptor, string, error) {
	l := &memoryListener{host: h, arrivals: make(chan arrival)}
	l.closed, l.close = context.WithCancel(context.Background())
	h.listeners.Store(endpointOf(cfg.Self), l)
	return l, endpointOf(cfg.Self), nil
}

func (h *memoryHost) DialHead(ctx context.Context, cfg netif.Config, _ []string) (net.Conn, error) {
	return h.Dial(ctx, cfg, endpointOf(hello.Hello{Role: hello.Head}), procid.ID{})
}

func (h *memoryHost) Dial(_ context.Context, cfg netif.Config, endpoint string, _ procid.ID) (net.Conn, error) {
	found, _ := h.listeners.Load(endpoint)
	l, listens := found.(*memoryListener)
	if !listens {
		return nil, net.ErrClosed
	}
	ours, theirs := net.Pipe()
	ends := [2]*memoryHost{h, l.host}
	select {
	case l.arrivals <- arrival{countedConn{theirs, ends}, cfg.Self}:
		return countedConn{ours, ends}, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Accept() (net.Conn, hello.Hello, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.peer, nil
	case <-l.closed.Done():
		return nil, hello.Hello{}, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	l.close()
	return nil
}

// simulation runs the real head and servers, with ranks that are calls into them.
type simulation struct {
	name     string
	head     *head.Head
	servers  []*server.Server
	hosts    []*memoryHost
	headHost *memoryHost
	perNode  int
}

func startSimulation(nodes, perNode int) *simulation {
	return startPartOfSimulation(nodes, perNode, func(int) bool { return true })
}

// startPartOfSimulation starts the servers of only some nodes.
func startPartOfSimulation(nodes, perNode int, runs func(node int) bool) *simulation {
	job, network := blockJob(nodes, perNode), &memoryNetwork{}
	job.Name = "simulated." + rand.Text()                                // gompi inspect finds a job by its name
	environ := []string{"GOMPI_CONF=/dev/null", "GOMPI_PEER_TIMEOUT=1h"} // the head waits that long for the other nodes
	sim := &simulation{name: job.Name, head: must(head.New(HeadConfig{Job: job, Environ: environ})), perNode: perNode}
	sim.headHost = &memoryHost{memoryNetwork: network}
	l, _, _ := sim.headHost.Listen(netif.Config{Self: hello.Hello{Role: hello.Head}})
	sim.head.Serve(l)
	defaults := settings.Defaults()
	for node, name := range job.Nodes {
		if !runs(node) {
			continue
		}
		host := &memoryHost{memoryNetwork: network}
		cfg := ServerConfig{JobName: job.Name, JobSize: nodes * perNode, Node: node, NodeName: name, LocalRanks: perNode}
		s := server.New(cfg, defaults, host)
		s.Start()
		sim.servers = append(sim.servers, s)
		sim.hosts = append(sim.hosts, host)
	}
	for _, s := range sim.servers {
		<-s.Joined()
	}
	return sim
}

func (sim *simulation) close() {
	sim.head.Cancel()
	sim.head.Close()
	for _, s := range sim.servers {
		s.Close()
	}
}

// everyRank starts operations on all ranks, and waits for each that is announced through expect.
func (sim *simulation) everyRank(tb testing.TB, start func(p *server.Rank, expect func() func(error))) {
	var open sync.WaitGroup
	expect := func() func(error) {
		open.Add(1)
		return func(err error) {
			if err != nil {
				tb.Error(err)
			}
			open.Done()
		}
	}
	for _, s := range sim.servers {
		s.Do(func() {
			job := s.Jobs()[0]
			for _, rank := range job.Local {
				start(s.Rank(job, rank), expect)
			}
		})
	}
	open.Wait()
}

// partners are the ranks that one needs at start-up: its neighbours in a ring and,
// for the first rank of a node, its neighbours in a binomial tree of those.
func (sim *simulation) partners(rank int) []int {
	nodes, node := len(sim.servers), rank/sim.perNode
	size := nodes * sim.perNode
	partners := []int{(rank + 1) % size, (rank + size - 1) % size}
	for bit := 1; rank%sim.perNode == 0 && bit < nodes; bit <<= 1 {
		if node^bit < nodes {
			partners = append(partners, (node^bit)*sim.perNode)
		}
		if node&bit != 0 {
			break
		}
	}
	return partners
}

// startUp does what a Go job does at init, and one fence over all its ranks.
func (sim *simulation) startUp(tb testing.TB) {
	endpoint := []pmix.KVal{kval("endpoint", pmix.String(strings.Repeat("e", 100)))}
	sim.everyRank(tb, func(p *server.Rank, expect func() func(error)) {
		expect()(p.Init("gompi", nil, procwatch.Caller{}, true))
		p.Announce(pmix.Announcement{Release: "1.0.0", ProtocolMin: 1, ProtocolMax: 1})
		expect()(p.Commit(endpoint, endpoint))
	})
	sim.everyRank(tb, func(p *server.Rank, expect func() func(error)) {
		for _, partner := range sim.partners(p.Number) {
			done := expect()
			p.Get(&server.Get{Job: p.Job(), Rank: partner, Key: "endpoint", Wait: true, Done: func(_ *server.RankData, err error) { done(err) }})
		}
	})
}

func (sim *simulation) fence(tb testing.TB) (depth int) {
	sim.everyRank(tb, func(p *server.Rank, expect func() func(error)) {
		done := expect()
		p.Fence(fence.Entry{Kind: "fence", Members: fence.WholeJob(p.Job()), Done: func(result fence.Result, err error) {
			if p.Number == 0 {
				depth = result.Depth
			}
			done(err)
		}}, false)
	})
	return depth
}

// traffic gives the mean and the most bytes at a node since the last call.
func (sim *simulation) traffic() (mean, most float64) {
	counts := make([]float64, len(sim.hosts))
	for i, host := range sim.hosts {
		counts[i] = float64(host.bytes.Swap(0))
		mean += counts[i] / float64(len(counts))
	}
	return mean, slices.Max(counts)
}

func memoryInUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}

// BenchmarkScale simulates jobs of 100 ranks to a node. Memory is that of all
// the servers and the head, divided by the nodes.
func BenchmarkScale(b *testing.B) {
	for _, nodes := range []int{100, 1000, 10000} {
		b.Run(fmt.Sprintf("nodes=%d", nodes), func(b *testing.B) {
			for b.Loop() {
				before := memoryInUse()
				sim := startSimulation(nodes, 100)
				sim.startUp(b)
				mean, most := sim.traffic()
				b.ReportMetric(mean, "bytes/node")
				b.ReportMetric(most, "max-bytes/node")
				b.ReportMetric((memoryInUse()-before)/float64(nodes), "heap-bytes/node")
				b.ReportMetric(float64(sim.fence(b)), "depth")
				_, most = sim.traffic()
				b.ReportMetric(most, "max-fence-bytes/node")
				sim.exchangeAsOpenMPI(b)
				_, most = sim.traffic()
				b.ReportMetric(most, "max-collect-bytes/node")
				sim.close()
			}
		})
	}
}

func TestTrafficIsFlatAndDepthLogarithmic(t *testing.T) {
	t.Parallel()
	var means []float64
	for _, test := range []struct{ nodes, depth int }{{17, 1}, {274, 3}} {
		sim := startSimulation(test.nodes, 8)
		sim.startUp(t)
		if depth := sim.fence(t); depth != test.depth {
			t.Errorf("a fence of %d nodes is %d deep, want %d", test.nodes, depth, test.depth)
		}
		mean, _ := sim.traffic()
		means = append(means, mean)
		sim.close()
	}
	if means[1] > 1.25*means[0] {
		t.Errorf("bytes at a node grew from %.0f to %.0f", means[0], means[1])
	}
}

func (sim *simulation) inspect(t *testing.T) *stall.Report {
	t.Helper()
	jobs := must(inspect.Jobs())
	return must(jobs[slices.IndexFunc(jobs, func(j inspect.Job) bool { return j.Name == sim.name })].Ask(inspect.Request{}))
}

func TestASurveyFollowsTheStatesAndNotTheRanks(t *testing.T) {
	t.Parallel()
	const nodes, perNode, last = 274, 8, 274*8 - 1
	sim := startSimulation(nodes, perNode)
	defer sim.close()
	sim.everyRank(t, func(p *server.Rank, expect func() func(error)) {
		expect()(p.Init("an MPI", nil, procwatch.Caller{}, false))
	})
	want := []stall.Group{{Ranks: fmt.Sprint("0-", last), Hosts: "n[1-274]", Doing: stall.Doing{State: "unknown", Known: "running, with an MPI"}}}
	if diff := cmp.Diff(want, sim.inspect(t).Groups); diff != "" {
		t.Errorf("before any fence has linked the servers: %s", diff)
	}

	sim.fence(t)
	sim.headHost.bytes.Store(0)
	if diff := cmp.Diff(want, sim.inspect(t).Groups); diff != "" {
		t.Errorf("through the tree: %s", diff)
	}
	if bytes := sim.headHost.bytes.Load(); bytes > 200 {
		t.Errorf("the survey of %d ranks in one state took %d bytes at the head", last+1, bytes)
	}
}
