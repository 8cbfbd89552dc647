package agree

import (
	"errors"
	"flag"
	"slices"
	"testing"
)

var thorough = flag.Bool("thorough", false, "also explore the scenarios of millions of states")

func newSequence(v voters) protocol { return &sequence{voters: v} }

func calls(q Question, label string, ok bool, end action) []step {
	return []step{{begin, q, ok, label}, {end, q, ok, label}}
}

func agrees(label string, ok bool) []step   { return calls(Agree, label, ok, await) }
func timesOut(label string, ok bool) []step { return calls(Agree, label, ok, giveUp) }

var (
	makes   = []step{{action: makeComm}}
	closes  = []step{{action: closeComm}}
	shrinks = calls(Shrink, "survivors", true, await)
	yes     = agrees("first", true)
	no      = agrees("first", false)
)

func then(parts ...[]step) []step { return slices.Concat(parts...) }

func ranks(programs ...[]step) [][]step { return programs }

func TestEveryOrderOfEventsGivesOneAnswer(t *testing.T) {
	skipIfShort(t)
	once := then(yes, closes)
	twice := then(yes, agrees("second", false), closes)
	recovers := then(yes, agrees("second", false), shrinks, closes)
	retries := then(timesOut("first", true), yes, shrinks, closes)
	skips := then(timesOut("first", true), agrees("second", false), shrinks, closes)
	for name, test := range map[string]struct {
		programs [][]step
		deaths   int
		closes   bool
		recalls  bool
		slow     bool
	}{
		"one rank":                      {programs: ranks(recovers)},
		"the coordinator dissents":      {programs: ranks(then(no, closes), once, once), deaths: 2, closes: true},
		"the last rank dissents":        {programs: ranks(once, once, then(no, closes)), deaths: 2, closes: true},
		"the communicator stays open":   {programs: ranks(no, yes, yes), deaths: 2, closes: true},
		"the communicator is made late": {programs: ranks(then(makes, no, closes), then(makes, once), then(makes, once)), deaths: 1},
		"two questions":                 {programs: ranks(twice, twice, twice), deaths: 1, closes: true},
		"a rank leaves between two":     {programs: ranks(twice, once, twice), deaths: 1},
		"a retry":                       {programs: ranks(recovers, retries), deaths: 1, closes: true},
		"a skip":                        {programs: ranks(skips, recovers), deaths: 1, closes: true},
		"a time-out and a close":        {programs: ranks(once, then(timesOut("first", false), closes), once), deaths: 1},
		"a rank closes without a call":  {programs: ranks(once, closes, once), deaths: 1, closes: true, recalls: true},
		"only one rank calls":           {programs: ranks(closes, then(timesOut("first", true), closes), closes), deaths: 1, recalls: true},
		"all time out":                  {programs: slices.Repeat(ranks(then(makes, timesOut("first", true), closes)), 3)},
		"a Shrink is given up":          {programs: ranks(then(shrinks, closes), then(calls(Shrink, "survivors", true, giveUp), shrinks, closes), then(shrinks, once)), deaths: 1},
		"Agree meets Shrink":            {programs: ranks(then(calls(Shrink, "early", true, await), shrinks, closes), then(yes, shrinks, closes)), deaths: 1, closes: true},
		"four ranks":                    {programs: ranks(no, yes, yes, yes), deaths: 1},
		"four ranks, three deaths":      {programs: ranks(then(no, closes), once, once, once), deaths: 3, closes: true, slow: true},
		"a retry, a skip and a death":   {programs: ranks(retries, recovers, skips), deaths: 1, closes: true},
	} {
		t.Run(name, func(t *testing.T) {
			if test.slow && !*thorough {
				t.Skip("needs -thorough")
			}
			states, err := explore(scenario{programs: test.programs, deaths: test.deaths, closes: test.closes, recalls: test.recalls, protocol: newSequence})
			if err != nil {
				t.Fatal(err)
			}
			t.Log(states, "states")
		})
	}
}

func TestBrokenLinksGiveNoSecondAnswerAndNoHang(t *testing.T) {
	skipIfShort(t)
	once := then(yes, closes)
	recovers := then(yes, shrinks, closes)
	for name, test := range map[string]struct {
		scenario
		slow bool
	}{
		"two ranks":                     {scenario: scenario{programs: ranks(recovers, recovers), breaks: 1, deaths: 1, closes: true, unproved: true}},
		"a split":                       {scenario: scenario{programs: ranks(no, yes, yes), breaks: 2}},
		"a break, closes and a death":   {scenario: scenario{programs: ranks(then(no, closes), once, once), breaks: 1, deaths: 1, closes: true}},
		"a break in recovery":           {scenario: scenario{programs: ranks(recovers, recovers, recovers), breaks: 1}},
		"a break and a time-out":        {scenario: scenario{programs: ranks(once, then(timesOut("first", false), closes), once), breaks: 1}},
		"the communicator is made late": {scenario: scenario{programs: ranks(then(makes, no), then(makes, yes), then(makes, yes)), breaks: 1, deaths: 1}},
		"deaths without proof":          {scenario: scenario{programs: ranks(no, yes, yes), deaths: 2, unproved: true}},
		"four ranks":                    {scenario: scenario{programs: ranks(no, yes, yes, yes), breaks: 1}, slow: true},
	} {
		t.Run(name, func(t *testing.T) {
			if test.slow && !*thorough {
				t.Skip("needs -thorough")
			}
			test.protocol = newSequence
			states, err := explore(test.scenario)
			if err != nil {
				t.Fatal(err)
			}
			t.Log(states, "states")
		})
	}
}

func TestExplorerFindsTheFaultOfTrustingALostLink(t *testing.T) {
	_, err := explore(scenario{programs: ranks(no, yes), breaks: 1, trusts: true, protocol: newSequence})
	if !errors.Is(err, errDisagree) && !errors.Is(err, errWrong) {
		t.Errorf("got %v, want a wrong answer", err)
	}
}

func TestExplorerFindsTheFaultOfOnePhase(t *testing.T) {
	s := scenario{programs: ranks(no, yes, yes), deaths: 2, broadcast: true, protocol: newOnePhase}
	if _, err := explore(s); err != nil {
		t.Errorf("with no closes: %v", err)
	}
	s.deaths, s.closes = 1, true
	_, err := explore(s)
	if !errors.Is(err, errDisagree) {
		t.Errorf("with a death and a close: got %v, want %v", err, errDisagree)
	}
	t.Log(err)
}

// carriesOn pairs whatever call follows one that was given up.
type carriesOn struct{ *sequence }

func (carriesOn) giveUp(Question) {}

func TestExplorerFindsAWrongPairing(t *testing.T) {
	_, err := explore(scenario{
		programs: ranks(then(yes, agrees("second", true)), then(timesOut("first", true), yes)),
		protocol: func(v voters) protocol { return carriesOn{&sequence{voters: v}} },
	})
	if !errors.Is(err, errDisagree) && !errors.Is(err, errWrong) {
		t.Errorf("got %v, want a wrong answer", err)
	}
}

func TestExplorerFindsAHang(t *testing.T) {
	_, err := explore(scenario{programs: ranks(yes, makes), protocol: newSequence})
	if !errors.Is(err, errStuck) {
		t.Errorf("got %v, want %v", err, errStuck)
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes minutes under an emulator, and depends on no architecture")
	}
}
