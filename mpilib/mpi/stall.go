package mpi

import (
	"context"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/stall"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// The active messages of stall reports, under a launcher with no head of ours.
const (
	topicStallQuestion = 220 + iota
	topicStallAnswer
)

func init() { sessionHooks = append(sessionHooks, (*Session).watchForStalls) }

// watchForStalls answers to the job's head or, where there is none, to rank 0.
func (s *Session) watchForStalls() {
	if s.test != nil {
		return // mpitest has its own limit, and fails the test
	}
	ctx := s.e.Lifetime()
	var watcher *stall.Watcher
	if s.env.HasHead() {
		watcher = stall.NewWatcher(s.e.Activity, stall.MaxPayload/4, func(payload []byte) {
			_ = s.env.SendToHead(ctx, stall.Topic, payload) // a lost server is reported elsewhere
		})
		s.env.OnMessage(stall.Topic, watcher.Receive)
	} else {
		watcher = stall.NewWatcher(s.e.Activity, engine.MaxActive, func(payload []byte) { s.sendActive(0, topicStallAnswer, payload) })
		s.e.Lock()
		s.e.HandleActive(topicStallQuestion, func(_ int, payload []byte) { go watcher.Receive(append([]byte(nil), payload...)) })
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
		Roster: func(ctx context.Context) []stall.Rank {
			ranks := make([]stall.Rank, s.env.Size)
			for rank := range ranks {
				ranks[rank] = stall.Rank{Rank: rank, Host: s.env.HostOf(ctx, ess.Proc{Job: s.env.Job, Rank: rank}), Answers: true}
			}
			return ranks
		},
		Ask: func(payload []byte) {
			for rank := range s.env.Size {
				s.sendActive(rank, topicStallQuestion, payload)
			}
		},
		Say:  func(text string) { fmt.Fprintln(os.Stderr, prefix+text) },
		Fail: func(text string) { s.env.Abort(exitFailure, text) },
	})
	s.e.Lock()
	defer s.e.Unlock()
	s.e.HandleActive(topicStallAnswer, c.Receive)
	return c
}

func (s *Session) sendActive(rank int, topic uint8, payload []byte) {
	s.e.Lock()
	defer s.e.Unlock()
	s.e.SendActive(rank, topic, payload)
}
