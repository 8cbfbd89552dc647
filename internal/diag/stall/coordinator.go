package stall

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/gompi-hpc/gompi/internal/settings"
)

const (
	// A survey ends when no rank has answered for this long.
	answerPatience = 2 * time.Second
	// A stall in a place that has been reported is news if it lasts so many times as long as any before.
	farLonger = 3
	// MaxPayload is the most that a coordinator reads from one message.
	MaxPayload = 1 << 20
)

// Job is the job as its coordinator sees it. The functions may block.
type Job struct {
	Label    string // such as "step 41.0"
	Settings settings.Settings
	// Roster returns every rank of the world, in order. One that answers for itself has no State yet.
	Roster func(ctx context.Context, q Query) []Rank
	// Ask passes a message to the Watcher of every rank.
	Ask func(payload []byte)
	// Say shows a report. Fail shows one and ends the job. The text lacks the "gompi: " prefix.
	Say, Fail func(text string)
}

// Coordinator is the job's side.
type Coordinator struct {
	job    Job
	alarm  chan struct{}
	remind chan struct{}
	turn   chan struct{} // held while the watchers are asked

	mu       sync.Mutex
	survey   int
	states   map[int]*State
	answered chan struct{}
}

// NewCoordinator returns a coordinator that acts on alarms once Run is called.
func NewCoordinator(job Job) *Coordinator {
	signal := func() chan struct{} { return make(chan struct{}, 1) }
	return &Coordinator{job: job, alarm: signal(), remind: signal(), turn: signal(), answered: signal()}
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

// Remind is an alarm that each node may repeat, since it starts no survey while one is planned. It does not block.
func (c *Coordinator) Remind() { raise(c.remind) }

// Inspect surveys the job now.
func (c *Coordinator) Inspect(ctx context.Context, stacks bool) Report {
	return NewReport(c.job.Label, c.gather(ctx, Query{Inspect: true, Stacks: stacks}))
}

// Idle surveys the job, and returns how long ago any rank last made progress, if that is known of any.
func (c *Coordinator) Idle(ctx context.Context) (idle time.Duration, known bool) {
	return LeastIdle(c.gather(ctx, Query{}))
}

func (c *Coordinator) gather(ctx context.Context, q Query) []Rank {
	ranks := c.job.Roster(ctx, q)
	expected := 0
	for _, r := range ranks {
		if r.Answers {
			expected++
		}
	}
	if expected == 0 {
		return ranks
	}
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.mu.Lock()
	c.survey++
	c.states = map[int]*State{}
	payload, _ := json.Marshal(question{c.survey, q.Stacks}) // cannot fail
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
		if state := c.states[ranks[i].Rank]; state != nil {
			ranks[i].State = state
		}
	}
	c.states = nil
	return ranks
}

// Run acts on alarms until ctx ends.
func (c *Coordinator) Run(ctx context.Context) {
	said := map[string]*history{}
	var again <-chan time.Time
	for {
		remind := c.remind
		if again != nil {
			remind = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-c.alarm:
		case <-remind:
		case <-again:
		}
		ranks := c.gather(ctx, Query{})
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
func (c *Coordinator) judge(ranks []Rank, said map[string]*history) time.Duration {
	s := c.job.Settings
	limit := FirstLimit(s)
	waited := longestWait(ranks)
	if limit == 0 || waited < limit {
		return 0
	}
	report := NewReport(c.job.Label, ranks)
	stalled := min(report.stalledFor(), waited)
	if s.StallAbort > 0 && stalled >= s.StallAbort {
		if !mayTalkUnseen(ranks) {
			c.job.Fail(report.alarmText("that is past GOMPI_STALL_ABORT"))
			return 0
		}
		c.sayOnce(said, report, "it goes on despite GOMPI_STALL_ABORT, since some ranks cannot be watched; gompi doctor says why")
		return limit
	}
	next := s.StallAbort
	if s.StallReport > stalled {
		next = limit
	} else if s.StallReport > 0 {
		c.sayOnce(said, report, "it goes on, since a rank may only be slow; GOMPI_STALL_ABORT would end it")
	}
	if next == 0 {
		next = stalled + limit // a rank that stays blocked raises no new alarm when the others stall too
	}
	return min(max(next-stalled, limit/8), limit)
}

// history is what has been seen of the stalls with one shape.
type history struct {
	seenAt  time.Time
	current time.Duration // how long the latest had lasted by then
	longest time.Duration // of those before it
	told    bool          // of the latest
}

// sayOnce lets a job that stalls in the same place on every iteration hear of it once,
// and again only if a stall there lasts far longer than any before.
func (c *Coordinator) sayOnce(said map[string]*history, report Report, outcome string) {
	key, stalled := report.shape()+outcome, report.stalledFor()
	if said[key] == nil {
		said[key] = &history{}
	}
	h := said[key]
	if stalled < time.Since(h.seenAt) {
		h.longest, h.told = max(h.longest, h.current), false
	}
	h.seenAt, h.current = time.Now(), stalled
	if !h.told && stalled > farLonger*h.longest {
		h.told = true
		c.job.Say(report.alarmText(outcome))
	}
}

func longestWait(ranks []Rank) (longest time.Duration) {
	for _, r := range ranks {
		switch {
		case r.Answers && len(r.waits()) > 0:
			longest = max(longest, r.State.Idle)
		case r.State != nil:
			longest = max(longest, r.State.Waited)
		}
	}
	return longest
}

// mayTalkUnseen reports whether two ranks could be exchanging messages without anyone's knowing.
func mayTalkUnseen(ranks []Rank) bool {
	unwatched := 0
	for _, r := range ranks {
		if r.Unwatched {
			unwatched++
		}
	}
	return unwatched >= 2
}

func (r Rank) waits() []Wait {
	if r.State == nil {
		return nil
	}
	return r.State.Waits
}

func (r Rank) waitsSince(d time.Duration) bool { return len(r.waits()) > 0 && r.State.Idle >= d }
