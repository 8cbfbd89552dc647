package pmixsrv

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// closeLimit is how long Close waits for the servers' last news.
const closeLimit = 2 * time.Second

// Head coordinates the servers of one step.
//
// One mutex guards it and all that hangs from it, on the same terms as a Server's.
type Head struct {
	cfg         HeadConfig
	settings    settings.Settings
	settingsErr error
	log         *logger
	host        dispatcher
	report      func(text string)
	began       time.Time
	stepKey     hello.Key
	nodeNames   string
	universe    int
	listener    acceptor

	mu        sync.Mutex
	nodes     []*node
	jobs      []*headJob // by id
	joined    int
	departed  int           // nodes that have left or are lost
	quiet     chan struct{} // closed when all have
	active    bool          // a rank has called init
	closed    bool
	names     nameService
	libraries map[[2]uint32][]*wire.Library // by job and run
	topics    map[string]func(from *wire.Proc, payload []byte)
	services  map[string]func(payload []byte, reply func(*wire.Reply))
	onClose   []func() // run by Close, without the mutex
	notes     ration
	events    []*wire.Message // kept for servers that become active later
	inherited int             // bytes of data from nodes that have left

	news       digest // endings that the servers have yet to hear
	history    digest // those that they have heard, for servers that become active later
	slowFences map[slowFence]bool
	judge
}

type headJob struct {
	def   *wire.Job
	ranks rankset.Map
	gone  []bool
}

// retire frees a rank's slot.
func (j *headJob) retire(h *Head, rank int) {
	if !j.gone[rank] {
		j.gone[rank] = true
		h.nodes[j.ranks.NodeOf(rank)].live--
	}
}

// StartHead starts serving cfg.Listener and returns at once.
func StartHead(cfg HeadConfig) (*Head, error) {
	h, err := newHead(cfg)
	if err != nil {
		return nil, errors.Join(err, cfg.Listener.Close())
	}
	joinConfig := netif.Config{
		Self:     hello.New(hello.Identity{Role: hello.Head, Job: cfg.Job.Name}, hostName()),
		Settings: h.settings, KeyFor: h.keyFor, Refused: h.refused,
		Loopback: true, // the host publishes the addresses, so the listener need not find them
	}
	l, err := netif.Serve(cfg.Listener, joinConfig)
	if err != nil {
		return nil, err
	}
	h.serve(tcpAcceptor{l})
	return h, nil
}

// NewRelayedHead makes a head that listens on no port. ServeRelays must follow.
func NewRelayedHead(cfg HeadConfig) (*Head, error) { return newHead(cfg) }

// ServeRelays starts serving each node's relay, and returns at once.
func (h *Head) ServeRelays(relays []Relay) {
	h.startDiagnosis()
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, n := range h.nodes {
		h.welcome(n, newRelayedLink(relays[i]))
		go h.hear(n)
	}
}

func newHead(cfg HeadConfig) (*Head, error) {
	ranks, err := cfg.Job.rankMap()
	if err != nil {
		return nil, err
	}
	h := &Head{
		cfg: cfg, began: time.Now(), stepKey: hello.NewKey(), nodeNames: hostlist.Compress(cfg.Job.Nodes),
		quiet: make(chan struct{}), names: nameService{names: map[string]published{}},
		libraries: map[[2]uint32][]*wire.Library{}, topics: map[string]func(*wire.Proc, []byte){},
		services:   map[string]func([]byte, func(*wire.Reply)){},
		slowFences: map[slowFence]bool{}, notes: ration{burst: troubleBurst, refill: time.Second},
	}
	h.ended = make(chan struct{})
	h.settings, h.settingsErr = settings.Load(cfg.Environ)
	h.report = h.host.reporter(cfg.Report)
	h.log = newLogger(cfg.Log, h.report, h.settings.Debug, "head")
	for i, name := range cfg.Job.Nodes {
		n := &node{index: i, name: printable(name), slots: maxRanksPerNode}
		if h.universe += len(cfg.Job.Ranks[i]); cfg.Job.Slots != nil {
			n.slots = cfg.Job.Slots[i]
			h.universe += max(n.slots-len(cfg.Job.Ranks[i]), 0)
		}
		h.nodes = append(h.nodes, n)
	}
	def := &wire.Job{Name: cfg.Job.Name}
	for _, size := range cfg.Job.AppSizes {
		def.AppSizes = append(def.AppSizes, uint32(size))
	}
	h.addJob(def, ranks)
	return h, nil
}

