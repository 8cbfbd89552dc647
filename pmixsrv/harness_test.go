package pmixsrv

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
)

const stepTimeout = 30 * time.Second

var testToken = []byte("join token")

// testStep is a head and its servers on loopback. Its ranks are PMIx connections with no process.
type testStep struct {
	t       *testing.T
	ctx     context.Context
	job     Job
	environ []string
	addr    string
	head    *Head
	servers []*Server
	taps    []*tap // by node
	envs    map[int][]string
	reports chan string
	killed  chan int
	log     lockedText

	killDelay func() time.Duration // for the servers that start after it is set
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(b)
}

func (l *lockedText) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func blockJob(nodes, perNode int) Job {
	job := Job{Name: "test.1", Label: "step 1.0"}
	for node := range nodes {
		ranks := make([]int, perNode)
		for i := range ranks {
			ranks[i] = node*perNode + i
		}
		job.Nodes, job.Ranks = append(job.Nodes, fmt.Sprintf("n%d", node+1)), append(job.Ranks, ranks)
	}
	return job
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startStep(t *testing.T, nodes, perNode int, environ ...string) *testStep {
	st := startBareHead(t, nodes, perNode, environ...)
	for node := range nodes {
		st.startServer(node)
	}
	return st
}

func startBareHead(t *testing.T, nodes, perNode int, environ ...string) *testStep {
	t.Parallel()
	ctx, cancel := context.WithTimeout(context.Background(), stepTimeout)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	st := &testStep{
		t: t, ctx: ctx, job: blockJob(nodes, perNode), addr: listener.Addr().String(),
		environ: append(environ, "GOMPI_CONF=/dev/null", "TMPDIR="+t.TempDir()),
		servers: make([]*Server, nodes), taps: make([]*tap, nodes), envs: map[int][]string{}, reports: make(chan string, 100), killed: make(chan int, 1),
	}
	st.head = must(StartHead(HeadConfig{
		Job: st.job, Listener: listener, Token: testToken, Environ: st.environ,
		Report: st.report, Kill: func(code int, _ bool) { st.killed <- code },
	}))
	t.Cleanup(func() {
		cancel()
		st.head.Cancel()
		st.close()
	})
	return st
}

func (st *testStep) report(text string) { st.reports <- text }

func (st *testStep) serverConfig(node int) ServerConfig {
	perNode := len(st.job.Ranks[node])
	return ServerConfig{
		JobName: st.job.Name, JobSize: len(st.job.Nodes) * perNode, Node: node, NodeName: st.job.Nodes[node], LocalRanks: perNode,
		HeadAddrs: []string{st.addr}, Token: testToken, Environ: st.environ, Log: zerolog.New(&st.log).Level(steplog.Debug3), Report: st.report,
		KillDelay: st.killDelay,
	}
}

func (st *testStep) startServer(node int) {
	st.taps[node] = &tap{}
	s := must(startServer(st.serverConfig(node), st.taps[node]))
	st.servers[node] = s
	for _, rank := range st.job.Ranks[node] {
		st.envs[rank] = must(s.Register(rank, nil, nil))
	}
}

func (st *testStep) close() (exitCode int, failed bool) {
	for _, s := range st.servers {
		if s != nil {
			s.Close()
		}
	}
	return st.head.Close()
}

func (st *testStep) serverOf(rank int) *Server { return st.servers[rank/len(st.job.Ranks[0])] }

// onServer needs the server's mutex.
func (st *testStep) onServer(rank int) *server.Rank {
	s := st.serverOf(rank).core
	return s.Rank(s.Jobs()[0], rank)
}

func kval(key string, value pmix.Value) pmix.KVal { return pmix.KVal{Key: key, Value: value} }

func exitStatus(code int) syscall.WaitStatus { return syscall.WaitStatus(code << 8) }

func (st *testStep) exit(rank int, status syscall.WaitStatus) { st.serverOf(rank).Exited(rank, status) }

func receive[T any](st *testStep, what string, c <-chan T) T {
	st.t.Helper()
	select {
	case value := <-c:
		return value
	case <-st.ctx.Done():
		st.t.Fatalf("no %s came; the log:\n%s", what, st.log.String())
		panic("unreachable")
	}
}

func (st *testStep) eventually(what string, done func() bool) {
	st.t.Helper()
	for !done() {
		if st.ctx.Err() != nil {
			st.t.Fatalf("never true: %s", what)
		}
		time.Sleep(time.Millisecond)
	}
}

// wantVerdict checks that the step ends with exactly one message.
func (st *testStep) wantVerdict(cause string, code int) {
	st.t.Helper()
	want := "gompi: " + cause + "; ending step 1.0"
	if got := receive(st, "report", st.reports); got != want {
		st.t.Errorf("the report is\n%s\nwant\n%s", got, want)
	}
	killed := receive(st, "kill", st.killed)
	if closed, failed := st.close(); killed != code || closed != code || !failed {
		st.t.Errorf("Kill got %d and Close gave %d, %v; want %d", killed, closed, failed, code)
	}
	st.wantNoReport()
}

func (st *testStep) wantSuccess() {
	st.t.Helper()
	if code, failed := st.close(); failed || code != 0 {
		st.t.Errorf("the step failed with code %d", code)
	}
	st.wantNoReport()
}

func (st *testStep) wantNoReport() {
	st.t.Helper()
	for len(st.reports) > 0 {
		st.t.Errorf("unexpected report: %s", <-st.reports)
	}
}

type testRank struct {
	*pmix.Client
	st     *testStep
	rank   int
	info   pmix.Infos
	events chan pmix.Event
}

func (st *testStep) target(rank int) pmix.Target {
	return must(pmix.FindTarget(func(name string) string {
		return execargs.Getenv(st.envs[rank], name)
	}))
}

func (st *testStep) init(rank int) *testRank {
	return st.initAs(rank, pmix.Announcement{Release: "1.0.0", ProtocolMin: 1, ProtocolMax: 1})
}

func (st *testStep) initSurvivor(rank int) *testRank {
	return st.initAs(rank, pmix.Announcement{Release: "1.0.0", ProtocolMin: 1, ProtocolMax: 1, Survives: true})
}

func (st *testStep) initAs(rank int, a pmix.Announcement) *testRank {
	r := &testRank{st: st, rank: rank, events: make(chan pmix.Event, 100)}
	r.Client = must(pmix.Dial(st.ctx, st.target(rank), func(ev pmix.Event) { r.events <- ev }))
	st.t.Cleanup(r.Close)
	codes := []pmix.Status{pmix.EventRanksFailed, pmix.EventMessage}
	r.info = must(r.Join(st.ctx, st.target(rank).Proc, codes, a.Infos()))
	return r
}

func (st *testStep) initAll() (ranks []*testRank) {
	for rank := range len(st.envs) {
		ranks = append(ranks, st.init(rank))
	}
	return ranks
}

func (st *testStep) check(err error) {
	st.t.Helper()
	if err != nil {
		st.t.Error(err)
	}
}

func (st *testStep) procs(ranks ...int) (procs []pmix.Proc) {
	for _, rank := range ranks {
		procs = append(procs, pmix.Proc{Namespace: st.job.Name, Rank: pmix.Rank(rank)})
	}
	return procs
}

func (r *testRank) put(key, value string) {
	r.st.check(r.Commit(r.st.ctx, []pmix.KVal{kval(key, pmix.String(value))}))
}

func (r *testRank) get(rank int, key string) (string, error) {
	found, err := r.Get(r.st.ctx, r.st.procs(rank)[0], key, nil)
	if err != nil {
		return "", err
	}
	i := slices.IndexFunc(found[0].KVals, func(kv pmix.KVal) bool { return kv.Key == key })
	text, _ := pmix.AsString(found[0].KVals[i].Value)
	return text, nil
}

func (r *testRank) wantValue(rank int, key, want string) {
	r.st.t.Helper()
	if got, err := r.get(rank, key); got != want || err != nil {
		r.st.t.Errorf("rank %d got %q, %v for %s of rank %d; want %q", r.rank, got, err, key, rank, want)
	}
}

// fence enters a fence in the background; with no members, over the whole job.
func (r *testRank) fence(members ...int) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- r.Fence(r.st.ctx, r.st.procs(members...), nil) }()
	return outcome
}

// waitsIn returns once the rank's server holds a request of it.
func (r *testRank) waitsIn(what string) {
	s := r.st.serverOf(r.rank)
	r.st.eventually("a wait in "+what, func() (waits bool) {
		s.core.Do(func() { waits = strings.HasPrefix(s.core.RankStates()[r.st.onServer(r.rank).NodeRank].WaitsIn, what) })
		return waits
	})
}

func (r *testRank) finish() {
	r.st.check(r.Finalize(r.st.ctx))
	r.st.exit(r.rank, 0)
}

func (r *testRank) die(status syscall.WaitStatus) {
	r.st.exit(r.rank, status)
	r.Close()
}

func each(ranks []*testRank, f func(*testRank)) {
	var all sync.WaitGroup
	for _, r := range ranks {
		all.Go(func() { f(r) })
	}
	all.Wait()
}
