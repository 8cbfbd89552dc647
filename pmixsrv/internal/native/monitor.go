package native

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/sampler"
)

const (
	// checksPerPeriod is how often, at least, the breakpoints of a quiet node are read.
	checksPerPeriod = 16
	// A healthy job soon shows itself on any one rank, so the first checks watch only one, at a faster pace.
	firstChecks  = 8
	firstSpeedUp = 4
	minPause     = 10 * time.Millisecond
	// answerLimit bounds one request. A sampler that takes longer is replaced.
	answerLimit = 15 * time.Second
	// maxLate is how much longer than planned a pause may count. The rest was spent suspended.
	maxLate = time.Second
)

// A Sampler answers requests until it is closed.
type Sampler interface {
	Ask(ctx context.Context, request sampler.Request) (sampler.Answer, error)
	Close()
}

// Config is what a server gives to NewMonitor. The functions may block.
type Config struct {
	Period time.Duration // the shortest stall that must be acted on
	Ptrace bool          // samplers may use it to watch
	Start  func() (Sampler, error)
	// Running lists the ranks of other MPIs that are between init and finalize.
	Running func() []sampler.Rank
	// Alarm is called once in each period of a stall, with the ranks that have waited a whole one.
	Alarm func(waiting []int)
	// SilentFiles says that the MPI library's file system has not answered for a period, so no stall can be seen.
	SilentFiles func(cause string)
	// Logf hears of progress, and why the ranks cannot be watched or described.
	Logf func(format string, args ...any)
}

// Monitor watches one node's ranks.
type Monitor struct {
	cfg Config
	ctx context.Context // ends all samplers
	// latest is nil while the ranks cannot be watched. A survey reads it without waiting for a check.
	latest atomic.Pointer[idleness]

	turn        chan struct{} // held during a check or a description, and guards what follows
	sampler     Sampler
	quiet       quiet
	silentFiles bool // the last check failed for want of the MPI library's files
}

// idleness is what the last check found. It is never changed.
type idleness struct {
	idle         time.Duration         // since all ranks have been watched, with no progress
	waitingSince map[int]time.Duration // by id, as a value of idle
}

// quiet is a run of checks that have seen no progress.
type quiet struct {
	idleness
	checks    int
	chosen    int // picks the rank for the first checks
	checkedAt time.Time
	pause     time.Duration // planned after that check
}

// NewMonitor returns a monitor that answers surveys, and watches once Run is called, until ctx ends.
func NewMonitor(ctx context.Context, cfg Config) *Monitor {
	m := &Monitor{cfg: cfg, ctx: ctx, turn: make(chan struct{}, 1)}
	if cfg.Period > 0 {
		m.latest.Store(&idleness{})
	}
	return m
}

// Run blocks.
func (m *Monitor) Run() {
	for pause := m.cfg.Period; pause > 0; {
		select {
		case <-m.ctx.Done():
		case <-time.After(pause):
		}
		m.turn <- struct{}{}
		pause = m.check()
		<-m.turn
	}
}

// check returns how long to wait for the next one, or 0 if there is to be none.
func (m *Monitor) check() time.Duration {
	q, period := &m.quiet, m.cfg.Period
	ranks := m.cfg.Running()
	switch {
	case m.ctx.Err() != nil:
		m.reset(nil)
		return 0
	case len(ranks) == 0:
		m.reset(&idleness{})
		return period
	}
	idle := q.idleNow()
	request := q.request(ranks, idle/period > q.idle/period)
	answer, err := m.ask(request)
	wasSilent := m.silentFiles
	m.silentFiles = answer.Failure != nil && answer.Failure.FileServer
	switch {
	case err != nil:
		return period
	case answer.Failure != nil:
		m.cfg.Logf("cannot look for stalls: %s", answer.Failure.Text)
		m.reset(nil)
		if wasSilent && m.silentFiles {
			m.cfg.SilentFiles(answer.Failure.Text)
		}
		return period
	case answer.Moved:
		m.cfg.Logf("looked for a stall, and saw progress")
		m.reset(&idleness{})
		return period / 2
	}
	q.advance(idle, answer, period)
	m.latest.Store(new(q.idleness))
	overdue := q.waitingFor(period)
	if request.Action == sampler.Recheck && len(overdue) > 0 {
		m.cfg.Alarm(overdue)
	}
	return q.pause
}

func (q *quiet) idleNow() time.Duration {
	if q.checks <= firstChecks {
		return 0
	}
	return q.idle + min(time.Since(q.checkedAt), q.pause+maxLate)
}

func (q *quiet) request(ranks []sampler.Rank, periodEnded bool) sampler.Request {
	if q.checks == 0 {
		q.chosen = rand.Int()
	}
	if q.checks < firstChecks {
		ranks = []sampler.Rank{ranks[q.chosen%len(ranks)]}
	}
	request := sampler.Request{Action: sampler.Check, Ranks: ranks, Meter: q.checks > firstChecks, Limit: answerLimit / 2}
	switch {
	case q.checks == 0 || q.checks == firstChecks:
		request.Action = sampler.Watch
	case periodEnded:
		request.Action = sampler.Recheck
	}
	return request
}

func (q *quiet) advance(idle time.Duration, answer sampler.Answer, period time.Duration) {
	waitingSince := map[int]time.Duration{}
	for _, id := range answer.Waiting {
		since, waited := q.waitingSince[id]
		if !waited {
			since = idle
		}
		waitingSince[id] = since
	}
	q.idleness = idleness{idle, waitingSince}
	q.checks++
	q.checkedAt = time.Now()
	q.pause = period / time.Duration(max(checksPerPeriod, answer.Turns))
	if q.checks <= firstChecks {
		q.pause /= firstSpeedUp
	}
	q.pause = max(min(q.pause, period-idle%period), minPause)
}

func (i *idleness) waitingFor(d time.Duration) (ids []int) {
	for id, since := range i.waitingSince {
		if i.idle-since >= d {
			ids = append(ids, id)
		}
	}
	return ids
}

// ask starts a sampler if none runs, and drops it if it fails.
func (m *Monitor) ask(request sampler.Request) (sampler.Answer, error) {
	answer, err := m.askOnce(request)
	if err == nil {
		return answer, nil
	}
	m.cfg.Logf("cannot look for stalls: %v", err)
	m.reset(nil)
	if m.cfg.Ptrace && m.ctx.Err() == nil {
		_, _ = m.askOnce(sampler.Request{Action: sampler.Disarm, Ranks: m.cfg.Running(), Limit: answerLimit / 2}) // nothing more can be done
		m.reset(nil)
	}
	return sampler.Answer{}, err
}

func (m *Monitor) askOnce(request sampler.Request) (sampler.Answer, error) {
	if m.sampler == nil {
		started, err := m.cfg.Start()
		if err != nil {
			return sampler.Answer{}, err
		}
		m.sampler = started
	}
	ctx, cancel := context.WithTimeout(m.ctx, answerLimit)
	defer cancel()
	return m.sampler.Ask(ctx, request)
}

// reset ends the sampler, and with it the quiet.
func (m *Monitor) reset(latest *idleness) {
	m.closeSampler()
	m.quiet = quiet{}
	m.latest.Store(latest)
}

func (m *Monitor) closeSampler() {
	if m.sampler != nil {
		m.sampler.Close()
		m.sampler = nil
	}
}
