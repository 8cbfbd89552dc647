package fence

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/job/rankset"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/jobmap"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/report"
	"github.com/gompi-hpc/gompi/pmixsrv/internal/wire"
	"github.com/gompi-hpc/gompi/test/transcript"
)

// script is the step of a transcript, whose commands are:
//
//	step NODES RANKS-PER-NODE [report=D] [abort=D] [old=NODE] [stopped=NODE]
//	enter RANKS [among=RANKS] [kind=K] [timeout=D] [put=KEY [mib=N]] [collect]
//	deliver                    the messages in flight arrive, and those that they bring on
//	end RANK HOW [survivable]  every node hears that a rank has ended
//	wait D                     ticks pass on every node
type script struct {
	printf   func(string, ...any)
	places   rankset.Map
	tables   []*Table
	inFlight []func()
	now      time.Duration
	heldUp   map[Rank]bool
	old      int // a node whose server knows no binary tree, or 0
	stopped  int // a node whose server takes no release and no new link, or 0
}

// node implements Host.
type node struct {
	*script
	index int
}

func (n node) Now() time.Time { return time.Unix(0, 0).Add(n.now) }

func (n node) SendArrive(parent int, m *wire.Fence) {
	n.printf("node %d arrives at node %d", n.index, parent)
	m.Binary = m.Binary && n.index != n.old
	n.inFlight = append(n.inFlight, func() { n.tables[parent].ChildArrived(n.index, m) })
}

func (n node) SendRelease(children []int, m *wire.Fence, sent func()) {
	n.printf("node %d releases nodes %s", n.index, rankset.Format(children))
	for _, child := range children {
		if child != n.stopped {
			n.inFlight = append(n.inFlight, func() { n.tables[child].Release(m) })
		}
	}
	switch {
	case !m.Binary:
		sent()
	case !slices.Contains(children, n.stopped): // its links have to be opened
		n.inFlight = append(n.inFlight, sent)
	}
}

func (n node) Completed(_ Summary, result *wire.Fence) {
	for _, data := range result.Data {
		n.printf("node %d has the data of rank %d", n.index, data.Proc.Rank)
	}
	for key := range result.EncodedPairs().All() {
		n.printf("node %d has the pair %s", n.index, key)
	}
}

func (n node) HeldUp(waiter Rank, e *report.Ending, culprits []int) error {
	if e.Survivable {
		return errors.New(rankset.Phrase(culprits) + " failed")
	}
	if !n.heldUp[waiter] {
		n.heldUp[waiter] = true
		n.printf("rank %d is held up by %s", waiter.Number, rankset.Phrase(culprits))
	}
	return nil
}

func (n node) Slow(m *wire.SlowFence) {
	n.printf("%v: node %d reports a slow fence (fatal: %v)", n.now, n.index, m.Fatal)
}

func (n node) TooManyPairs() { n.printf("node %d has too many pairs", n.index) }

func (s *script) start(c transcript.Command) {
	nodes, perNode := c.Int(c.Words[1]), c.Int(c.Words[2])
	s.places, _ = rankset.FromBlocks(rankset.Block{Nodes: nodes, PerNode: perNode, Rounds: 1})
	s.old = c.Int(c.Option("old", "0"))
	s.stopped = c.Int(c.Option("stopped", "0"))
	cfg := Config{Nodes: nodes, ReportAfter: c.Duration(c.Option("report", "0")), AbortAfter: c.Duration(c.Option("abort", "0"))}
	for index := range nodes {
		cfg.Node = index
		s.tables = append(s.tables, NewTable(cfg, node{s, index}))
	}
}

func (s *script) enter(c transcript.Command, rank int) {
	index := s.places.NodeOf(rank)
	job := &jobmap.Job{Size: s.places.Size(), Ranks: s.places, Local: s.places.Ranks(index)}
	e := Entry{
		Kind: c.Option("kind", "fence"), Members: Members{{Job: job, Ranks: wire.ParseRanks(c.Option("among", ""))}},
		Timeout: c.Duration(c.Option("timeout", "0")),
		Done: func(result Result, err error) {
			if err != nil {
				s.printf("rank %d fails: %v", rank, err)
			} else {
				s.printf("rank %d goes on (context %d, depth %d)", rank, result.ContextID, result.Depth)
			}
		},
	}
	if c.Flag("collect") {
		e.Data = &wire.RankData{Proc: &wire.Proc{Rank: uint32(rank)}}
	}
	if key := c.Option("put", ""); key != "" {
		e.Pairs = e.Pairs.Add([]byte(key), make([]byte, c.Int(c.Option("mib", "0"))<<20))
	}
	s.tables[index].Enter(Rank{Number: rank}, e)
}

func (s *script) end(c transcript.Command) {
	rank := c.Int(c.Words[1])
	e := &wire.Ending{
		Ranks: c.Words[1], How: wire.Ending_How(wire.Ending_How_value[c.Words[2]]), Survivable: c.Flag("survivable"),
		NextFences: s.tables[s.places.NodeOf(rank)].NextFences(Rank{Number: rank}),
	}
	for _, table := range s.tables {
		table.Ended(&report.Ending{Ending: e})
	}
}

func (s *script) tick() {
	for index, table := range s.tables {
		if s.stopped == 0 || index != s.stopped {
			table.Tick()
		}
	}
}

func TestTranscripts(t *testing.T) {
	transcript.Run(t, func(t *testing.T, printf func(string, ...any)) func(transcript.Command) {
		s := &script{printf: printf, heldUp: map[Rank]bool{}}
		return func(c transcript.Command) {
			switch c.Words[0] {
			case "step":
				s.start(c)
			case "enter":
				for _, rank := range wire.ParseRanks(c.Words[1]) {
					s.enter(c, rank)
				}
			case "deliver":
				for len(s.inFlight) > 0 {
					arrive := s.inFlight[0]
					s.inFlight = s.inFlight[1:]
					arrive()
				}
			case "end":
				s.end(c)
			case "wait":
				for range c.Duration(c.Words[1]) / grace.Tick {
					s.now += grace.Tick
					s.tick()
				}
			default:
				t.Fatalf("unknown command %v", c.Words)
			}
		}
	})
}
