package native

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/native/sampler"
)

const period = time.Minute

var twoRanks = []sampler.Rank{{ID: 0, Run: 1}, {ID: 1, Run: 1}}

// A script is a node's sampler, at a time since the job began.
type script func(at time.Duration, r sampler.Request) (sampler.Answer, error)

// A node is a monitor with a scripted sampler.
type node struct {
	*Monitor
	script script
	began  time.Time

	requests         []sampler.Request
	starts, silences []time.Duration
	open             int // samplers
}

func (n *node) Ask(_ context.Context, r sampler.Request) (sampler.Answer, error) {
	n.requests = append(n.requests, r)
	return n.script(time.Since(n.began), r)
}

func (n *node) Close() { n.open-- }

// A job is some nodes under a coordinator, in simulated time.
type job struct {
	nodes  []*node
	said   []string
	saidAt []time.Duration
	failed time.Duration // or 0
}

func (j *job) roster(_ context.Context, q stall.Query) (ranks []stall.Rank) {
	for _, n := range j.nodes {
		found := n.Survey(twoRanks, true, q, 10*time.Second)
		for _, r := range twoRanks {
			ranks = append(ranks, stall.Rank{Rank: len(ranks), Status: found[r.ID]})
		}
	}
	return ranks
}

// play runs a job for an hour, with a report after one period and an abort after ten.
func play(t *testing.T, scripts ...script) *job {
	j := &job{}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, end := context.WithTimeout(t.Context(), time.Hour)
		defer end()
		coordinator := stall.NewCoordinator(stall.Job{
			Settings: settings.Settings{StallReport: period, StallAbort: 10 * period}, Roster: j.roster,
			Say:  func(text string) { j.said, j.saidAt = append(j.said, text), append(j.saidAt, time.Since(began)) },
			Fail: func(string) { j.failed = time.Since(began); end() },
		})
		for _, s := range scripts {
			n := &node{script: s, began: began}
			n.Monitor = NewMonitor(ctx, Config{
				Period: period, Ptrace: true,
				Start: func() (Sampler, error) {
					n.starts = append(n.starts, time.Since(began))
					n.open++
					return n, nil
				},
				Running:     func() []sampler.Rank { return twoRanks },
				Alarm:       func([]int) { coordinator.Remind() },
				SilentFiles: func(string) { n.silences = append(n.silences, time.Since(began)) },
				Logf:        func(string, ...any) {},
			})
			j.nodes = append(j.nodes, n)
			go n.Run()
		}
		coordinator.Run(ctx)
		time.Sleep(period)
	})
	for _, n := range j.nodes {
		if n.open != 0 {
			t.Errorf("%d samplers are left", n.open)
		}
	}
	return j
}

func moving(_ time.Duration, r sampler.Request) (sampler.Answer, error) {
	return sampler.Answer{Moved: r.Action != sampler.Watch}, nil
}

func waiting(time.Duration, sampler.Request) (sampler.Answer, error) {
	return sampler.Answer{Waiting: []int{1}}, nil
}

func computing(time.Duration, sampler.Request) (sampler.Answer, error) { return sampler.Answer{}, nil }

func failing(f sampler.Failure) script {
	return func(time.Duration, sampler.Request) (sampler.Answer, error) { return sampler.Answer{Failure: &f}, nil }
}

func crashing(time.Duration, sampler.Request) (sampler.Answer, error) {
	return sampler.Answer{}, errors.New("crashed")
}

// until follows first up to a time, and then second.
func until(change time.Duration, first, second script) script {
	return func(at time.Duration, r sampler.Request) (sampler.Answer, error) {
		if at < change {
			return first(at, r)
		}
		return second(at, r)
	}
}

// slowTo takes longer over an action than a survey waits.
func slowTo(action sampler.Action, s script) script {
	return func(at time.Duration, r sampler.Request) (sampler.Answer, error) {
		if r.Action == action {
			time.Sleep(answerLimit - time.Second)
		}
		return s(at, r)
	}
}

