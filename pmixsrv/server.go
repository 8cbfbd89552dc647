package pmixsrv

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/hello"
	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/internal/version"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

const (
	// Waits are counted in ticks, not read from a clock, so time spent suspended does not count.
	tick = 100 * time.Millisecond
	// headLimit is how long a head that does not answer can delay a node's ranks.
	headLimit = 3 * time.Second
	// leaveLimit bounds all that Close waits for.
	leaveLimit = 1500 * time.Millisecond
)

// Server serves PMIx and PMI to the ranks of one step on one node.
//
// One mutex guards it and all that hangs from it. Unexported methods need that mutex unless they
// run on a goroutine of their own or say that they block, and they never wait while they hold it.
type Server struct {
	cfg      ServerConfig
	settings settings.Settings
	network  network
	log      *logger
	host     dispatcher
	began    time.Time
	ctx      context.Context // ends at Close
	cancel   context.CancelFunc
	joined   chan struct{} // closed once joining has succeeded or failed
	done     chan struct{}
	topology func() string // blocks the first time
	rankEnv  []string      // what every rank gets

	mu       sync.Mutex
	head     *link
	headErr  error // why there is no head, or no longer one
	stepKey  []byte
	nodes    int
	nodeName func(node int) string
	universe uint32
	jobs     map[uint32]*job
	peers    map[int]*peer
	listener acceptor
	doors    []*socket.Listener // where clients connect
	outboxes map[*outbox]bool   // every connection but the head's

	procs         []*proc // in the order of their node ranks
	remaining     int     // local ranks that have not yet gone, those yet to be registered included
	active        bool    // a rank has called init
	ending        bool    // the job has failed, so deaths are no news
	verdictLogged bool
	closed        bool

	fences     map[fenceID]*fence
	fencesDone int
	fenceDepth int
	contexts   uint64
	groups     map[string][]pmix.Proc
	gets       map[*get]bool
	clock      *time.Timer // runs only while something waits

	endings    []*ending
	news       digest // for the head
	libraries  map[string]bool
	signalled  map[syscall.Signal]bool
	oomKills   func() int
	events     []*wire.Event // kept for ranks that register late
	files      files
	handshakes handshakes
	whenIdle   []func() // run when no spawned rank is left
}

// StartServer returns at once and joins the head in the background.
func StartServer(cfg ServerConfig) (*Server, error) {
	forAll, err := netif.Bind(true, settings.Ports{})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the ranks on %s: %w", cfg.NodeName, err)
	}
	loaded, _ := settings.Load(cfg.Environ) // the head reports a bad value
	s := startServer(cfg, loaded, tcpNetwork{})
	s.rankEnv = s.sharedEnvironment(forAll.Addr())
	s.mu.Lock()
	s.oomKills = watchOOMKills()
	s.listenForClients(forAll, tcpOwner)
	// Without this cheaper way in, Go ranks use TCP as the others do.
	if forGo, err := socket.ListenLocal(pmix.LocalName(forAll.Port()), socket.Stream); err == nil {
		s.listenForClients(forGo, localOwner)
	}
	s.mu.Unlock()
	s.startDiagnosis()
	return s, nil
}

func startServer(cfg ServerConfig, loaded settings.Settings, n network) *Server {
	s := &Server{
		cfg: cfg, settings: loaded, network: n, began: time.Now(), remaining: cfg.LocalRanks,
		joined: make(chan struct{}), done: make(chan struct{}),
		jobs:  map[uint32]*job{0: newJob(0, cfg.JobName, cfg.JobSize)},
		peers: map[int]*peer{}, outboxes: map[*outbox]bool{}, fences: map[fenceID]*fence{},
		groups: map[string][]pmix.Proc{}, gets: map[*get]bool{}, libraries: map[string]bool{},
		signalled: map[syscall.Signal]bool{}, oomKills: func() int { return 0 },
	}
	s.topology = sync.OnceValue(s.discoverTopology)
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.log = newLogger(cfg.Log, s.host.reporter(cfg.Report), loaded.Debug, "server on "+cfg.NodeName)
	s.log.printf(debug, "gompi %s serves %d of the %d ranks of %s", version.Release, cfg.LocalRanks, cfg.JobSize, cfg.JobName)
	go s.join()
	return s
}

func (s *Server) hello() hello.Hello {
	return hello.New(hello.Identity{Role: hello.Server, Job: s.cfg.JobName, Index: s.cfg.Node}, s.cfg.NodeName)
}

func (s *Server) jobNamed(name string) (*job, error) {
	for _, j := range s.jobs {
		if j.name == name {
			return j, nil
		}
	}
	return nil, refuse(pmix.StatusNotFound, "job %s is not part of this step", name)
}

func (s *Server) localProc(id *wire.Proc) *proc {
	if j := s.jobs[id.GetJob()]; j != nil && id != nil {
		return j.procs[int(id.GetRank())]
	}
	return nil
}

