package ess

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/internal/job/procid"
)

func TestMemoryJobPlacesRanks(t *testing.T) {
	job := NewMemoryJob([]int{0, 1, 0})
	h := job.Handle(2)
	if h.Size != 3 || h.Nodes != 2 || h.Host != "n0" || h.NodeOf(1) != 1 || !cmp.Equal(h.LocalRanks, []int{0, 2}) {
		t.Errorf("got %+v", h)
	}
	if len(h.Key) != KeySize || !cmp.Equal(h.Key, job.Handle(1).Key) || cmp.Equal(h.Key, NewMemoryJob([]int{0}).Handle(0).Key) {
		t.Error("the key must be the same within a job, and differ between jobs")
	}
}

func TestGetWaitsForCommitOrFailure(t *testing.T) {
	job := NewMemoryJob([]int{0, 0, 0, 0})
	h := job.Handle(0)
	cancelled, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for _, c := range []struct {
		rank      int
		key, want string
		err       error
	}{{1, "k", "v", nil}, {1, "other", "", ErrNotFound}, {2, "k", "", ErrRankFailed}, {3, "k", "", context.Canceled}, {4, "k", "", ErrNotFound}} {
		ctx := t.Context()
		if c.rank == 3 {
			ctx = cancelled
		}
		wg.Go(func() {
			if got, err := h.Get(ctx, procid.ID{Job: h.Job, Rank: c.rank}, c.key); string(got) != c.want || !errors.Is(err, c.err) {
				t.Errorf("%+v: got %q, %v", c, got, err)
			}
		})
	}
	job.Handle(1).Put("k", []byte("v"))
	if err := job.Handle(1).Commit(t.Context()); err != nil {
		t.Error(err)
	}
	job.Fail(2, "killed")
	cancel()
	wg.Wait()
	if err := h.Fence(t.Context()); !errors.Is(err, ErrRankFailed) {
		t.Errorf("a fence with a dead rank gave %v", err)
	}
}

func TestLateWatchersMissNothing(t *testing.T) {
	job := NewMemoryJob([]int{0, 0, 0})
	h := job.Handle(0)
	job.Fail(1, "killed")
	h.Deliver("topic", []byte("early"))
	events, messages := make(chan Event), make(chan string, 1)
	h.OnMessage("topic", func(payload []byte) { messages <- string(payload) })
	h.Watch(func(ev Event) { events <- ev })
	job.Handle(2).Abort(7, "why")
	want := []Event{{RanksFailed, h.Job, []int{1}, 0, "killed"}, {Aborted, h.Job, []int{2}, 7, "why"}}
	if diff := cmp.Diff(want, []Event{<-events, <-events}); diff != "" {
		t.Error(diff)
	}
	if got := <-messages; got != "early" {
		t.Errorf("got the message %q", got)
	}
}
