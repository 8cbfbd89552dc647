package ess

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
)

// MemoryJob is a job whose ranks are goroutines of this process.
type MemoryJob struct {
	ranks []*memoryRank

	mu      sync.Mutex
	changed chan struct{} // closed and replaced on every change of state
	names   map[string]string
}

type memoryRank struct {
	job    *MemoryJob
	handle *Handle

	// Guarded by job.mu.
	values           map[string][]byte
	committed        bool
	finished, failed bool
	fences           int
}

// NewMemoryJob makes a job with one rank for each entry of nodeOf, which places
// it on a pretend node. Nodes are numbered from 0 without gaps, and named n0, n1...
func NewMemoryJob(nodeOf []int) *MemoryJob {
	job := &MemoryJob{changed: make(chan struct{}), names: map[string]string{}}
	layout := rankset.NewMap(nodeOf)
	local := make([][]int, slices.Max(nodeOf)+1)
	for rank, node := range nodeOf {
		local[node] = append(local[node], rank)
	}
	name, key := "local-"+rand.Text()[:12], NewKey()
	for rank, node := range nodeOf {
		r := &memoryRank{job: job, values: map[string][]byte{}}
		r.handle = &Handle{
			Job: name, Rank: rank, Size: len(nodeOf), Key: key, Launcher: "none",
			Host: fmt.Sprintf("n%d", node), Nodes: len(local), LocalRanks: local[node],
			Layout:  layout,
			Manager: r,
		}
		job.ranks = append(job.ranks, r)
	}
	return job
}

// NewKey returns a random step key.
func NewKey() []byte {
	key := make([]byte, KeySize)
	_, _ = rand.Read(key) // documented never to fail
	return key
}

// Handle returns a rank's handle.
func (j *MemoryJob) Handle(rank int) *Handle { return j.ranks[rank].handle }

// Fail reports to every other rank that one has died.
func (j *MemoryJob) Fail(rank int, reason string) {
	j.update(func() { j.ranks[rank].failed = true })
	j.ranks[rank].announce(Event{Kind: RanksFailed, Reason: reason})
}

func (j *MemoryJob) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	close(j.changed)
	j.changed = make(chan struct{})
}

// await calls check, with j.mu held, after each change until it is done or fails.
func (j *MemoryJob) await(ctx context.Context, check func() (done bool, err error)) error {
	for {
		j.mu.Lock()
		done, err := check()
		changed := j.changed
		j.mu.Unlock()
		if done || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (r *memoryRank) announce(ev Event) {
	ev.Job, ev.Ranks = r.handle.Job, []int{r.handle.Rank}
	for _, peer := range r.job.ranks {
		if peer != r || ev.Kind == Aborted {
			peer.handle.Post(ev)
		}
	}
}

func (r *memoryRank) peer(p procid.ID) *memoryRank {
	if p.Job != r.handle.Job || p.Rank < 0 || p.Rank >= len(r.job.ranks) {
		return nil
	}
	return r.job.ranks[p.Rank]
}

// gone needs job.mu.
func (r *memoryRank) gone() error {
	if r.failed || r.finished {
		return fmt.Errorf("rank %d has ended: %w", r.handle.Rank, ErrRankFailed)
	}
	return nil
}

func (r *memoryRank) Put(key string, value []byte) {
	r.job.update(func() { r.values[key] = bytes.Clone(value) })
}

func (r *memoryRank) Commit(context.Context) error {
	r.job.update(func() { r.committed = true })
	return nil
}

func (r *memoryRank) Get(ctx context.Context, p procid.ID, key string) (value []byte, err error) {
	peer := r.peer(p)
	if peer == nil {
		return nil, MissingKey(p, key)
	}
	err = r.job.await(ctx, func() (found bool, err error) {
		if !peer.committed {
			return false, peer.gone()
		}
		value, found = peer.values[key]
		if !found {
			return false, MissingKey(p, key)
		}
		return true, nil
	})
	return value, err
}

// MissingKey is the error of a Get that finds no value.
func MissingKey(p procid.ID, key string) error {
	return fmt.Errorf("key %s of rank %d: %w", key, p.Rank, ErrNotFound)
}

func (r *memoryRank) HostOf(_ context.Context, p procid.ID) string {
	if peer := r.peer(p); peer != nil {
		return peer.handle.Host
	}
	return ""
}

func (r *memoryRank) Fence(ctx context.Context) error {
	r.job.update(func() { r.fences++ })
	return r.job.await(ctx, func() (bool, error) {
		done := true
		for _, peer := range r.job.ranks {
			if peer.fences < r.fences {
				if err := peer.gone(); err != nil {
					return false, err
				}
				done = false
			}
		}
		return done, nil
	})
}

func (r *memoryRank) SendToHead(context.Context, string, []byte) error {
	return fmt.Errorf("a job inside one process has no head: %w", ErrUnsupported)
}

func (r *memoryRank) Publish(_ context.Context, name, value string) (err error) {
	r.job.update(func() {
		if _, taken := r.job.names[name]; taken {
			err = NameError(name, ErrExists)
			return
		}
		r.job.names[name] = value
	})
	return err
}

// NameError adds a published name to an error. It passes nil through.
func NameError(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("name %q: %w", name, err)
}

func (r *memoryRank) Lookup(ctx context.Context, name string, wait bool) (value string, err error) {
	err = r.job.await(ctx, func() (found bool, err error) {
		value, found = r.job.names[name]
		if !found && !wait {
			return false, NameError(name, ErrNotFound)
		}
		return found, nil
	})
	return value, err
}

func (r *memoryRank) Unpublish(_ context.Context, name string) (err error) {
	r.job.update(func() {
		if _, found := r.job.names[name]; !found {
			err = NameError(name, ErrNotFound)
		}
		delete(r.job.names, name)
	})
	return err
}

func (r *memoryRank) Spawn(context.Context, []App) (string, error) {
	return "", fmt.Errorf("no launcher can start processes for this job; start it with gompi run or srun --mpi=gompi: %w", ErrUnsupported)
}

func (r *memoryRank) Abort(code int, message string) {
	r.job.update(func() { r.failed = true })
	r.announce(Event{Kind: Aborted, Code: code, Reason: message})
}

func (r *memoryRank) Finalize(context.Context) error {
	r.job.update(func() { r.finished = true })
	return nil
}
