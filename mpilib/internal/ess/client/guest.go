package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/internal/proto/pmix"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

// exchanger is the little that every other launcher offers: in each round a rank
// may publish one note, which all can read once the round is over.
type exchanger interface {
	// exchange publishes note, unless it is empty, and waits for every rank.
	exchange(ctx context.Context, round int, note []byte) error
	// read gives a rank's note of a finished round, or ErrNotFound.
	read(ctx context.Context, round, rank int) ([]byte, error)

	Publish(ctx context.Context, name, value string) error
	Lookup(ctx context.Context, name string, wait bool) (string, error)
	Unpublish(ctx context.Context, name string) error
	Abort(code int, message string)
	Finalize(ctx context.Context) error
}

// The rounds of start-up. Launchers describe placement in many ways, or not at
// all, so the ranks work it out themselves.
const (
	roundHosts  = iota // each rank's host name
	roundLayout        // from rank 0: the rank map, and the key if there is none yet
	roundValues        // each rank's Puts; fences follow
)

var noteFormat = pmix.Format{Dialect: pmix.V41}

// guestManager runs a job under a process manager that is not gompi's.
type guestManager struct {
	exchanger
	values
	h      *ess.Handle
	fences atomic.Int32
}

func joinGuest(ctx context.Context, h *ess.Handle, b exchanger) error {
	m := &guestManager{exchanger: b, h: h}
	if err := b.exchange(ctx, roundHosts, []byte(h.Host)); err != nil {
		return err
	}
	var layout []byte
	var err error
	if h.Rank == 0 {
		layout, err = m.survey(ctx)
		if err != nil {
			return err
		}
	}
	if err := b.exchange(ctx, roundLayout, layout); err != nil {
		return err
	}
	if h.Rank != 0 {
		layout, err = m.noteOf(ctx, roundLayout, 0)
		if err != nil {
			return err
		}
	}
	d := noteFormat.NewDecoder(layout)
	nodes := d.Text()
	if h.Key == nil {
		h.Key, _ = d.Item(pmix.TypeBytes).(pmix.Bytes)
	}
	if d.Err() != nil {
		return fmt.Errorf("rank 0's description of the job: %w", d.Err())
	}
	h.Manager = m
	return place(h, nodes)
}

// survey groups the ranks by host name.
func (m *guestManager) survey(ctx context.Context) ([]byte, error) {
	index := map[string]int{m.h.Host: 0}
	nodeOf := []int{0}
	for rank := 1; rank < m.h.Size; rank++ {
		host, err := m.noteOf(ctx, roundHosts, rank)
		if err != nil {
			return nil, err
		}
		if _, seen := index[string(host)]; !seen {
			index[string(host)] = len(index)
		}
		nodeOf = append(nodeOf, index[string(host)])
	}
	layout := noteFormat.NewEncoder().Text(rankset.NewMap(nodeOf).String())
	if m.h.Key == nil {
		layout.Item(pmix.Bytes(ess.NewKey()))
	}
	return layout.Payload(), nil
}

// noteOf reads a note that every Go rank publishes.
func (m *guestManager) noteOf(ctx context.Context, round, rank int) ([]byte, error) {
	note, err := m.read(ctx, round, rank)
	if errors.Is(err, ess.ErrNotFound) {
		return nil, fmt.Errorf("rank %d uses another MPI library: %w", rank, errOtherMPI)
	}
	return note, err
}

func (m *guestManager) Commit(ctx context.Context) error {
	staged := m.takeStaged()
	m.remember(procid.ID{Job: m.h.Job, Rank: m.h.Rank}, staged)
	// The leading count keeps the note from being empty.
	return m.exchange(ctx, roundValues, noteFormat.NewEncoder().Size(uint64(len(staged))).KVals(staged).Payload())
}

func (m *guestManager) Get(ctx context.Context, p procid.ID, key string) ([]byte, error) {
	if value, found := m.cached(p, key); found {
		return value, nil
	}
	if !m.inJob(p) || p.Rank == m.h.Rank {
		return nil, ess.MissingKey(p, key)
	}
	note, err := m.noteOf(ctx, roundValues, p.Rank)
	if err != nil {
		return nil, err
	}
	d := noteFormat.NewDecoder(note)
	d.Size()
	m.remember(p, d.KVals())
	if value, found := m.cached(p, key); found && d.Err() == nil {
		return value, nil
	}
	return nil, errors.Join(ess.MissingKey(p, key), d.Err())
}

func (m *guestManager) inJob(p procid.ID) bool {
	return p.Job == m.h.Job && p.Rank >= 0 && p.Rank < m.h.Size
}

func (m *guestManager) HostOf(ctx context.Context, p procid.ID) string {
	if !m.inJob(p) {
		return ""
	}
	if m.h.NodeOf(p.Rank) == m.h.NodeOf(m.h.Rank) {
		return m.h.Host
	}
	host, _ := m.read(ctx, roundHosts, p.Rank)
	return string(host)
}

func (m *guestManager) Fence(ctx context.Context) error {
	return m.exchange(ctx, roundValues+int(m.fences.Add(1)), nil)
}

func (m *guestManager) SendToHead(context.Context, string, []byte) error {
	return needsGompi(m.h, "a message to the head")
}

func (m *guestManager) Spawn(context.Context, []ess.App) (string, error) {
	return "", needsGompi(m.h, "spawning")
}
