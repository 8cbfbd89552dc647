package server

import (
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankmark"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/procwatch"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/server/fence"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// Rank is a rank on this node. Through a script, it may run several MPI programs in turn:
// each run lasts from Init to Finalize.
type Rank struct {
	Number   int
	NodeRank int // among the node's ranks of all jobs

	server *Server
	job    *jobState
	process
	exitSeen   chan struct{} // closed when the process has exited
	registered bool
	launched   bool // it is spawned, and counts among those remaining
	cancelled  bool // its spawn failed elsewhere, so its end is not reported
	gone       bool
	closers    []io.Closer // see CloseWhenGone

	phase wire.RankState_Phase
	run   uint32 // how many times it has called init
	runState
	requests    []string // see WaitIn
	lastRefusal string

	committed *RankData      // for this node
	exported  *wire.RankData // for other nodes
	readers   []func()
	unshared  wire.Pairs // put through PMI since the last barrier
}

// runState starts afresh at each Init.
type runState struct {
	client     Client // nil unless it is connected and takes events
	caller     procwatch.Caller
	connected  bool
	library    string
	isGo       bool
	survives   bool
	accounted  bool // the run's end has been reported
	heldUp     bool // it has been reported as waiting for a rank that has ended
	running    time.Duration
	dyingSince time.Time
	polls      int
}

func (s *Server) rankOf(j *jobState, number int) *Rank {
	if j.ranks[number] == nil {
		j.ranks[number] = &Rank{Number: number, NodeRank: len(s.ranks), server: s, job: j, exitSeen: make(chan struct{})}
		s.ranks = append(s.ranks, j.ranks[number])
	}
	return j.ranks[number]
}

// Job needs no mutex. Only the job's name and size are valid before Init has succeeded.
func (r *Rank) Job() *jobmap.Job { return r.job.Job }

// PID is the process that the host started, or 0. It may be a script around the MPI program.
func (r *Rank) PID() int { return r.pid }

// Exited is closed when that process has exited. It needs no mutex.
func (r *Rank) Exited() <-chan struct{} { return r.exitSeen }

// Running reports whether the rank has called init, and not finalize.
func (r *Rank) Running() bool { return r.phase == wire.RankState_RUNNING }

// Run counts the MPI programs that the rank has started.
func (r *Rank) Run() uint32 { return r.run }

// Client is the connection that Init was given, until that ends or finalizes.
func (r *Rank) Client() Client { return r.client }

// Library describes what the rank's latest run is built with.
func (r *Rank) Library() string { return r.library }

// CloseWhenGone closes c once the rank is gone for good, or the server closes.
func (r *Rank) CloseWhenGone(c io.Closer) { r.closers = append(r.closers, c) }

func (r *Rank) wireID() *wire.Proc { return &wire.Proc{Job: r.job.ID, Rank: uint32(r.Number)} }

func (r *Rank) String() string {
	if r.job.ID != 0 {
		return fmt.Sprintf("rank %d of %s", r.Number, r.job.Name)
	}
	return fmt.Sprintf("rank %d", r.Number)
}

// Logf logs a line about the rank. It needs no mutex.
func (r *Rank) Logf(at steplog.Level, format string, args ...any) {
	if r.server.Log.Wants(at) {
		r.server.Log.Printf(at, "%v: %s", r, fmt.Sprintf(format, args...))
	}
}

func (r *Rank) register(pmi *os.File, environ []string) (_ []string, err error) {
	if r.registered || r.server.closed {
		return nil, fmt.Errorf("%v is already registered, or its server has closed", r)
	}
	for _, f := range r.server.frontends {
		environ, err = f.Register(r, pmi, environ)
		if err != nil {
			return nil, err
		}
	}
	r.registered = true
	return environ, nil
}

// Init starts a run, as a rank calls init. The server must have joined or failed to.
// client is nil if the protocol has no events.
func (r *Rank) Init(library string, client Client, caller procwatch.Caller, isGo bool) error {
	s := r.server
	s.activate()
	switch {
	case s.head.err != nil || s.failed || s.closed:
		return ErrJobEnding
	case r.gone:
		return wire.Refuse(pmix.StatusNoPermission, "the rank has exited, and a process that it left behind may not take its place")
	case r.phase == wire.RankState_RUNNING && r.connected:
		return wire.Refuse(pmix.StatusExists, "the rank is already running an MPI program; start another with its own srun or gompi run, or with MPI_Comm_spawn")
	case r.phase == wire.RankState_RUNNING:
		r.reportDeath()
		return ErrJobEnding
	}
	r.phase = wire.RankState_RUNNING
	r.run++
	r.runState = runState{client: client, caller: caller, connected: true, library: steplog.Printable(library), isGo: isGo}
	r.Logf(steplog.Debug2, "init with %s", library)
	s.summary.onInit(r)
	if !isGo {
		s.startMonitor()
		r.clearMark()
	}
	if len(s.endings.all) > 0 {
		s.startTicks()
	}
	return nil
}

// clearMark lets the helpers of the running program run alone. A Go rank does this for itself.
func (r *Rank) clearMark() {
	pid := r.caller.Find(r.pid)
	if pid != 0 {
		rankmark.Clear(pid)
	}
}

// Finalize ends a run. Slurm ends a node's processes with its own last task, so for the
// last rank of the first job, done waits until the spawned ranks here are gone.
func (r *Rank) Finalize(done func()) {
	s := r.server
	r.client, r.connected = nil, false
	if r.phase != wire.RankState_RUNNING {
		done()
		return
	}
	r.phase = wire.RankState_FINALIZED
	r.Logf(steplog.Debug2, "finalize")
	r.reportEnding(&wire.Ending{How: wire.Ending_FINALIZED})
	defer r.checkDeath() // a Go rank need not wait, and may have exited already
	last := !slices.ContainsFunc(s.ranks, func(q *Rank) bool { return q.job.ID == 0 && q.phase == wire.RankState_RUNNING && !q.gone })
	if r.job.ID == 0 && last {
		s.Log.Printf(steplog.Debug, "last rank finalized after %v", steplog.Since(s.began))
		if s.hasSpawnedRanks() {
			s.afterSpawned = append(s.afterSpawned, done)
			return
		}
	}
	done()
}

// askHead passes a rank's request to the head.
func (r *Rank) askHead(what string, m *wire.Message, done func(*wire.Reply)) {
	answered := r.WaitIn(what)
	r.server.head.ask(m, func(r *wire.Reply) {
		answered()
		done(r)
	})
}

// The waits by which a rank shows that it needs a rank which never called init.
const (
	NodeAttributeWait = "get of a node attribute"
	lookupWait        = "lookup"
)

// WaitIn records a wait that is neither a fence nor a get.
func (r *Rank) WaitIn(what string) (answered func()) {
	r.requests = append(r.requests, what)
	r.server.startTicks()
	return func() {
		i := slices.Index(r.requests, what)
		r.requests = slices.Delete(r.requests, i, i+1)
	}
}

// Declare tells the head what the rank is built with, once for each node and library.
func (r *Rank) Declare(l *wire.Library) {
	r.library = l.Description
	l.Proc, l.Run = r.wireID(), r.run
	if key := fmt.Sprint(r.job.ID, r.run, l.Description); !r.server.libraries[key] {
		r.server.libraries[key] = true
		r.Logf(steplog.Debug, "uses %s", l.Description)
		r.server.head.tell(&wire.Message{Body: &wire.Message_Library{Library: l}})
	}
}

// Announce takes what a Go rank says of itself. It need not share a protocol with the server,
// which it reaches through PMIx, but it must with its peers.
func (r *Rank) Announce(a pmix.Announcement) {
	r.survives = a.Survives
	r.Declare(goLibrary(a))
	if a.Release != version.Release {
		r.Logf(steplog.Debug2, "is built with gompi %s, and its server is %s", a.Release, version.Release)
	}
	for _, e := range r.server.endings.all {
		r.announceEnding(e)
	}
}

func goLibrary(a pmix.Announcement) *wire.Library {
	return &wire.Library{
		Family: "gompi", OldestProtocol: a.ProtocolMin, NewestProtocol: a.ProtocolMax,
		Description: steplog.Printable(fmt.Sprintf("gompi %s (protocol %s)", a.Release, protocolRange(a.ProtocolMin, a.ProtocolMax))),
	}
}

func protocolRange(oldest, newest uint32) string {
	if oldest == newest {
		return fmt.Sprint(oldest)
	}
	return fmt.Sprintf("%d-%d", oldest, newest)
}

// RankStates says what each of the node's ranks is doing, by node rank. It needs the mutex.
func (s *Server) RankStates() (states []*wire.RankState) {
	for _, r := range s.ranks {
		state := &wire.RankState{Proc: r.wireID(), Pid: uint32(r.pid), Phase: r.phase, Run: r.run, Gone: r.gone, Library: r.library}
		state.Stopped = !r.gone && r.stopped()
		if len(r.requests) > 0 {
			state.WaitsIn = r.requests[0]
		}
		states = append(states, state)
	}
	for g := range s.store.gets {
		states[g.asker.NodeRank].WaitsIn = fmt.Sprintf("get from rank %d", g.Rank)
	}
	s.fences.Describe(func(id fence.Rank) *wire.RankState { return states[s.jobs[id.Job].ranks[id.Number].NodeRank] })
	return states
}
