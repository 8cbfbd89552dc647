package core

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

func (s *Session) mainFunction() string { return cmp.Or(s.config.MainFunction, stall.MainFunction) }

// PollingLoops describes the loop in which Activity last found the rank polling, if it found one.
func (s *Session) PollingLoops() []stall.Loop { return s.e.PollingLoops() }

// A Program tells stall reports about code in another language. Any goroutine may ask it.
type Program interface {
	// Working reports whether the program has work under way outside the library.
	Working() bool
	// MaySend reports whether the program could start a send while a receive waits.
	MaySend() bool
	// WorksBeside reports whether a program that polls in the given loop has work as well.
	WorksBeside(loop stall.Loop) bool
	// Fault ends the job, because a goroutine of the library's has touched a bad address.
	Fault(address uintptr)
	// Annotate adds the program's own call and line to what the rank waits for.
	Annotate(waits []stall.Wait)

	engine.Tester
	engine.Front
}

// programWorks reports whether the program has work under way.
func (s *Session) programWorks() bool {
	if s.config.Program != nil {
		return s.config.Program.MaySend()
	}
	_, working := stall.Working(s.mainFunction())
	return working
}

// watchForStalls answers to the job's head or, where there is none, to rank 0.
func (s *Session) watchForStalls() {
	ctx := s.e.Lifetime()
	var watcher *stall.Watcher
	working := func() (string, bool) { return stall.WorkingBeside(s.PollingLoops(), s.mainFunction()) }
	var annotate func([]stall.Wait)
	if p := s.config.Program; p != nil {
		working = func() (string, bool) {
			if loops := s.PollingLoops(); len(loops) > 0 {
				return "", p.WorksBeside(loops[0])
			}
			return "", p.Working()
		}
		annotate = p.Annotate
	}
	if s.env.HasHead() {
		watcher = stall.NewWatcher(s.e.Activity, stall.MaxPayload/4, func(payload []byte) {
			_ = s.env.SendToHead(ctx, stall.Topic, payload) // a lost server is reported elsewhere
		})
		watcher.Working, watcher.Annotate = working, annotate
		s.env.OnMessage(stall.Topic, watcher.Receive)
	} else {
		watcher = stall.NewWatcher(s.e.Activity, engine.MaxActive, func(payload []byte) { s.sendActive(0, engine.TopicStallAnswer, payload) })
		watcher.Working, watcher.Annotate = working, annotate
		s.e.Lock()
		s.e.HandleActive(engine.TopicStallQuestion, func(_ int, payload []byte) { go watcher.Receive(append([]byte(nil), payload...)) })
		s.e.Unlock()
		if s.env.Rank == 0 {
			go s.newStallCoordinator().Run(ctx)
		}
	}
	go watcher.Run(ctx, s.settings)
}

func (s *Session) newStallCoordinator() *stall.Coordinator {
	c := stall.NewCoordinator(stall.Job{
		Label: "the job", Settings: s.settings,
		Roster: func(ctx context.Context, _ stall.Query) []stall.Rank {
			ranks := make([]stall.Rank, s.env.Size)
			for rank := range ranks {
				host := s.env.HostOf(ctx, procid.ID{Job: s.env.Job, Rank: rank})
				ranks[rank] = stall.Rank{Rank: rank, Host: host, Status: stall.Status{Answers: true}}
			}
			return ranks
		},
		Ask: func(payload []byte) {
			for rank := range s.env.Size {
				s.sendActive(rank, engine.TopicStallQuestion, payload)
			}
		},
		Say:  func(text string) { fmt.Fprintln(os.Stderr, Prefix+text) },
		Fail: func(text string) { s.env.Abort(ExitFailure, text) },
	})
	s.e.Lock()
	defer s.e.Unlock()
	s.e.HandleActive(engine.TopicStallAnswer, c.Receive)
	return c
}

func (s *Session) sendActive(rank int, topic engine.Topic, payload []byte) {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.SendActive(rank, topic, payload)
}
