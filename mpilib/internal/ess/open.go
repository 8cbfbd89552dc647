package ess

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/internal/detect"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/internal/settings"
)

// Open finds out what launched this process and joins its job. A launcher that
// cannot be used gives an error that wraps [ErrNoLauncher].
func Open(ctx context.Context, opts Options) (*Handle, error) {
	if joined.Load() {
		return nil, errJoinedTwice
	}
	env := detect.Process(opts.Settings)
	answer, all := detect.Select(env)
	if answer.Verdict == detect.Broken {
		return nil, &launcherError{text: answer.Reason, echo: answer.Echo}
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
			say(fmt.Sprintf("%s: component %s: %s (%s)", h.who(), a.Component, a.Verdict, a.Reason))
		}
	}
	return h, nil
}

func join(ctx context.Context, answer detect.Answer, env detect.Environment, opts Options) (*Handle, error) {
	if answer.Method == detect.Alone {
		return openSingleton(), nil
	}
	if joined.Swap(true) {
		return nil, errJoinedTwice
	}
	h := &Handle{
		Rank: answer.Rank, Size: answer.Size, Host: answer.Host,
		Launcher: answer.Reason, events: newEvents(),
	}
	if h.Host == "" {
		h.Host = hostname()
	}
	life := &lifeline{h: h}
	if answer.Method != detect.Rendezvous && !answer.Gompi { // those two know who is missing
		var joinedInTime func()
		ctx, joinedInTime = watchStart(ctx, h, opts.Settings)
		defer joinedInTime()
	}
	var err error
	switch answer.Method {
	case detect.PMIx:
		err = openPMIx(ctx, life, answer.Target, opts)
	case detect.PMI:
		err = openInheritedPMI(ctx, life, answer.FD)
	default:
		err = openRendezvous(ctx, life, answer.JobID, opts.Settings)
	}
	if err != nil {
		joined.Store(false)
		return nil, cannotJoin(h, err)
	}
	return h, os.Setenv(detect.TakenVariable, env.Identity())
}

// watchStart applies the stall settings to start-up, where another launcher would let the
// ranks wait in silence for one that never comes. Two ranks speak, in case it is one of them.
func watchStart(ctx context.Context, h *Handle, s settings.Settings) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	who, speaks := h.who(), h.Rank < 2
	var timers []*time.Timer
	if s.StallReport > 0 && speaks {
		timers = append(timers, time.AfterFunc(s.StallReport, func() { say(who + " " + slowStart(s.StallReport)) }))
	}
	if s.StallAbort > 0 {
		cause := &launcherError{text: "it " + slowStart(s.StallAbort), echo: !speaks}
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
func (h *Handle) place(mapText string) error {
	nodes, err := rankset.ParseMap(mapText)
	if err != nil {
		return fmt.Errorf("the rank map: %w", err)
	}
	if h.Rank >= nodes.Size() || h.Size != 0 && h.Size != nodes.Size() {
		return fmt.Errorf("the rank map has %d ranks, and this is rank %d of %d", nodes.Size(), h.Rank, h.Size)
	}
	h.Size, h.Nodes, h.NodeOf = nodes.Size(), nodes.Nodes(), nodes.NodeOf
	h.LocalRanks = nodes.Ranks(nodes.NodeOf(h.Rank))
	return nil
}
