package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/harness"
	"github.com/gompi-hpc/gompi/mpilib/internal/profile"
	"github.com/gompi-hpc/gompi/mpilib/internal/rma"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Option adjusts [Main] or [Init]. There are none yet: see the GOMPI_* settings.
type Option struct{ _ [0]func() }

// Session is one rank's part in a job.
type Session struct {
	e        *engine.Engine
	env      *ess.Handle
	settings settings.Settings
	world    *Comm
	prof     *profile.Recorder // nil unless profiling
	colls    collSession
	windows  rma.Host

	underMain bool
	test      *harness.Rank // nil unless the rank is a goroutine of a test
	lenient   bool          // a test judges its errors by itself
	closing   atomic.Bool
	faults    faultLog
	hosts     sync.Map // of peer index to string

	mu      sync.Mutex
	closers []func(context.Context) error
}

// sessionHooks run at the end of Init. Files add theirs from an init function.
var sessionHooks []func(*Session)

// Init joins the job that launched this process, or makes a job of one rank if
// nothing did. A process that is one of several tasks but has no way to find the
// others gets [ErrNoLauncher].
//
// Unlike [Main], Init leaves it to the caller what to do when another rank dies.
// The caller must end with [Session.Close] or [Comm.Abort].
func Init(ctx context.Context, opts ...Option) (*Session, error) {
	s := new(Session)
	if err := s.open(ctx); err != nil {
		return nil, fmt.Errorf("%s%w", prefix, err)
	}
	return s, nil
}

func (s *Session) open(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	test := harness.From(ctx)
	if s.lenient = test != nil; test != nil && test.Env != nil {
		s.test, s.settings, s.env = test, settings.Defaults(), test.Env
	} else if s.settings, err = settings.Load(os.Environ()); err != nil {
		return s.refuseSettings(ctx, err)
	} else if s.env, err = ess.Open(ctx, ess.Options{Settings: s.settings, Survives: !s.underMain}); err != nil {
		return err
	}
	s.e = engine.New(engine.Config{
		Job: s.env.Job, Rank: s.env.Rank, Size: s.env.Size, NodeOf: s.env.NodeOf,
		Address: s.addressOf, Linked: s.noteLink,
		Synchronous: test != nil && test.Synchronous, SharedProcess: s.test != nil,
	})
	if test != nil {
		test.Engine = s.e
	}
	if err = s.startTransports(); err == nil {
		err = s.env.Commit(ctx)
	}
	if err != nil {
		_ = s.e.Stop() // err says more
		return fmt.Errorf("%s cannot start: %w", s.who(), explainLimit(err))
	}
	s.world = s.newComm(engine.WorldID, s.env.Rank, nil)
	s.env.Watch(s.onEvent)
	s.startCollectives()
	for _, hook := range sessionHooks {
		hook(s)
	}
	return nil
}

// refuseSettings joins the job if it can, only so that Main can have the
// launcher print err once, where every rank would otherwise.
func (s *Session) refuseSettings(ctx context.Context, err error) error {
	if s.underMain {
		s.env, _ = ess.Open(ctx, ess.Options{Settings: s.settings})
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
		s.e.Fail(s.e.PeerOf(transport.Identity{Job: ev.Job, Rank: rank}), errors.New(ev.Reason))
	}
}

// World returns the communicator that holds every rank of the job.
func (s *Session) World() *Comm { return s.world }

// onClose has f run at the start of Close, the last one added first.
func (s *Session) onClose(f func(context.Context) error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, f)
}

// Close ends this rank's part in the job. It waits until every other rank has
// called Close or died, and meanwhile tells those that still wait for this rank
// that they wait in vain. Operations that are still pending end with [ErrClosed].
//
// If the program has dropped an error that shows it to be wrong, Close aborts
// the job with that error.
func (s *Session) Close(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return s.world.opError("Close", NoRank, AnyTag, err)
	}
	if s.closing.Swap(true) {
		return s.world.opError("Close", NoRank, AnyTag, errClosedTwice)
	}
	s.abortIfFaulty()
	s.mu.Lock()
	closers := s.closers
	s.mu.Unlock()
	var err error
	for i := len(closers) - 1; i >= 0; i-- {
		err = errors.Join(err, closers[i](ctx))
	}
	s.colls.sendFinal()
	s.e.Lock()
	s.e.Finish()
	s.e.Unlock()
	if disagreement := s.colls.verify(ctx); disagreement != nil {
		err = errors.Join(err, s.world.opError("Close", NoRank, AnyTag, disagreement))
		if !s.lenient && isFault(disagreement) {
			s.abort(exitFailure, err)
		}
	}
	if err != nil && s.underMain {
		s.fail(err)
	}
	whole, last := s.outlastPeers(ctx)
	if exitsNow := s.underMain && whole && last == nil; !exitsNow { // the kernel frees it all faster
		last = errors.Join(last, s.e.Stop())
	}
	last = errors.Join(last, s.env.Finalize(context.WithoutCancel(ctx)))
	return errors.Join(err, s.world.opError("Close", NoRank, AnyTag, last))
}

// outlastPeers keeps this rank's links and memory for as long as another may need them.
// It reports whether the whole job met in the launcher's barrier.
func (s *Session) outlastPeers(ctx context.Context) (whole bool, err error) {
	fence, giveUp := context.WithCancel(ctx)
	defer giveUp()
	s.e.Lock()
	s.e.OnFailure(func(peer int) {
		if peer < s.env.Size {
			giveUp() // other launchers than ours would leave the fence hanging
		}
	})
	survivors := s.newRollCall(giveUp)
	whole = len(s.world.c.Failed()) == 0
	if whole && s.env.FragileFence {
		whole = s.muster(fence) == nil
	}
	s.e.Unlock()
	whole = whole && s.env.Fence(fence) == nil
	s.e.Lock()
	defer s.e.Unlock()
	if !whole {
		if err := survivors.attend(ctx); err != nil {
			return false, err
		}
	}
	if err := s.e.Linger(ctx, whole); err != nil || whole {
		return whole, err
	}
	return false, ctx.Err()
}
