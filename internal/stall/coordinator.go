package stall

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/settings"
)

const (
	// A survey ends when no rank has answered for this long.
	answerPatience = 2 * time.Second
	// MaxPayload is the most that a coordinator reads from one message.
	MaxPayload = 1 << 20
)

// Job is the job as its coordinator sees it. The functions may block.
type Job struct {
	Label    string // such as "step 41.0"
	Settings settings.Settings
	// Roster returns every rank of the world, in order, without its State.
	Roster func(ctx context.Context) []Rank
	// Ask passes a message to the Watcher of every rank.
	Ask func(payload []byte)
	// Say shows a report. Fail shows one and ends the job. The text lacks the "gompi: " prefix.
	Say, Fail func(text string)
}

// Coordinator is the job's side.
type Coordinator struct {
	job   Job
	alarm chan struct{}
	turn  chan struct{} // held by the survey under way

	mu       sync.Mutex
	survey   int
	states   map[int]*State
	answered chan struct{}
}

// NewCoordinator returns a coordinator that acts on alarms once Run is called.
func NewCoordinator(job Job) *Coordinator {
	signal := func() chan struct{} { return make(chan struct{}, 1) }
	return &Coordinator{job: job, alarm: signal(), turn: signal(), answered: signal()}
}

func raise(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

// Receive takes a message from a rank's Watcher. It does not block.
func (c *Coordinator) Receive(rank int, payload []byte) {
	var a answer
	if len(payload) > MaxPayload || json.Unmarshal(payload, &a) != nil {
		return
	}
	if a.State == nil {
		raise(c.alarm)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if a.Survey == c.survey && c.states != nil {
		c.states[rank] = a.State
		raise(c.answered)
	}
}

// Inspect surveys the job now.
func (c *Coordinator) Inspect(ctx context.Context, stacks bool) Report {
	return NewReport(c.job.Label, c.gather(ctx, stacks))
}

func (c *Coordinator) gather(ctx context.Context, stacks bool) []Rank {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	ranks := c.job.Roster(ctx)
	expected := 0
	for _, r := range ranks {
		if r.Answers {
			expected++
		}
	}
	c.mu.Lock()
	c.survey++
	c.states = map[int]*State{}
	payload, _ := json.Marshal(question{c.survey, stacks}) // cannot fail
	c.mu.Unlock()
	c.job.Ask(payload)

	for arrived, waiting := 0, true; waiting && arrived < expected; {
		select {
		case <-c.answered:
		case <-time.After(answerPatience):
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		c.mu.Lock()
		arrived = len(c.states)
		c.mu.Unlock()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range ranks {
		ranks[i].State = c.states[ranks[i].Rank]
	}
	c.states = nil
	return ranks
}

// Run acts on alarms until ctx ends.
func (c *Coordinator) Run(ctx context.Context) {
	said := map[string]bool{}
	var again <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.alarm:
		case <-again:
		}
		ranks := c.gather(ctx, false)
		if ctx.Err() != nil {
			return
		}
		again = nil
		if wait := c.judge(ranks, said); wait > 0 {
			again = time.After(wait)
		}
	}
}

// judge reports or ends a stalled job, and returns how soon to look again, or 0 to wait for an alarm.
func (c *Coordinator) judge(ranks []Rank, said map[string]bool) time.Duration {
	s := c.job.Settings
	limit := firstLimit(s)
	if limit == 0 || !slices.ContainsFunc(ranks, func(r Rank) bool { return r.waitsSince(limit) }) {
		return 0
	}
	report := NewReport(c.job.Label, ranks)
	stalled := report.stalledFor()
	if s.StallAbort > 0 && stalled >= s.StallAbort {
		c.job.Fail(report.alarmText("that is past GOMPI_STALL_ABORT"))
		return 0
	}
	next := s.StallAbort
	if s.StallReport > stalled {
		next = limit
	} else if shape := report.shape(); s.StallReport > 0 && !said[shape] {
		// A job that stalls in the same place on every iteration hears of it once.
		said[shape] = true
		c.job.Say(report.alarmText("it goes on, since a rank may only be slow; GOMPI_STALL_ABORT would end it"))
	}
	if next == 0 {
		next = stalled + limit // a rank that stays blocked raises no new alarm when the others stall too
	}
	return max(next-stalled, limit/8)
}

func (r Rank) waits() []Wait {
	if r.State == nil {
		return nil
	}
	return r.State.Waits
}

func (r Rank) waitsSince(d time.Duration) bool { return len(r.waits()) > 0 && r.State.Idle >= d }
