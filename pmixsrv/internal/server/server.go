package server

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/inspect"
	"github.com/gompi-hpc/gompi/internal/job/execargs"
	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/net/hello"
	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/cleanup"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/link"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/serial"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Server serves the ranks of one step on one node.
//
// One mutex guards it, its parts and its front ends. Unexported methods need that mutex unless they
// run on a goroutine of their own or say that they block, and they never wait while they hold it.
type Server struct {
	Config Config
	Log    *steplog.Logger
	Files  cleanup.Files // needs the mutex

	settings  settings.Settings
	network   link.Network
	frontends []Frontend
	began     time.Time
	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	done      chan struct{}

	mu    serial.Lock
	step  Step
	jobs  map[uint32]*jobState
	ranks []*Rank // in the order of their node ranks

	head      uplink
	peers     peers
	store     store
	fences    *fence.Table // nil until the server has joined
	directory directory
	endings   endings
	spawner   spawner
	summary   summary
	monitor   *native.Monitor

	ended      bool // done is closed
	remaining  int  // local ranks that have not yet gone, those yet to be registered included
	active     bool // a rank has called init
	failed     bool // the job is being ended, so deaths are not reported
	killing    bool // the reason has been logged, and ranks are to be killed
	hasRefused bool // so the head must have read its notes before the host ends the step
	closed     bool
	ticking    bool // only while something waits
	monitoring bool // a rank of another MPI has called init

	sigtermMayCome bool     // the job has failed only because the head hung up, a moment ago
	held           []func() // the requests since then

	libraries    map[string]bool // those that the head has been told of
	signalled    map[syscall.Signal]bool
	oomKills     func() int
	events       []*wire.Event // kept for ranks that register late
	fencesDone   int
	afterSpawned []func() // run when no spawned rank is left
}

// jobState is what changes of a job while it runs.
type jobState struct {
	*jobmap.Job
	ranks map[int]*Rank // those on this node

	remote   map[int]*RankData // what has been fetched since the last fence
	epoch    int               // counts fences, to tell a fetch that crossed one
	fetching map[Block][]func()
	started  bool              // a spawned job has had its Launch
	pairs    map[string]string // PMI's store, as of the last barrier
}

func newJob(id uint32, name string, size int) *jobState {
	return &jobState{
		Job: &jobmap.Job{ID: id, Name: name, Size: size}, ranks: map[int]*Rank{},
		remote: map[int]*RankData{}, fetching: map[Block][]func(){}, pairs: map[string]string{},
	}
}

// New makes a server, which does nothing until Start.
func New(cfg Config, loaded settings.Settings, network link.Network) *Server {
	s := &Server{
		Config: cfg, settings: loaded, network: network, began: time.Now(), remaining: cfg.LocalRanks,
		Log:   steplog.New(cfg.Log, cfg.Report, loaded.Debug, "server on "+cfg.NodeName),
		Files: cleanup.Files{TempDir: execargs.Getenv(cfg.Environ, "TMPDIR"), OnTrack: cfg.TrackFile},
		done:  make(chan struct{}), jobs: map[uint32]*jobState{0: newJob(0, cfg.JobName, cfg.JobSize)},
		libraries: map[string]bool{}, signalled: map[syscall.Signal]bool{}, oomKills: func() int { return 0 },
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.head = uplink{server: s, joined: make(chan struct{})}
	s.peers = peers{server: s, byNode: map[int]*peer{}, open: map[*link.Link]bool{}}
	s.directory = directory{server: s, neighbours: map[int]string{}}
	s.store = store{server: s, gets: map[*Get]bool{}}
	s.endings = endings{server: s}
	s.spawner = spawner{server: s}
	s.summary = summary{server: s}
	s.monitor = newMonitor(s)
	s.Log.Printf(steplog.Debug, "gompi %s serves %d of the %d ranks of %s", version.Release, cfg.LocalRanks, cfg.JobSize, cfg.JobName)
	return s
}

// Start returns at once and joins the head in the background.
func (s *Server) Start(frontends ...Frontend) {
	s.frontends = frontends
	s.mu.Do(s.summary.start)
	go s.head.run()
}

// WatchNode starts what a simulated server does without: counting the node's out-of-memory kills,
// and letting gompi inspect reach the head from here.
func (s *Server) WatchNode() {
	oomKills := procwatch.WatchOOMKills()
	s.mu.Do(func() { s.oomKills = oomKills })
	if stop, err := inspect.Listen(s.Config.JobName, s.head.relayInspection); err == nil { // a job runs well without it
		context.AfterFunc(s.ctx, stop)
	}
}

// Register announces a rank before it runs and returns its environment: environ without
// another launcher's variables and with this server's. The server takes over pmi, its end of a
// socket pair, which may be nil; unless the environment has PMI_PORT, the host adds PMI_FD for the
// other end. Register never blocks.
func (s *Server) Register(rank int, pmi *os.File, environ []string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pmi != nil {
		defer pmi.Close()
	}
	j := s.jobs[0]
	if rank < 0 || rank >= j.Size || j.Local != nil && !slices.Contains(j.Local, rank) {
		return nil, fmt.Errorf("rank %d does not belong on %s", rank, s.Config.NodeName)
	}
	return s.rankOf(j, rank).register(pmi, environ)
}

// Forking holds back the connections of a registered rank until done is called, which follows Watch.
func (s *Server) Forking(rank int) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.jobs[0].ranks[rank].forking()
}

