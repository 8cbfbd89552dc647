package agree

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A protocol is a sequence, or a stand-in that the explorer must find fault with.
type protocol interface {
	allows(q Question) bool
	ask(q Question, ok bool) *call
	giveUp(q Question)
	close()
	abandon(link brokenLink)
	waits() bool
	ended() bool
	receive(b *ballot)
	advance()
}

type action uint8

const (
	makeComm action = iota
	begin           // a call
	await           // its answer
	giveUp          // on it
	closeComm
)

// A step is one line of a rank's program.
type step struct {
	action   action
	question Question
	ok       bool
	label    string // which of the program's questions the rank means to ask
}

// An answer is a decision that a program has been given.
type answer struct {
	step
	round   uint64
	outcome outcome
}

// An event is what happens to one rank.
type event struct {
	what   happening
	ballot string // in its wire form
	of     int    // the other rank
}

type happening uint8

const (
	programSteps happening = iota
	ballotArrives
	proofComes // that a rank has gone
	linkEnds
	patienceEnds // with a suspect
)

// A modelRank does for one communicator what Table and Comm do, and runs a program.
type modelRank struct {
	rank, size int
	program    []step
	made       bool
	recalls    bool // that it has closed the communicator
	trusts     bool // that a rank whose link has ended is gone
	protocol   protocol
	current    *call
	answers    []answer
	noticed    [maxRanks]bool
	lost       [maxRanks]bool // its links to them have ended
	linked     [maxRanks]bool // it has sent to them, and so is sure to hear when they go
	outbox     []*ballot
}

func (m *modelRank) ID() uint64         { return 1 }
func (m *modelRank) Rank() int          { return m.rank }
func (m *modelRank) Size() int          { return m.size }
func (m *modelRank) gone(rank int) bool { return m.noticed[rank] || m.trusts && m.lost[rank] }
func (m *modelRank) mismatch(int, int)  {}

func (m *modelRank) suspects(rank int) bool { return m.lost[rank] && !m.gone(rank) }

func (m *modelRank) anySuspect() bool {
	for rank := range m.size {
		if m.suspects(rank) {
			return true
		}
	}
	return false
}

// isCut reports whether the rank will never have another answer, because of a broken link.
func (m *modelRank) isCut() bool {
	s, genuine := m.protocol.(*sequence)
	return genuine && s.cutBy != nil
}

func (m *modelRank) send(b *ballot) {
	m.linked[b.To] = true
	m.outbox = append(m.outbox, b)
}

func (m *modelRank) inTable() bool { return m.made && !m.protocol.ended() }

func (m *modelRank) canStep() bool {
	return len(m.program) > 0 && (m.program[0].action != await || m.current == nil || m.current.outcome != nil || m.isCut())
}

// apply returns the ballots that e makes the rank send.
func (m *modelRank) apply(e event) []*ballot {
	switch {
	case e.what == proofComes:
		m.noticed[e.of] = true
		m.protocol.advance()
	case e.what == linkEnds:
		m.lost[e.of] = true
		m.protocol.advance()
	case e.what == patienceEnds:
		m.protocol.abandon(brokenLink{int32(m.rank), int32(e.of)})
	case e.what == programSteps:
		m.step()
	case m.inTable():
		m.protocol.receive(decodeBallot([]byte(e.ballot)))
	default:
		reply := decodeBallot([]byte(e.ballot)).replyToUnknown(m.made && m.recalls)
		if reply != nil {
			m.send(reply)
		}
		if s, genuine := m.protocol.(*sequence); genuine && !m.made {
			s.madeLate = true
		}
	}
	sent := m.outbox
	m.outbox = nil
	return sent
}

func (m *modelRank) step() {
	s := m.program[0]
	m.program = m.program[1:]
	switch s.action {
	case makeComm:
		m.made = true
	case begin:
		if m.protocol.allows(s.question) {
			m.current = m.protocol.ask(s.question, s.ok)
		}
	case await:
		if c := m.current; c != nil && c.outcome != nil && c.outcome.Question != void && !c.outcome.mismatched() {
			m.answers = append(m.answers, answer{s, c.round, *c.outcome})
		}
		m.current = nil
	case giveUp:
		if m.current != nil {
			m.protocol.giveUp(s.question)
		}
		m.current = nil
	case closeComm:
		m.protocol.close()
	}
}

// key is equal for two ranks only if they will behave alike.
func (m *modelRank) key() string {
	var text strings.Builder
	fmt.Fprint(&text, m.rank, len(m.program), m.made, m.noticed, m.lost, m.linked, m.answers)
	dump(&text, reflect.ValueOf(m.current))
	dump(&text, reflect.ValueOf(m.protocol))
	return text.String()
}

// dump writes all that v leads to, but for interfaces, which lead back to the rank.
func dump(text *strings.Builder, v reflect.Value) {
	text.WriteByte('(')
	switch v.Kind() {
	case reflect.Interface, reflect.Invalid:
	case reflect.Pointer:
		dump(text, v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			dump(text, v.Field(i))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			dump(text, v.Index(i))
		}
	default:
		fmt.Fprint(text, v)
	}
	text.WriteByte(')')
}

func (a answer) equal(b answer) bool {
	return a.label == b.label && a.round == b.round && a.outcome.value == b.outcome.value && slices.Equal(a.outcome.failed, b.outcome.failed)
}
