package core

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/agree"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/audit"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Config says how a session runs. Only Policy is required.
type Config struct {
	Policy ErrorPolicy
	// OwnsProcess says that the process ends with the session. Any rank's death, and
	// any failure to close, then ends the job, and closing leaves memory to the kernel.
	OwnsProcess bool
	// Synchronous makes every send of the program's wait until it is matched.
	Synchronous bool
	// FindUnreceived has Close look for messages that were never received. All ranks must set it alike.
	FindUnreceived bool
	// MainFunction names what the rank's main goroutine runs, if that is not main.main.
	MainFunction string
	// Program is set if the program is not written in Go, so that goroutines tell nothing of it.
	Program Program
	// Reword, if set, puts a message that ends the job into the terms of the program's language.
	Reword func(string) string
	// InProcess, if set, is the job, of which the session is the given Rank.
	// Otherwise the process finds its job and its settings from its environment.
	InProcess *InProcessJob
	Rank      int
}

// An InProcessJob is a job whose ranks are goroutines of this process. Whoever makes
// it takes the launcher's part: it hears of aborts, and watches for stalls.
type InProcessJob struct {
	*ess.MemoryJob
	settings settings.Settings
}

// NewInProcessJob makes a job with one rank for each entry of nodeOf, which places it on a pretend node.
func NewInProcessJob(nodeOf []int) *InProcessJob {
	return &InProcessJob{MemoryJob: ess.NewMemoryJob(nodeOf), settings: settings.Defaults()}
}

// A Session is one rank's part in a job.
type Session struct {
	config   Config
	settings settings.Settings
	env      *ess.Handle
	e        *engine.Engine
	reach    map[string]transport.Reach // of each open transport, by name
	world    *Comm

	collectives *coll.Table
	agreements  *agree.Table
	windows     rma.Table
	contacts    contactBook
	parent      parentLink
	subsetIDs   subsetIDs
	linking     sync.Mutex // held while the communicators of a join are made, or given up
	hosts       sync.Map   // of peer index to string

	profile     *profile.Recorder // nil unless profiling
	profileComm *Comm
	unreceived  error // see Unreceived

	closing, closed atomic.Bool
}

// Open joins the job that launched this process, or makes a job of one rank if nothing did.
func Open(ctx context.Context, config Config) (*Session, error) {
	s := &Session{config: config}
	if err := s.open(ctx); err != nil {
		return nil, fmt.Errorf("%s%w", Prefix, err)
	}
	return s, nil
}

// OpenOrExit is Open for a session that owns its process. A failure ends the
// process, with one message for all the ranks that share its cause.
func OpenOrExit(config Config) *Session {
	config.OwnsProcess = true
	s := &Session{config: config}
	if err := s.open(context.Background()); err != nil {
		if s.env != nil {
			s.env.Abort(ExitFailure, err.Error())
		}
		exitUnjoined(err)
	}
	s.e.Lock()
	defer s.e.Unlock()
	s.e.OnFailure(s.endAfterFailure)
	return s
}

func (s *Session) open(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.findJob(ctx); err != nil {
		return err
	}
	var fault func(address uintptr)
	if s.config.Program != nil {
		fault = s.config.Program.Fault
	}
	s.e = engine.New(engine.Config{
		MainFunction: s.mainFunction(),
		Job:          s.env.Job, Rank: s.env.Rank, Size: s.env.Size, NodeOf: s.env.NodeOf,
		Address: s.addressOf, HasClosed: s.env.HasClosed, Unneeded: s.contacts.remove, Linked: s.noteLink,
		RequestFailed: s.onRequestError, Working: s.programWorks,
		Tester: s.config.Program, Front: s.config.Program, Fault: fault,
		Synchronous: s.config.Synchronous, SharedProcess: s.config.InProcess != nil, ToldOfDeaths: s.env.HasHead(),
	})
	err := s.startTransports()
	if err == nil {
		err = s.env.Commit(ctx)
	}
	if err != nil {
		_ = s.e.Stop() // err says more
		return fmt.Errorf("%s cannot start: %w", s.who(), explainLimit(err))
	}
	mismatch := func(err error) { _ = s.report("", NoRank, AnyTag, err) }
	s.collectives = coll.NewTable(s.e, s.env.Layout, audit.Job{Size: s.env.Size, Host: s.env.Host, Mismatch: mismatch})
	s.windows.Await = s.collectives.Await
	s.agreements = agree.NewTable(s.e, agree.Config{Mismatch: mismatch, SeekProof: s.seekProof})
	s.serveAsWitness()
	s.serveSubsetIDs()
	s.serveFailedJoins()
	s.trackUnreceived()
	s.startProfile()
	s.world = s.newComm(engine.WorldID, s.env.Rank, engine.FirstPeers(s.env.Size), "")
	s.env.Watch(s.onEvent)
	if s.config.InProcess == nil {
		s.watchForStalls()
	}
	return nil
}

// findJob sets the session's settings and environment.
func (s *Session) findJob(ctx context.Context) (err error) {
	if job := s.config.InProcess; job != nil {
		s.settings = job.settings
		s.env = job.Handle(s.config.Rank)
		return nil
	}
	s.settings, err = settings.Load(os.Environ())
	if err == nil {
		s.env, err = joinJob(ctx, ess.Options{Settings: s.settings, Survives: !s.config.OwnsProcess})
	} else if s.config.OwnsProcess {
		// Joining lets the launcher print err once, where every rank would otherwise.
		s.env, _ = joinJob(ctx, ess.Options{Settings: s.settings})
	}
	return err
}

func (s *Session) onEvent(ev ess.Event) {
	if ev.Kind != ess.RanksFailed {
		return
	}
	s.e.Lock()
	defer s.e.Unlock()
	for _, rank := range ev.Ranks {
		s.e.Fail(s.e.PeerOf(procid.ID{Job: ev.Job, Rank: rank}), errors.New(ev.Reason))
	}
}

// World returns the communicator that holds every rank of the job.
func (s *Session) World() *Comm { return s.world }

// Activity returns what the rank is doing, for a stall report.
func (s *Session) Activity() stall.Activity { return s.e.Activity() }