// Watch tells the server which process a registered rank is, so that it learns of the rank's
// exit. The process must not have been reaped.
func (s *Server) Watch(rank, pid int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.jobs[0].ranks[rank]
	if r == nil || r.pid != 0 {
		return fmt.Errorf("rank %d is not registered, or is already watched", rank)
	}
	if s.Config.WaitsForChildren {
		r.task = procwatch.TaskCgroupOf(pid)
	}
	return r.watch(pid)
}

// Exited passes on a rank's exit status, if the host knows it.
func (s *Server) Exited(rank int, status syscall.WaitStatus) {
	s.mu.Do(func() {
		if r := s.jobs[0].ranks[rank]; r != nil {
			r.status, r.statusKnown = status, true
			r.noteExit()
			s.summary.onExit(r)
		}
	})
}

func (s *Server) hello() hello.Hello {
	return hello.New(hello.Server, procid.ID{Job: s.Config.JobName, Rank: s.Config.Node}, s.Config.NodeName)
}

func (s *Server) localRank(id *wire.Proc) *Rank {
	if j := s.jobs[id.GetJob()]; j != nil && id != nil {
		return j.ranks[int(id.GetRank())]
	}
	return nil
}

// Done is closed once every local rank, spawned ones included, has exited.
func (s *Server) Done() <-chan struct{} { return s.done }

func (s *Server) addJob(def *wire.Job) error {
	j := s.jobs[def.Id]
	if j == nil {
		j = newJob(def.Id, def.Name, 0)
	}
	if err := j.Define(def, s.Config.Node); err != nil {
		return err
	}
	s.jobs[def.Id] = j
	for _, rank := range j.Local {
		s.rankOf(j, rank)
	}
	return nil
}

// Close leaves the head, removes the ranks' files and frees everything.
func (s *Server) Close() {
	deadline := time.Now().Add(grace.ServerClose)
	// Even the end of ranks that never called init matters, to ranks elsewhere that wait for them.
	serial.WaitFor(s.head.joined, grace.ServerClose)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return
	}
	s.head.flush() // so that the summary waits for a verdict on these faults
	summarized := s.summary.leave()
	left := s.leave()
	s.mu.Unlock()
	serial.WaitFor(summarized, time.Until(deadline))
	serial.WaitFor(left, time.Until(deadline))

	s.mu.Lock()
	s.closed = true
	s.cancel()
	s.removeFiles()
	links := s.peers.stop()
	if s.head.link != nil {
		links = slices.Insert(links, 0, s.head.link)
	}
	for _, r := range s.ranks {
		r.freeResources()
	}
	s.mu.Unlock()
	for _, l := range links {
		l.Close(deadline)
	}
	for _, f := range s.frontends {
		f.Close(deadline)
	}
	s.Log.Printf(steplog.Debug, "server done after %v and %d fences", steplog.Since(s.began), s.fencesDone)
	s.Log.Calls.Drain()
}

// leave gives the head the last reports, and the data that ranks elsewhere may still ask for.
// If a fault is being judged, the head answers only after the verdict, which is logged here.
// A host that relays keeps no log, and outlives the job, so its server need not wait for that.
func (s *Server) leave() <-chan struct{} {
	leave := &wire.Leave{}
	room := wire.MaxKeptData
	for _, r := range s.ranks {
		if r.job.Parent != nil {
			r.kill()
		}
		r.markGone()
		room -= len(r.exported.GetValues())
		if r.exported != nil && room >= 0 && s.step.Nodes > 1 && r.job.Size <= maxKeptRanks {
			leave.Data = append(leave.Data, r.exported)
		}
	}
	s.head.flush()
	left := make(chan struct{})
	m := &wire.Message{Body: &wire.Message_Leave{Leave: leave}}
	if s.active && s.Config.HeadRelay == nil || s.failed || s.hasRefused {
		s.head.ask(m, func(*wire.Reply) { close(left) })
	} else {
		s.head.tell(m)
		close(left)
	}
	s.failed = true
	return left
}

// activate runs when the first rank calls init. Until then the server opens no port to the network.
func (s *Server) activate() {
	if s.active {
		return
	}
	s.active = true
	s.Log.Printf(steplog.Debug, "first rank called init after %v", steplog.Since(s.began))
	if s.head.err != nil {
		s.failWithoutHead()
		return
	}
	if endpoint, ok := s.peers.listen(); ok {
		s.head.tell(&wire.Message{Body: &wire.Message_Active{Active: &wire.Active{Endpoint: endpoint}}})
	}
}

// startTicks is called by whatever begins to wait. Waits are counted in ticks, not read from a
// clock, so time spent suspended does not count.
func (s *Server) startTicks() {
	if !s.ticking {
		s.ticking = true
		s.mu.After(grace.Tick, s.tick)
	}
}

func (s *Server) tick() {
	s.ticking = false
	if s.closed || s.failed {
		return
	}
	undecided := s.endings.tick()
	inFence := s.fences.Tick()
	inGet := s.store.tick()
	if undecided || inFence || inGet {
		s.startTicks()
	}
}

// removeFiles also removes what another MPI leaves behind if it does not finalize.
func (s *Server) removeFiles() {
	s.Files.RemoveAll(s.Log)
	unfinished := func(r *Rank) bool { return r.Running() && !r.isGo }
	if slices.ContainsFunc(s.ranks, unfinished) {
		cleanup.SweepSegments()
	}
}