// describedAsWorking stands for a helper thread that runs whenever the rank is described.
func describedAsWorking(at time.Duration, r sampler.Request) (sampler.Answer, error) {
	if r.Action == sampler.Describe {
		return sampler.Answer{Found: map[int]stall.Status{1: {State: &stall.State{Outside: "computing in log"}}}}, nil
	}
	return waiting(at, r)
}

func TestAHealthyNodeCostsOneRankTwiceAPeriod(t *testing.T) {
	j := play(t, moving)
	n := j.nodes[0]
	several := slices.ContainsFunc(n.requests, func(r sampler.Request) bool { return len(r.Ranks) > 1 })
	if n.starts[0] != period || len(n.starts) > 120 || several || j.said != nil {
		t.Errorf("%d samplers, the first at %v; several ranks: %v; said %q", len(n.starts), n.starts[0], several, j.said)
	}
}

func TestAStallIsReportedWithinTwoPeriods(t *testing.T) {
	for start := 2 * period; start < 3*period; start += period / 7 {
		j := play(t, until(start, moving, waiting))
		if len(j.said) != 1 || j.saidAt[0] < start+period || j.saidAt[0] > start+period*7/4 {
			t.Errorf("a stall at %v was reported at %v", start, j.saidAt)
		}
	}
}

func TestWhenAJobIsEnded(t *testing.T) {
	const never, m = 0, time.Minute
	for name, c := range map[string]struct {
		scripts []script
		after   time.Duration // and within three periods of that
	}{
		"a deadlock":                   {[]script{waiting, waiting}, 11 * m},
		"one node computes":            {[]script{waiting, computing}, 11 * m},
		"nobody waits":                 {[]script{computing, computing}, never},
		"a wait beside traffic":        {[]script{waiting, moving}, never},
		"the traffic stops":            {[]script{waiting, until(20*m, moving, computing)}, 30 * m},
		"a wait after long work":       {[]script{until(20*m, computing, waiting)}, 30 * m},
		"suspended for a while":        {[]script{until(5*m, waiting, until(20*m, computing, waiting))}, 30 * m},
		"a healthy node that is slow":  {[]script{waiting, slowTo(sampler.Watch, moving)}, never},
		"descriptions that are slow":   {[]script{slowTo(sampler.Describe, waiting)}, 11 * m},
		"a thread that seems to work":  {[]script{describedAsWorking}, 11 * m},
		"a node that is never watched": {[]script{waiting, failing(sampler.Failure{})}, never},
		"a refusal that passes":        {[]script{until(20*m, failing(sampler.Failure{}), waiting)}, 30 * m},
		"crashes that pass":            {[]script{until(20*m, crashing, waiting)}, 30 * m},
	} {
		failed := play(t, c.scripts...).failed
		if failed < c.after || c.after == never && failed != never || failed > c.after+3*period {
			t.Errorf("%s: ended at %v, want soon after %v", name, failed, c.after)
		}
	}
}

func TestAReportSaysWhoWaitsEvenWithoutDetails(t *testing.T) {
	said := play(t, slowTo(sampler.Describe, waiting)).said
	if len(said) != 1 || !strings.Contains(said[0], "rank 1: waiting in MPI\n") {
		t.Errorf("said %q", said)
	}
}

func TestACrashIsFollowedByDisarming(t *testing.T) {
	if got := play(t, crashing).nodes[0].requests[1]; got.Action != sampler.Disarm || len(got.Ranks) != 2 {
		t.Errorf("the next request is %+v", got)
	}
}

func TestADeadFileServerIsNamedAfterAPeriod(t *testing.T) {
	j := play(t, failing(sampler.Failure{FileServer: true}))
	if silences := j.nodes[0].silences; silences[0] != 2*period || j.said != nil {
		t.Errorf("it was named at %v, beside %q", silences[0], j.said)
	}
}

func TestAnInspectionLeavesNoSampler(t *testing.T) {
	n := &node{script: describedAsWorking}
	m := NewMonitor(t.Context(), Config{Period: period, Start: func() (Sampler, error) { n.open++; return n, nil }})
	found := m.Survey(twoRanks, true, stall.Query{Inspect: true}, time.Hour)
	if found[0].State != nil || found[1].State.Outside != "computing in log" || n.open != 0 {
		t.Errorf("found %+v, with %d samplers left", found, n.open)
	}
}