func (j *Job) rankMap() (rankset.Map, error) {
	if len(j.Nodes) == 0 || len(j.Ranks) != len(j.Nodes) || j.Slots != nil && len(j.Slots) != len(j.Nodes) {
		return rankset.Map{}, fmt.Errorf("the job has %d nodes, %d lists of ranks and %d slot counts", len(j.Nodes), len(j.Ranks), len(j.Slots))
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
	h.jobs = append(h.jobs, &headJob{def, ranks, make([]bool, ranks.Size())})
	for _, b := range ranks.Blocks() {
		for _, n := range h.nodes[b.FirstNode : b.FirstNode+b.Nodes] {
			n.live += b.PerNode * b.Rounds
		}
	}
}

func (h *Head) serve(l acceptor) {
	h.listener = l
	h.startDiagnosis()
	go acceptAll(l, h.serveNode, func(err error) { h.Fail("the head cannot accept its nodes: "+err.Error(), 1) })
}

func (h *Head) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

// activate runs when the first rank calls init. Until then nothing can fail the step.
func (h *Head) activate() {
	if h.active {
		return
	}
	h.active = true
	for _, warning := range h.settings.Warnings {
		h.report("gompi: " + printable(warning))
	}
	if h.settingsErr != nil {
		h.raise(&wire.Fault{Text: printable(h.settingsErr.Error()), ExitCode: 1})
	}
	for _, n := range h.nodes {
		if n.trouble != nil {
			h.raiseNodeTrouble(n)
		}
	}
	if h.joined < len(h.nodes) {
		h.awaitJoins(h.settings.PeerTimeout)
	}
}

// Close stops the head once the ranks are gone. It first reports a fault that is still on its way.
// A job has also failed if a rank did and the others went on.
func (h *Head) Close() (exitCode int, failed bool) {
	var expectNews bool
	h.locked(func() { expectNews = h.active && !h.cancelled && !h.decided && !h.closed })
	if expectNews {
		waitFor(h.quiet, closeLimit)
	}
	h.locked(func() {
		h.conclude()
		failed = h.decided
	})
	if failed {
		<-h.ended
	}
	if h.listener != nil {
		_ = h.listener.Close()
	}
	var cleanups []func()
	var links []*link
	h.locked(func() {
		h.closed, cleanups, h.onClose = true, h.onClose, nil
		for _, n := range h.nodes {
			if n.link != nil {
				links = append(links, n.link)
			}
		}
		exitCode, failed = h.exitCode, failed || h.exitCode != 0
	})
	deadline := time.Now().Add(tick)
	for _, l := range links {
		l.flush(deadline)
		_ = l.conn.Close()
	}
	for _, cleanup := range cleanups {
		cleanup()
	}
	h.host.drain()
	return exitCode, failed
}

// say shows the user a text that does not end the job, and has one server log it.
func (h *Head) say(text string) {
	h.report(text)
	if present := h.present(); len(present) > 0 {
		present[0].link.send(&wire.Message{Body: &wire.Message_Note{Note: &wire.Note{Text: text}}})
	}
}

func (h *Head) hasRank(p *wire.Proc) bool {
	return p != nil && uint64(p.Job) < uint64(len(h.jobs)) && uint64(p.Rank) < uint64(len(h.jobs[p.Job].gone))
}

func (h *Head) nodeName(index int) string { return h.nodes[index].name }

// describe gives "ranks 0-2 on n[1-2]".
func (h *Head) describe(job uint32, ranks []int) string {
	j := h.jobs[job]
	return subject(job, j.def.Name, j.ranks, h.nodeName, ranks)
}

func (h *Head) describeProc(p *wire.Proc) string { return h.describe(p.Job, []int{int(p.Rank)}) }

// hasRanks checks a set that a server has sent.
func (h *Head) hasRanks(job uint32, ranks string) bool {
	return h.hasRank(&wire.Proc{Job: job, Rank: uint32(slices.Max(append(parseRanks(ranks), 0)))})
}
