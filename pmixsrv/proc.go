package pmixsrv

import (
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/socket"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// abortHold is how long a rank that aborts is kept waiting. If it died at once,
// its peers could fail before the abort was known, and be blamed.
const abortHold = 3 * time.Second

// proc is a rank on this node. Through a script, it may run several MPI programs in turn.
type proc struct {
	server   *Server
	job      *job
	rank     int
	nodeRank int
	process
	exitSeen   chan struct{} // closed when the process has exited
	registered bool
	launched   bool // it is spawned, and counts among those remaining
	cancelled  bool // its spawn failed elsewhere, so its end is no news
	pmiConn    net.Conn

	phase        wire.RankState_Phase
	run          uint32  // how many times it has called init
	client       *client // its PMIx connection
	connected    bool    // by PMIx or PMI
	library      string
	isGo         bool
	survives     bool
	excused      bool // its end has been accounted for
	suspectSince time.Time
	polls        int
	gone         bool
	blocked      bool // it has been reported as held up
	running      time.Duration
	requests     []string // see waitIn

	committed   *rankData      // for this node
	exported    *wire.RankData // for other nodes
	readers     []func()
	unshared    []*wire.Pair // put through PMI since the last barrier
	fenceCounts map[uint64]uint32
}

func (s *Server) procOf(j *job, rank int) *proc {
	if j.procs[rank] == nil {
		j.procs[rank] = &proc{
			server: s, job: j, rank: rank, nodeRank: len(s.procs),
			fenceCounts: map[uint64]uint32{}, exitSeen: make(chan struct{}),
		}
		s.procs = append(s.procs, j.procs[rank])
	}
	return j.procs[rank]
}

func (p *proc) id() *wire.Proc { return &wire.Proc{Job: p.job.id, Rank: uint32(p.rank)} }

func (p *proc) String() string {
	if p.job.id != 0 {
		return fmt.Sprintf("rank %d of %s", p.rank, p.job.name)
	}
	return fmt.Sprintf("rank %d", p.rank)
}

func (p *proc) logf(at level, format string, args ...any) {
	if p.server.log.wants(at) {
		p.server.log.printf(at, "%v: %s", p, fmt.Sprintf(format, args...))
	}
}

// Register announces a rank before it runs and returns its environment: environ without
// another launcher's variables and with this server's. The server takes over pmi, its end of a
// socket pair, which may be nil; the host adds PMI_FD for the other end. Register never blocks.
func (s *Server) Register(rank int, pmi *os.File, environ []string) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pmi != nil {
		defer pmi.Close()
	}
	j := s.jobs[0]
	if rank < 0 || rank >= j.size || j.local != nil && !slices.Contains(j.local, rank) {
		return nil, fmt.Errorf("rank %d does not belong on %s", rank, s.cfg.NodeName)
	}
	return s.procOf(j, rank).register(pmi, environ)
}

func (p *proc) register(pmi *os.File, environ []string) ([]string, error) {
	if p.registered || p.server.closed {
		return nil, fmt.Errorf("%v is already registered, or its server has closed", p)
	}
	if pmi != nil {
		conn, err := socket.FileConn(pmi)
		if err != nil {
			return nil, fmt.Errorf("cannot serve PMI to %v: %w", p, netif.ExplainLimit(err))
		}
		p.pmiConn = conn
		go func() {
			p.server.servePMI(p, conn)
			_ = conn.Close()
			p.server.locked(func() {
				if p.client == nil {
					p.disconnected()
				}
			})
		}()
	}
	p.registered = true
	return p.environment(environ), nil
}

// begin starts a run, as a rank calls init. The server must have joined or failed to.
func (p *proc) begin(library string) error {
	s := p.server
	s.activate()
	switch {
	case s.headErr != nil || s.ending || s.closed:
		return errJobEnding
	case p.gone:
		return refuse(pmix.StatusNoPermission, "%v has exited, and a process that it left behind may not take its place", p)
	case p.phase == wire.RankState_RUNNING && p.connected:
		return refuse(pmix.StatusExists, "%v is already running an MPI program; start another with its own srun", p)
	case p.phase == wire.RankState_RUNNING:
		p.fail()
		return errJobEnding
	}
	p.phase, p.connected, p.library = wire.RankState_RUNNING, true, printable(library)
	p.run++
	p.suspectSince = time.Time{}
	p.isGo, p.survives, p.excused, p.blocked, p.running = false, false, false, false, 0
	p.logf(debug2, "init with %s", library)
	if len(s.endings) > 0 {
		s.startClock()
	}
	return nil
}

