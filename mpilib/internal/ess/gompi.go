package ess

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/netif"
	"github.com/gompi-hpc/gompi/internal/pmix"
	"github.com/gompi-hpc/gompi/internal/rankset"
	"github.com/gompi-hpc/gompi/internal/version"
)

// gompiManager is gompi's own server. It hands out the rank map and the key,
// and holds a get until the peer commits, so start-up waits for no other rank.
type gompiManager struct {
	pmixSession
	values
}

func joinGompi(ctx context.Context, s pmixSession, proc pmix.Proc, opts Options) error {
	protocols := version.Protocols()
	self := pmix.Announcement{
		Release: version.Release, Survives: opts.Survives,
		ProtocolMin: uint32(protocols.Oldest), ProtocolMax: uint32(protocols.Newest),
	}
	events := []pmix.Status{pmix.EventRanksFailed, pmix.EventMessage, pmix.EventJobEnding}
	info, err := s.client.Join(ctx, proc, events, self.Infos())
	if err != nil {
		return err
	}
	netif.AdoptHost(info.Text(pmix.KeyNetwork)) // reached over loopback, the server is in this namespace
	h := s.h
	if err := h.place(info.Text(pmix.KeyRankMap)); err != nil {
		return err
	}
	if h.Key, _ = info.Find(pmix.KeyStepKey).(pmix.Bytes); len(h.Key) == 0 {
		return errors.New("the server gave no step key")
	}
	if parent, ok := info.Find(pmix.KeyParent).(pmix.Proc); ok {
		h.Parent = &Proc{parent.Namespace, int(parent.Rank)}
	}
	if host := info.Text(pmix.KeyHostname); host != "" {
		h.Host = host
	}
	h.Manager = &gompiManager{pmixSession: s}
	return nil
}

func (l *lifeline) onPMIxEvent(ev pmix.Event) {
	switch ev.Code {
	case pmix.EventJobEnding:
		l.reported.Store(true)
	case pmix.EventMessage:
		m := ev.Infos.Message()
		l.h.deliver(m.Topic, m.Payload)
	case pmix.EventRanksFailed:
		if ranks, err := rankset.Parse(ev.Infos.Text(pmix.KeyRanks)); err == nil {
			l.h.post(Event{Kind: RanksFailed, Job: ev.Source.Namespace, Ranks: ranks, Reason: ev.Infos.Text(pmix.KeyReason)})
		}
	default:
	}
}

func (m *gompiManager) Commit(context.Context) error {
	m.client.CommitUnanswered(m.takeStaged())
	return nil
}

func (m *gompiManager) Get(ctx context.Context, p Proc, key string) ([]byte, error) {
	if value, found := m.cached(p, key); found {
		return value, nil
	}
	answer, err := m.client.Get(ctx, pmixProc(p), key, nil)
	if err != nil {
		return nil, fmt.Errorf("key %s of rank %d: %w", key, p.Rank, fromPMIx(err))
	}
	for _, data := range answer {
		m.remember(Proc{data.Proc.Namespace, int(data.Proc.Rank)}, data.KVals)
	}
	if value, found := m.cached(p, key); found {
		return value, nil
	}
	return nil, missingKey(p, key)
}

func (m *gompiManager) HostOf(ctx context.Context, p Proc) string {
	answer, _ := m.client.Get(ctx, pmixProc(p), pmix.KeyHostname, nil)
	for _, data := range answer {
		for _, kv := range data.KVals {
			if host, ok := pmix.AsString(kv.Value); ok && kv.Key == pmix.KeyHostname && data.Proc == pmixProc(p) {
				return host
			}
		}
	}
	return ""
}

func (m *gompiManager) Fence(ctx context.Context) error {
	return fromPMIx(m.client.LastFence(ctx, m.wholeJob()))
}

func (m *gompiManager) SendToHead(ctx context.Context, topic string, payload []byte) error {
	return fromPMIx(m.client.Notify(ctx, pmix.EventMessage, pmix.RangeHost, pmix.Message{Topic: topic, Payload: payload}.Infos()))
}

func (m *gompiManager) Spawn(ctx context.Context, apps []App) (string, error) {
	requests := make([]pmix.App, len(apps))
	for i, app := range apps {
		if app.Dir == "" {
			app.Dir, _ = os.Getwd() // if unknown, the server chooses
		}
		requests[i] = pmix.App{
			Command: app.Command, Args: append([]string{app.Command}, app.Args...),
			Env: app.Env, Dir: app.Dir, Count: int32(min(app.Count, rankset.MaxRanks)),
		}
	}
	job, err := m.client.Spawn(ctx, nil, requests)
	return job, fromPMIx(err)
}

func (m *gompiManager) Abort(code int, message string) {
	m.beginAbort(code, message, m.client.Done())
	ctx, cancel := context.WithTimeout(context.Background(), abortPatience)
	if err := m.client.Abort(ctx, code, message); err != nil && !m.reported.Load() {
		say(message)
	}
	cancel()
	os.Exit(code)
}
