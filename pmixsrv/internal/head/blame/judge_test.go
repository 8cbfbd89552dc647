package blame

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
	"github.com/gompi-hpc/gompi/test/transcript"
)

// script is the clock and the step of a transcript, whose commands are:
//
//	fault KIND [ranks=R] [signal=N] [age=D] "text"   a server reports a fault
//	survivable ranks=R "text"                        ranks die whose peers asked to go on
//	finalized                                        a rank finalizes
//	signal N                                         a signal is sent to the whole job
//	servers some-died|all-gone                       servers hang up without leaving
//	leave                                            a server leaves, and waits for any verdict
//	answers                                          the servers answer the judge's query
//	wait D                                           time passes
//	cancel, conclude                                 the host cancels the job, or closes the head
type script struct {
	printf   func(string, ...any)
	now      time.Duration
	timers   []timer
	nodes    Nodes
	answered func()
}

type timer struct {
	at time.Duration
	f  func()
}

func (s *script) Now() time.Time { return time.Unix(0, 0).Add(s.now) }

func (s *script) After(delay time.Duration, f func()) {
	s.timers = append(s.timers, timer{s.now + delay, f})
	slices.SortStableFunc(s.timers, func(a, b timer) int { return cmp.Compare(a.at, b.at) })
}

func (s *script) wait(d time.Duration) {
	end := s.now + d
	for len(s.timers) > 0 && s.timers[0].at <= end {
		next := s.timers[0]
		s.timers, s.now = s.timers[1:], next.at
		next.f()
	}
	s.now = end
}

func (s *script) Nodes() Nodes { return s.nodes }

func (s *script) QueryFaults(done func()) {
	s.printf("%v: query the servers", s.now)
	s.answered = done
}

func (s *script) Excuse(e *wire.Ending)    { s.printf("%v: excuse ranks %s", s.now, e.Ranks) }
func (s *script) Survived(f *report.Fault) { s.printf("%v: notice: %s", s.now, describe(f)) }
func (s *script) Blame(f *report.Fault)    { s.printf("%v: verdict: %s", s.now, describe(f)) }

func describe(f *report.Fault) string {
	if len(f.Culprits) == 0 {
		return cmp.Or(f.Text, "a node is lost")
	}
	return rankset.Phrase(report.Distinct(f.Culprits)) + " " + f.Text
}

func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T, printf func(string, ...any)) func(transcript.Command) {
		s := &script{printf: printf, nodes: Nodes{Count: 2}}
		j := New(s, s)
		return func(c transcript.Command) {
			switch c.Words[0] {
			case "fault":
				kind, known := wire.Fault_Kind_value[c.Words[1]]
				if !known {
					t.Fatalf("unknown kind in %v", c.Words)
				}
				j.Fault(&wire.Fault{
					Kind: wire.Fault_Kind(kind), Ranks: c.Option("ranks", ""), Text: c.Text,
					Signal: uint32(c.Int(c.Option("signal", "0"))), AgeMs: uint32(c.Duration(c.Option("age", "0")).Milliseconds()),
				})
			case "survivable":
				j.Ending(&wire.Ending{How: wire.Ending_FAILED, Ranks: c.Option("ranks", ""), Cause: c.Text, Survivable: true})
			case "finalized":
				j.Ending(&wire.Ending{How: wire.Ending_FINALIZED})
			case "signal":
				j.Signalled(uint32(c.Int(c.Words[1])))
			case "servers":
				s.nodes.SomeDied, s.nodes.AllGone = true, c.Flag("all-gone")
			case "leave":
				j.AfterVerdict(func() { printf("%v: the server may go", s.now) })
			case "answers":
				s.answered()
			case "wait":
				s.wait(c.Duration(c.Words[1]))
			case "cancel":
				j.Close()
			case "conclude":
				if j.Conclude() {
					printf("%v: the step was cancelled", s.now)
				}
			default:
				t.Fatalf("unknown command %v", c.Words)
			}
		}
	})
}
