// Package client joins the job of a launcher, as a client of its process manager.
//
// [Open] finds the launcher, and returns a handle that speaks to it: through PMIx or
// PMI-1, or by a rendezvous with rank 0 where there is no manager. If the manager goes
// away, the package ends the process. [Exit] ends one that could not join.
//
// It works only on Linux, and the portable build leaves it out.
package client

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/detect"
	"github.com/gompi-hpc/gompi/internal/job/rankmark"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// Open finds out what launched this process and joins its job. A launcher that
// cannot be used gives an error that wraps [ess.ErrNoLauncher].
func Open(ctx context.Context, opts ess.Options) (*ess.Handle, error) {
	if joined.Load() {
		return nil, errJoinedTwice
	}
	env := detect.Process(opts.Settings, rankmark.Own)
	answer, all := detect.Select(env)
	if answer.Verdict == detect.Broken {
		return nil, &launcherError{text: answer.Reason, echo: answer.Echo, shared: answer.Shared}
	}
	h, err := join(ctx, answer, env, opts)
	if err != nil {
		return nil, err
	}
	if h.Rank == 0 && !h.HasHead() {
		for _, warning := range opts.Settings.Warnings {
			say(warning)
		}
	}
	if opts.Settings.Debug >= settings.LevelDebug && h.Rank == 0 {
		for _, a := range all {
			say(fmt.Sprintf("%s: component %s: %s (%s)", who(h), a.Component, a.Verdict, a.Reason))
		}
	}
	return h, nil
}

func join(ctx context.Context, answer detect.Answer, env detect.Environment, opts ess.Options) (*ess.Handle, error) {
	if answer.Method == detect.Alone {
		return ess.NewSingleton(), nil
	}
	if joined.Swap(true) {
		return nil, errJoinedTwice
	}
	h := &ess.Handle{Rank: answer.Rank, Size: answer.Size, Host: answer.Host, Launcher: answer.Reason}
	if h.Host == "" {
		h.Host = ess.Hostname()
	}
	monitor := &managerWatch{h: h}
	if answer.Method != detect.Rendezvous && !answer.Gompi { // those two know who is missing
		var joinedInTime func()
		ctx, joinedInTime = watchStart(ctx, h, opts.Settings)
		defer joinedInTime()
	}
	var err error
	switch answer.Method {
	case detect.PMIx:
		err = openPMIx(ctx, monitor, answer.Target, opts)
	case detect.PMI:
		err = openInheritedPMI(ctx, monitor, answer.FD)
	default:
		err = openRendezvous(ctx, monitor, answer.JobID, opts.Settings)
	}
	if err != nil {
		joined.Store(false)
		return nil, cannotJoin(h, err)
	}
	rankmark.Clear(rankmark.Self) // for children that get no environment
	return h, os.Setenv(detect.TakenVariable, env.Identity())
}

// watchStart applies the stall settings to start-up, where another launcher would let the
// ranks wait in silence for one that never comes. Two ranks speak, in case it is one of them.
func watchStart(ctx context.Context, h *ess.Handle, s settings.Settings) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	self, reports := who(h), h.Rank < 2
	var timers []*time.Timer
	if s.StallReport > 0 && reports {
		timers = append(timers, time.AfterFunc(s.StallReport, func() { say(self + " " + slowStart(s.StallReport)) }))
	}
	if s.StallAbort > 0 {
		cause := &launcherError{text: "it " + slowStart(s.StallAbort), echo: !reports}
		timers = append(timers, time.AfterFunc(s.StallAbort, func() { cancel(cause) }))
	}
	return ctx, func() {
		for _, timer := range timers {
			timer.Stop()
		}
		cancel(nil)
	}
}

// place fills in where the ranks are.
func place(h *ess.Handle, mapText string) error {
	nodes, err := rankset.ParseMap(mapText)
	if err != nil {
		return fmt.Errorf("the rank map: %w", err)
	}
	if h.Rank >= nodes.Size() || h.Size != 0 && h.Size != nodes.Size() {
		return fmt.Errorf("the rank map has %d ranks, and this is rank %d of %d", nodes.Size(), h.Rank, h.Size)
	}
	h.Size, h.Nodes = nodes.Size(), nodes.Nodes()
	h.Layout = nodes
	h.LocalRanks = nodes.Ranks(nodes.NodeOf(h.Rank))
	return nil
}