var errJobEnding = &pmix.Refusal{Status: pmix.StatusLostConnection, Reason: "the job is ending"}

// finish ends a run. Slurm ends a node's processes with its own last task, so done waits
// if the rank is the last to stand between that and spawned ranks.
func (p *proc) finish(done func()) {
	s := p.server
	if p.phase != wire.RankState_RUNNING {
		done()
		return
	}
	p.phase = wire.RankState_FINALIZED
	p.logf(debug2, "finalize")
	s.noteEnding(p, &wire.Ending{How: wire.Ending_FINALIZED})
	defer p.suspect() // a Go rank need not wait, and may have exited already
	last := !slices.ContainsFunc(s.procs, func(q *proc) bool { return q.job.id == 0 && q.phase == wire.RankState_RUNNING && !q.gone })
	if p.job.id == 0 && last {
		s.log.printf(debug, "last rank finalized after %v", since(s.began))
		if s.hasSpawnedRanks() {
			s.whenIdle = append(s.whenIdle, done)
			return
		}
	}
	done()
}

func (p *proc) raiseAbort(code int, message string) {
	if p.excused {
		return
	}
	p.excused = true
	fault := &wire.Fault{Kind: wire.Fault_ABORTED, Job: p.job.id, Ranks: fmt.Sprint(p.rank), ExitCode: int32(code & 0xff)}
	if code != 0 && fault.ExitCode == 0 {
		fault.ExitCode = 1 // a multiple of 256 must not pass for success
	}
	// A Go rank words its own faults. Without its name, those of many ranks can be merged.
	own, named := strings.CutPrefix(message, fmt.Sprintf("rank %d on %s", p.rank, p.server.cfg.NodeName))
	switch {
	case p.isGo && named && (strings.HasPrefix(own, " ") || strings.HasPrefix(own, ":")):
		fault.Text = strings.TrimPrefix(own, " ")
	case p.isGo && (strings.HasPrefix(message, "rank ") || strings.HasPrefix(message, "ranks ")):
		fault.Ranks, fault.Text = "", message
	default:
		fault.Text = abortText(code, message)
	}
	fault.Text = printable(fault.Text)
	p.server.raise(fault)
}

// request passes a rank's request to the head.
func (p *proc) request(what string, m *wire.Message, done func(*wire.Reply)) {
	answered := p.waitIn(what)
	p.server.askHead(m, func(r *wire.Reply) {
		answered()
		done(r)
	})
}

// waitIn records a wait that is neither a fence nor a get.
func (p *proc) waitIn(what string) (answered func()) {
	p.requests = append(p.requests, what)
	p.server.startClock()
	return func() {
		i := slices.Index(p.requests, what)
		p.requests = slices.Delete(p.requests, i, i+1)
	}
}

func (s *Server) survey() (states []*wire.RankState) {
	of := map[*proc]*wire.RankState{}
	for _, p := range s.procs {
		state := &wire.RankState{Proc: p.id(), Pid: uint32(p.pid), Phase: p.phase, Gone: p.gone, Library: p.library}
		state.Stopped = !p.gone && p.stopped()
		if len(p.requests) > 0 {
			state.WaitsIn = p.requests[0]
		}
		of[p], states = state, append(states, state)
	}
	for g := range s.gets {
		of[g.asker].WaitsIn = fmt.Sprintf("get from rank %d", g.rank)
	}
	for _, f := range s.fences {
		for _, w := range f.waiters {
			if of[w.proc].Fences = append(of[w.proc].Fences, f.id.wire()); w.waits() {
				of[w.proc].WaitsIn = f.kind
			}
		}
	}
	return states
}