// AwaitHead returns once the head knows of this server, and so would notice its death, or
// once that has failed or is overdue: ranks that never call MPI need no head.
func (s *Server) AwaitHead() { waitFor(s.joined, headLimit) }

// Fail ends the job for a reason that only the host knows. The reason is a whole clause
// that names the node, with no "gompi: " prefix.
func (s *Server) Fail(reason string) {
	waitFor(s.joined, leaveLimit)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.raise(&wire.Fault{Kind: wire.Fault_NODE_LOST, Text: printable(reason), ExitCode: 1})
	if s.head == nil || s.head.lost {
		text := "gompi: " + printable(reason)
		if !s.ending {
			s.host.reporter(s.cfg.Report)(text)
		}
		s.terminateAfter(reportGrace, text)
	}
}

// Done is closed once every local rank, spawned ones included, has exited.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close takes leave of the head, removes the ranks' files and frees everything.
func (s *Server) Close() {
	deadline := time.Now().Add(leaveLimit)
	// Even ranks that never called init are news, to ranks elsewhere that wait for them.
	waitFor(s.joined, leaveLimit)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return
	}
	left := s.leave()
	s.mu.Unlock()
	waitFor(left, time.Until(deadline))

	s.mu.Lock()
	s.closed = true
	s.cancel()
	s.files.removeAll(s.log)
	s.sweepAfterMPICH()
	closers := s.connections()
	s.mu.Unlock()
	for _, o := range closers {
		o.flush(deadline)
		_ = o.conn.Close()
	}
	s.log.printf(debug, "server done after %v and %d fences", since(s.began), s.fencesDone)
	s.host.drain()
}

// leave gives the head the last news, and the data that ranks elsewhere may still ask for.
// If a fault is being judged, the head answers only after the verdict, which is logged here.
// A host that relays keeps no log, and outlives the job, so its server need not wait for that.
func (s *Server) leave() <-chan struct{} {
	bequest := &wire.Leave{}
	room := maxInherited
	for _, p := range s.procs {
		if p.job.parent != nil {
			p.kill()
		}
		p.settle()
		if room -= len(p.exported.GetValues()); p.exported != nil && room >= 0 && s.nodes > 1 && p.job.size <= maxInheritedRanks {
			bequest.Data = append(bequest.Data, p.exported)
		}
	}
	s.sendNews()
	left := make(chan struct{})
	m := &wire.Message{Body: &wire.Message_Leave{Leave: bequest}}
	if awaitsVerdict := s.active && s.cfg.HeadRelay == nil || s.ending; awaitsVerdict {
		s.askHead(m, func(*wire.Reply) { close(left) })
	} else {
		s.tellHead(m)
		close(left)
	}
	s.ending = true
	return left
}

// connections stops all listening and watching, and lists what is still to be flushed and closed.
func (s *Server) connections() (open []*outbox) {
	for _, door := range s.doors {
		_ = door.Close()
	}
	if s.listener != nil {
		_ = s.listener.Close()
	}
	s.handshakes.dropAll()
	for _, p := range s.procs {
		p.release()
	}
	if s.head != nil {
		open = append(open, &s.head.outbox)
	}
	for o := range s.outboxes {
		open = append(open, o)
	}
	return open
}

// activate runs when the first rank calls init. Until then the server opens no port to the network.
func (s *Server) activate() {
	if s.active {
		return
	}
	s.active = true
	s.log.printf(debug, "first rank called init after %v", since(s.began))
	if s.headErr != nil {
		s.failWithoutHead()
		return
	}
	var endpoint string
	if s.nodes > 1 && len(s.cfg.PeerRelays) == 0 {
		cannotListen := func(err error) {
			s.raise(&wire.Fault{Text: printable(cannotListenText(s.cfg.NodeName, err)), ExitCode: 1})
		}
		var err error
		if s.listener, endpoint, err = s.network.listen(s.peerConfig()); err != nil {
			cannotListen(err)
			return
		}
		go acceptAll(s.listener, s.servePeer, func(err error) { s.locked(func() { cannotListen(err) }) })
	}
	s.tellHead(&wire.Message{Body: &wire.Message_Active{Active: &wire.Active{Endpoint: endpoint}}})
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) startClock() {
	if s.clock == nil {
		s.clock = after(&s.mu, tick, s.onTick)
	}
}

func (s *Server) onTick() {
	s.clock = nil
	if s.closed || s.ending {
		return
	}
	waiting := s.ageEndings() || len(s.gets) > 0
	for _, f := range s.fences {
		waiting = s.ageFence(f) || waiting
	}
	for g := range s.gets {
		s.ageGet(g)
	}
	if waiting {
		s.startClock()
	}
}

func refuse(status pmix.Status, format string, args ...any) error {
	return &pmix.Refusal{Status: status, Reason: printable(fmt.Sprintf(format, args...))}
}
