package head

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/head/blame"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Head coordinates the servers of one step.
//
// One mutex guards it and all that it refers to. Unexported methods need that mutex unless
// they run on a goroutine of their own, and they never wait while they hold it.
type Head struct {
	cfg         Config
	settings    settings.Settings
	settingsErr error
	log         *steplog.Logger
	began       time.Time
	stepKey     hello.Key
	universe    int
	listener    link.Acceptor
	ctx         context.Context // ends at Close
	spawning    sync.Mutex      // held throughout a spawn, and taken before mu

	mu          serial.Lock
	nodes       []*node
	nodeNames   string
	jobs        []*jobState // by id
	joined      int
	goneNodes   int           // those that have left or are lost
	allGone     chan struct{} // closed when all are
	noteAllGone func()        // closes it once, though a spawn that was under way may yet add nodes
	active      bool          // a rank has called init
	closed      bool
	onClose     []func() // run by Close, without the mutex

	names      nameService
	libraries  map[[2]uint32][]*wire.Library // by job and run
	topics     map[string]func(from *wire.Proc, payload []byte)
	services   map[string]func(payload []byte, reply func(*wire.Reply))
	notes      *steplog.Limiter
	refusals   refusals
	events     []*wire.Event // kept for servers that become active later
	keptBytes  int           // of data from nodes that have left
	newEndings report.Batch  // those that the servers have yet to hear
	oldEndings report.Batch  // those that they have heard, for servers that become active later
	slowFences map[slowFence]bool
	finalizing map[[2]uint32]int // by job and run: how many ranks have finalized

	toldOfSilentFiles bool
	summarizer        summarizer

	judge       *blame.Judge
	hadSigterm  bool         // the whole job has
	postponed   report.Batch // see sigterm.go
	exitCode    int
	termination *wire.Message // nil until the verdict
	terminated  chan struct{} // closed when the verdict has been carried out
}

type jobState struct {
	def         *wire.Job
	ranks       rankset.Map
	gone        []bool
	coordinator *stall.Coordinator // nil until it is needed
}

// freeSlot frees a rank's slot.
func (j *jobState) freeSlot(h *Head, rank int) {
	if !j.gone[rank] {
		j.gone[rank] = true
		h.nodes[j.ranks.NodeOf(rank)].live--
	}
}

// Start starts serving cfg.Listener and returns at once.
func Start(cfg Config) (*Head, error) {
	h, err := New(cfg)
	if err != nil {
		return nil, errors.Join(err, cfg.Listener.Close())
	}
	joinConfig := netif.Config{
		Self:     hello.New(hello.Head, procid.ID{Job: cfg.Job.Name}, hostName()),
		Settings: h.settings, KeyFor: h.keyFor, Refused: h.refused,
		Loopback: true, // the host publishes the addresses, so the listener need not find them
	}
	l, err := netif.Serve(cfg.Listener, joinConfig)
	if err != nil {
		return nil, err
	}
	h.Serve(link.TCPAcceptor{Listener: l})
	return h, nil
}

// ServeRelays starts serving each node's relay, and returns at once.
func (h *Head) ServeRelays(relays []link.Relay) {
	h.startDiagnosis()
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, n := range h.nodes {
		h.serveRelay(n, relays[i])
	}
}

func (h *Head) serveRelay(n *node, relay link.Relay) {
	h.welcome(n, link.NewRelayed(relay))
	go h.serveLink(n)
}

// New makes a head that listens on no port. Serve or ServeRelays must follow.
func New(cfg Config) (*Head, error) {
	ranks, err := cfg.Job.rankMap()
	if err != nil {
		return nil, err
	}
	h := &Head{
		cfg: cfg, began: time.Now(), stepKey: hello.NewKey(), nodeNames: hostlist.Compress(cfg.Job.Nodes),
		allGone: make(chan struct{}), terminated: make(chan struct{}),
		names:     nameService{names: map[string]published{}},
		libraries: map[[2]uint32][]*wire.Library{}, topics: map[string]func(*wire.Proc, []byte){},
		services:   map[string]func([]byte, func(*wire.Reply)){},
		slowFences: map[slowFence]bool{}, finalizing: map[[2]uint32]int{}, notes: steplog.NewLimiter(time.Second),
	}
	h.noteAllGone = sync.OnceFunc(func() { close(h.allGone) })
	h.judge = blame.New(wallClock{&h.mu}, judgedStep{h})
	h.startSummary()
	h.settings, h.settingsErr = settings.Load(cfg.Environ)
	h.log = steplog.New(cfg.Log, cfg.Report, h.settings.Debug, "head")
	h.universe = cmp.Or(h.settings.UniverseSize, max(cfg.Job.Slots, ranks.Size()))
	for _, name := range cfg.Job.Nodes {
		h.addNode(name)
	}
	def := &wire.Job{Name: cfg.Job.Name}
	apps := jobmap.Apps{Sizes: cfg.Job.AppSizes, ByRank: cfg.Job.Apps, Unknown: cfg.Job.AppsUnknown}
	if err := apps.Describe(def, ranks.Size()); err != nil {
		return nil, err
	}
	h.addJob(def, ranks)
	ctx, cancel := context.WithCancel(context.Background())
	h.ctx, h.onClose = ctx, []func(){cancel}
	return h, nil
}

