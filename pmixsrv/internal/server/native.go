package server

import (
	"errors"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/sampler"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/steplog"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
)

// The server around package native, which watches the ranks of other MPIs.

var errNoSampler = errors.New("this host has no sampler")

func newMonitor(s *Server) *native.Monitor {
	var makeRoom sync.Once
	return native.NewMonitor(s.ctx, native.Config{
		Period: stall.FirstLimit(s.settings),
		Ptrace: s.settings.StallPtrace,
		Start: func() (native.Sampler, error) {
			if !s.Config.ServesSampler {
				return nil, errNoSampler
			}
			makeRoom.Do(debug.FreeOSMemory) // what the start of the ranks has left behind
			return native.StartSampler(s.Config.Environ, s.settings.StallPtrace)
		},
		Running: func() (ranks []sampler.Rank) {
			s.mu.Do(func() { ranks = s.samplerRanks((*Rank).runsNative) })
			return ranks
		},
		Alarm: func(waiting []int) { s.mu.Do(func() { s.reportStall(waiting) }) },
		SilentFiles: func(cause string) {
			m := &wire.Stalled{SilentFiles: steplog.Printable(cause)}
			s.mu.Do(func() { s.head.tell(&wire.Message{Body: &wire.Message_Stalled{Stalled: m}}) })
		},
		Logf: func(format string, args ...any) { s.Log.Printf(steplog.Debug, format, args...) },
	})
}

// startMonitor is called whenever a rank of another MPI calls init.
func (s *Server) startMonitor() {
	if !s.monitoring {
		s.monitoring = true
		go s.monitor.Run()
	}
}

func (r *Rank) runsNative() bool { return r.Running() && !r.isGo && !r.gone }

func (r *Rank) awaitsInit() bool { return r.phase == wire.RankState_NOT_STARTED && !r.gone }

func (s *Server) samplerRanks(wanted func(*Rank) bool) (ranks []sampler.Rank) {
	for _, r := range s.ranks {
		if wanted(r) && r.pid != 0 && !s.failed {
			ranks = append(ranks, sampler.Rank{ID: r.NodeRank, Run: r.run, Root: r.pid, Caller: r.caller})
		}
	}
	return ranks
}

func (s *Server) reportStall(waiting []int) {
	told := map[uint32]bool{}
	for _, r := range s.ranks {
		if slices.Contains(waiting, r.NodeRank) && !told[r.job.ID] {
			told[r.job.ID] = true
			s.head.tell(&wire.Message{Body: &wire.Message_Stalled{Stalled: &wire.Stalled{Job: r.job.ID}}})
		}
	}
}
