package stall

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gompi-hpc/gompi/internal/settings"
)

// script gives a rank's activity at a time since the job began.
type script func(at time.Duration) Activity

// play runs watchers and a coordinator for an hour of simulated time, and returns
// each report as its minute and headline.
func play(t *testing.T, report, abort time.Duration, scripts ...script) (heard []string) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithTimeout(t.Context(), time.Hour)
		defer end()
		began, s := time.Now(), settings.Settings{StallReport: report, StallAbort: abort}
		hear := func(text string) {
			headline, _, _ := strings.Cut(text, " for ")
			_, outcome, _ := strings.Cut(text, "; ")
			heard = append(heard, fmt.Sprintf("%d: %s; %s", int(time.Since(began).Minutes()), headline, strings.Fields(outcome)[0]))
		}
		var watchers []*Watcher
		c := NewCoordinator(Job{
			Label: "job", Settings: s, Say: hear, Fail: func(text string) { hear(text); end() },
			Roster: func(context.Context, Query) []Rank { return world(make([]*State, len(scripts))...) },
			Ask: func(payload []byte) {
				for _, w := range watchers {
					w.Receive(payload)
				}
			},
		})
		var running sync.WaitGroup
		for rank, script := range scripts {
			w := NewWatcher(func() Activity { return script(time.Since(began)) }, MaxPayload, func(payload []byte) { c.Receive(rank, payload) })
			watchers = append(watchers, w)
			running.Go(func() { w.Run(ctx, s) })
		}
		c.Run(ctx)
		running.Wait()
	})
	return heard
}

func waitsFor(peer int) script {
	return func(time.Duration) Activity { return Activity{Waits: []Wait{recv(peer, 0)}} }
}

func computes(time.Duration) Activity { return Activity{} }

func talksUntil(end time.Duration) script {
	return func(at time.Duration) Activity { return Activity{Progress: uint64(min(at, end))} }
}

// pausesUntil is silent up to start, and again from end.
func pausesUntil(start, end time.Duration) script {
	return func(at time.Duration) Activity { return Activity{Progress: uint64(min(max(at, start), end) - start)} }
}

// iterates computes for a while in every ten minutes, then waits for rank 1.
func iterates(work time.Duration) script {
	return func(at time.Duration) Activity {
		a := Activity{Progress: uint64(at / (10 * time.Minute))}
		if at%(10*time.Minute) > work {
			a.Waits = []Wait{recv(1, 0)}
		}
		return a
	}
}

func TestWhenAStallIsReported(t *testing.T) {
	const m, said, ended = time.Minute, "job has made no progress; it", "job has made no progress; that"
	for name, c := range map[string]struct {
		report, abort time.Duration
		scripts       []script
		want          []string
	}{
		"a deadlock, once":                {m, 0, []script{waitsFor(1), waitsFor(0)}, []string{"1: " + said}},
		"report, then abort":              {m, 5 * m, []script{waitsFor(1), waitsFor(0)}, []string{"1: " + said, "5: " + ended}},
		"abort alone":                     {0, 2 * m, []script{waitsFor(1), computes}, []string{"2: " + ended}},
		"both off":                        {0, 0, []script{waitsFor(1), waitsFor(0)}, nil},
		"all compute":                     {m, m, []script{computes, computes}, nil},
		"a long wait beside traffic":      {m, m, []script{waitsFor(1), talksUntil(time.Hour)}, nil},
		"the traffic stops":               {m, 0, []script{waitsFor(1), talksUntil(20 * m)}, []string{"21: " + said}},
		"a short wait after work":         {m, m, []script{iterates(9*m + 30*time.Second), iterates(10 * m)}, nil},
		"the same stall again":            {m, 0, []script{iterates(2 * m), iterates(10 * m)}, []string{"3: " + said}},
		"a slow step, later a hang there": {m, 0, []script{waitsFor(1), pausesUntil(2*m+m/2, 20*m)}, []string{"1: " + said, "27: " + said}},
		"a cycle beside traffic": {m, 0, []script{waitsFor(1), waitsFor(0), talksUntil(time.Hour)},
			[]string{"1: in job, ranks 0-1 made no progress; it"}},
	} {
		if got := play(t, c.report, c.abort, c.scripts...); !slices.Equal(got, c.want) {
			t.Errorf("%s: heard %q, want %q", name, got, c.want)
		}
	}
}

func TestARankThatWorksBesideAWaitRaisesNoAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, end := context.WithTimeout(t.Context(), time.Hour)
		defer end()
		began := time.Now()
		var alarms []int
		w := NewWatcher(func() Activity { return waitsFor(1)(0) }, MaxPayload, func([]byte) {
			alarms = append(alarms, int(time.Since(began).Minutes()))
		})
		examinations := 0
		w.Working = func() (string, bool) {
			examinations++
			return "main.go:1", time.Since(began) < 30*time.Minute
		}
		w.Run(ctx, settings.Settings{StallReport: time.Minute})
		if !slices.Equal(alarms, []int{31}) || examinations > 8*60 {
			t.Errorf("alarms at minutes %v, after %d examinations; the work ended at 30", alarms, examinations)
		}
	})
}

func TestAnAnswerIsCutToFit(t *testing.T) {
	var got answer
	busy := func() Activity { return Activity{Waits: slices.Repeat([]Wait{recv(1, 0)}, 1000)} }
	NewWatcher(busy, 1000, func(payload []byte) {
		if err := json.Unmarshal(payload, &got); err != nil || len(payload) > 1000 {
			t.Errorf("%d bytes, %v", len(payload), err)
		}
	}).Receive([]byte(`{"survey":4}`))
	if got.Survey != 4 || len(got.State.Waits) == 0 {
		t.Errorf("got %+v", got)
	}
}

func TestAJobIsNotEndedWhileRanksMayTalkUnseen(t *testing.T) {
	for unwatched, want := range map[int]string{1: "that is past GOMPI_STALL_ABORT", 2: "it goes on despite GOMPI_STALL_ABORT"} {
		ranks := []Rank{{Status: native("MPI_Barrier", time.Hour)}}
		for range unwatched {
			ranks = append(ranks, Rank{Rank: len(ranks), Status: Status{Known: "running", Unwatched: true}})
		}
		var said, failed string
		c := NewCoordinator(Job{
			Settings: settings.Settings{StallAbort: time.Minute},
			Say:      func(text string) { said = text }, Fail: func(text string) { failed = text },
		})
		c.judge(ranks, map[string]*history{})
		if !strings.Contains(said+failed, want) || (failed != "") != (unwatched == 1) {
			t.Errorf("with %d unwatched: said %q and failed with %q", unwatched, said, failed)
		}
	}
}