func (j *Job) rankMap() (rankset.Map, error) {
	if len(j.Nodes) == 0 || len(j.Ranks) != len(j.Nodes) {
		return rankset.Map{}, fmt.Errorf("the job has %d nodes and %d lists of ranks", len(j.Nodes), len(j.Ranks))
	}
	size := 0
	for _, ranks := range j.Ranks {
		size += len(ranks)
	}
	nodeOf := slices.Repeat([]int{-1}, size)
	for node, ranks := range j.Ranks {
		if len(ranks) == 0 {
			return rankset.Map{}, fmt.Errorf("node %s has no ranks", j.Nodes[node])
		}
		for _, rank := range ranks {
			if rank < 0 || rank >= size || nodeOf[rank] >= 0 {
				return rankset.Map{}, fmt.Errorf("rank %d on %s is placed twice, or is outside a job of %d", rank, j.Nodes[node], size)
			}
			nodeOf[rank] = node
		}
	}
	return rankset.NewMap(nodeOf), nil
}

func (h *Head) addJob(def *wire.Job, ranks rankset.Map) {
	def.RankMap = ranks.String()
	h.jobs = append(h.jobs, &jobState{def: def, ranks: ranks, gone: make([]bool, ranks.Size())})
	for _, b := range ranks.Blocks() {
		for _, n := range h.nodes[b.FirstNode : b.FirstNode+b.Nodes] {
			n.live += b.PerNode * b.Rounds
		}
	}
}

// Serve starts serving the nodes that join at l, and returns at once.
func (h *Head) Serve(l link.Acceptor) {
	h.listener = l
	h.startDiagnosis()
	go link.AcceptAll(l, h.serveNode, func(err error) { h.Fail("the head cannot accept its nodes: "+err.Error(), 1) })
}

// activate runs when the first rank calls init. Until then nothing can fail the step.
func (h *Head) activate() {
	if h.active {
		return
	}
	h.active = true
	for _, warning := range h.settings.Warnings {
		h.log.Report("gompi: " + steplog.Printable(warning))
	}
	if h.settingsErr != nil {
		h.judge.Fault(&wire.Fault{Text: steplog.Printable(h.settingsErr.Error()), ExitCode: 1})
	}
	for _, n := range h.nodes {
		if n.failure != nil {
			h.raiseNodeFailure(n)
		}
	}
	h.afterTicks(h.settings.PeerTimeout, func() bool { return h.joined < len(h.nodes) }, h.blameAbsent)
}

// Close stops the head once the ranks are gone. It first reports a fault that is still on its way.
// A job has also failed if a rank did and the others went on.
func (h *Head) Close() (exitCode int, failed bool) {
	var expectReports bool
	h.mu.Do(func() { expectReports = h.active && h.judge.Open() })
	if expectReports {
		serial.WaitFor(h.allGone, grace.HeadClose)
	}
	h.mu.Do(func() {
		h.showRefusals()
		if cancelled := h.judge.Conclude(); cancelled {
			h.log.Printf(steplog.Debug, "every server was killed, so the step was cancelled")
		}
		h.judge.Close()
		exitCode, failed = h.exitCode, h.termination != nil
	})
	if failed {
		<-h.terminated
	}
	if h.listener != nil {
		_ = h.listener.Close()
	}
	var cleanups []func()
	var joined []*node
	h.mu.Do(func() {
		h.closed = true
		cleanups, h.onClose = h.onClose, nil
		joined = h.joinedNodes()
	})
	deadline := time.Now().Add(grace.Tick)
	for _, n := range joined {
		n.link.Close(deadline)
	}
	for _, cleanUp := range cleanups {
		cleanUp()
	}
	h.log.Calls.Drain()
	return exitCode, failed || exitCode != 0
}

// afterTicks calls f after delay, unless needed becomes false first. It counts in ticks, like
// a server, in case this process is suspended with the job.
func (h *Head) afterTicks(delay time.Duration, needed func() bool, f func()) {
	switch {
	case h.closed || !needed():
	case delay > 0:
		h.mu.After(grace.Tick, func() { h.afterTicks(delay-grace.Tick, needed, f) })
	default:
		f()
	}
}

// tellUser shows the user a text that does not end the job, and has one server log it.
func (h *Head) tellUser(text string) {
	h.log.Report(text)
	if present := h.present(); len(present) > 0 {
		present[0].link.Send(&wire.Message{Body: &wire.Message_Note{Note: &wire.Note{Text: text}}})
	}
}

func (h *Head) hasRank(p *wire.Proc) bool {
	return p != nil && uint64(p.Job) < uint64(len(h.jobs)) && uint64(p.Rank) < uint64(len(h.jobs[p.Job].gone))
}

func (h *Head) nodeName(index int) string { return h.nodes[index].name }

// describe gives "ranks 0-2 on n[1-2]".
func (h *Head) describe(job uint32, ranks []int) string {
	j := h.jobs[job]
	return report.Subject(job, j.def.Name, j.ranks, h.nodeName, ranks)
}

func (h *Head) describeProc(p *wire.Proc) string { return h.describe(p.Job, []int{int(p.Rank)}) }

// hasRanks checks a set that a server has sent.
func (h *Head) hasRanks(job uint32, ranks string) bool {
	return h.hasRank(&wire.Proc{Job: job, Rank: uint32(slices.Max(append(wire.ParseRanks(ranks), 0)))})
}
