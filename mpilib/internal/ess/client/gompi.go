package client

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// gompiManager is gompi's own server. It hands out the rank map and the key,
// and holds a get until the peer commits, so start-up waits for no other rank.
type gompiManager struct {
	pmixSession
	values
	app, universe int
}

var _ ess.GompiServer = (*gompiManager)(nil)

func joinGompi(ctx context.Context, s pmixSession, proc pmix.Proc, opts ess.Options) error {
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
	if err := place(h, info.Text(pmix.KeyRankMap)); err != nil {
		return err
	}
	h.Key, _ = info.Find(pmix.KeyStepKey).(pmix.Bytes)
	if len(h.Key) == 0 {
		return errors.New("the server gave no step key")
	}
	if parent, ok := info.Find(pmix.KeyParent).(pmix.Proc); ok {
		h.Parent = &procid.ID{Job: parent.Namespace, Rank: int(parent.Rank)}
	}
	if host := info.Text(pmix.KeyHostname); host != "" {
		h.Host = host
	}
	h.Manager = &gompiManager{pmixSession: s, app: numberIn(info, pmix.KeyAppNumber), universe: numberIn(info, pmix.KeyUniverseSize)}
	return nil
}

func numberIn(info pmix.Infos, key string) int {
	n, found := info.Int(key)
	if !found || n > rankset.MaxRanks { // as is PMIx's wildcard
		return ess.Unknown
	}
	return int(n)
}

func (l *managerWatch) onPMIxEvent(ev pmix.Event) {
	switch ev.Code {
	case pmix.EventJobEnding:
		l.reported.Store(true)
	case pmix.EventMessage:
		m := ev.Infos.Message()
		l.h.Deliver(m.Topic, m.Payload)
	case pmix.EventRanksFailed:
		if ranks, err := rankset.Parse(ev.Infos.Text(pmix.KeyRanks)); err == nil {
			l.h.Post(ess.Event{Kind: ess.RanksFailed, Job: ev.Source.Namespace, Ranks: ranks, Reason: ev.Infos.Text(pmix.KeyReason)})
		}
	default:
	}
}

func (m *gompiManager) Commit(context.Context) error {
	m.client.CommitUnanswered(m.takeStaged())
	return nil
}

func (m *gompiManager) Get(ctx context.Context, p procid.ID, key string) ([]byte, error) {
	if value, found := m.cached(p, key); found {
		return value, nil
	}
	answer, err := m.client.Get(ctx, pmixProc(p), key, nil)
	if err != nil {
		return nil, fmt.Errorf("key %s of rank %d: %w", key, p.Rank, fromPMIx(err))
	}
	for _, data := range answer {
		m.remember(procid.ID{Job: data.Proc.Namespace, Rank: int(data.Proc.Rank)}, data.KVals)
	}
	if value, found := m.cached(p, key); found {
		return value, nil
	}
	return nil, ess.MissingKey(p, key)
}

func (m *gompiManager) HostOf(ctx context.Context, p procid.ID) string {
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

func (m *gompiManager) Spawn(ctx context.Context, apps []ess.App) (string, error) {
	requests := make([]pmix.App, len(apps))
	for i, app := range apps {
		if app.Dir == "" {
			app.Dir, _ = os.Getwd() // if unknown, the server chooses
		}
		requests[i] = pmix.App{
			Command: app.Command, Args: append([]string{app.Command}, app.Args...),
			Env: app.Env, Dir: app.Dir, Count: int32(min(app.Count, rankset.MaxRanks)),
			Infos: pmix.SpawnInfos(app.Info),
		}
	}
	job, sizes, err := m.client.Spawn(ctx, requests)
	for i := range min(len(sizes), len(apps)) {
		apps[i].Count = sizes[i]
	}
	return job, fromPMIx(err)
}

func (m *gompiManager) Abort(code int, message string) {
	m.beginAbort(code, message, m.client.Done())
	ctx, cancel := context.WithTimeout(context.Background(), grace.AbortAnswer)
	if err := m.client.Abort(ctx, code, message); err != nil && !m.reported.Load() {
		say(message)
	}
	cancel()
	os.Exit(code)
}

func (m *gompiManager) AppAndUniverse() (app, universe int) { return m.app, m.universe }

func (m *gompiManager) IsEnding() bool { return m.reported.Load() }

func (m *gompiManager) SayClosed(ctx context.Context) {
	m.Put(pmix.KeyClosed, nil)
	_ = m.Commit(ctx) // waits for no answer
}

func (m *gompiManager) HasClosed(ctx context.Context, p procid.ID) bool {
	asOfNow := pmix.Infos{{Key: pmix.KeyImmediate, Value: pmix.Bool(true)}, {Key: pmix.KeyRefresh, Value: pmix.Bool(true)}}
	_, err := m.client.Get(ctx, pmixProc(p), pmix.KeyClosed, asOfNow)
	return err == nil
}
