package agree

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

const maxRanks = 4

// A scenario is a few ranks' programs, and what may befall them.
type scenario struct {
	programs  [][]step
	deaths    int  // at most, each at any moment
	breaks    int  // of links, at most, each at any moment
	unproved  bool // a rank's end shows as the end of its links, and proof may never follow
	trusts    bool // a rank whose link has ended counts as gone, which is a fault
	closes    bool // a rank may close its session as soon as it has an answer
	broadcast bool // every rank hears that one has gone, and not only those that sent to it
	recalls   bool // a rank remembers that it has closed the communicator, which the engine does only for a while
	protocol  func(voters) protocol
}

type fate uint8

const (
	running fate = iota
	dead
	finished
)

// A world is the state of all ranks and links. It holds indices into an explorer's tables, so that it is small and comparable.
type world struct {
	ranks  [maxRanks]int32
	fates  [maxRanks]fate
	queues [maxRanks][maxRanks]int32 // by sender and receiver
	broken [maxRanks][maxRanks]bool  // likewise, and the same both ways
	breaks int
}

// A local is a state of one rank. It is rebuilt from its history, so the protocol needs no code for copying.
type local struct {
	*modelRank
	history []event
	next    map[event]transition
}

type transition struct {
	to   int32
	sent []*ballot
}

// A queue is the ballots in flight on one link.
type queue struct {
	ballots []string
	rest    int32 // without the first
	with    map[*ballot]int32
}

// A move is one thing that can happen next, at a rank.
type move struct {
	what        string
	rank, other int
}

// An explorer visits every state that some order of deliveries, steps, deaths, closes, breaks and notices can reach.
// A link keeps its order. What a rank sent before it went may arrive before the notice, after it, or never.
// So may what was on a link when it broke. Each end of such a link finds out in its own time.
type explorer struct {
	scenario
	locals     []*local
	localIndex map[string]int32
	queues     []*queue
	queueIndex map[string]int32
	onPath     map[world]bool // has every state seen
	path       []move
	blamed     error // see checkMissed
}

var (
	errDisagree = errors.New("two ranks got different answers")
	errWrong    = errors.New("an answer does not follow from the votes")
	errBlamed   = errors.New("a rank is said to have missed a call whose answer it has")
	errStuck    = errors.New("a rank waits, or keeps its state, for ever")
	errLoop     = errors.New("the ranks can go round in a circle")
)

// explore returns the number of states, and the first fault with the moves that lead to it.
func explore(s scenario) (int, error) {
	x := &explorer{scenario: s, localIndex: map[string]int32{}, queueIndex: map[string]int32{}, onPath: map[world]bool{}}
	x.internQueue(nil)
	var start world
	for rank := range s.programs {
		start.ranks[rank], _ = x.replay(rank, nil)
	}
	err := x.visit(start)
	if err != nil {
		err = fmt.Errorf("%w, after %v", err, x.path)
	}
	return len(x.onPath), err
}

// replay returns the state of a rank after a history, and what its last event sent.
func (x *explorer) replay(rank int, history []event) (int32, []*ballot) {
	m := &modelRank{rank: rank, size: len(x.programs), program: x.programs[rank], recalls: x.recalls, trusts: x.trusts}
	m.protocol = x.protocol(m)
	m.made = m.program[0].action != makeComm
	var sent []*ballot
	for _, e := range history {
		sent = m.apply(e)
	}
	key := m.key()
	if _, known := x.localIndex[key]; !known {
		x.localIndex[key] = int32(len(x.locals))
		x.locals = append(x.locals, &local{m, history, map[event]transition{}})
	}
	return x.localIndex[key], sent
}

func (x *explorer) internQueue(ballots []string) int32 {
	key := fmt.Sprintf("%q", ballots)
	if _, known := x.queueIndex[key]; !known {
		q := &queue{ballots: ballots, with: map[*ballot]int32{}}
		if len(ballots) > 0 {
			q.rest = x.internQueue(ballots[1:])
		}
		x.queueIndex[key] = int32(len(x.queues))
		x.queues = append(x.queues, q)
	}
	return x.queueIndex[key]
}

// after returns the world once e has happened to a rank.
func (x *explorer) after(w world, rank int, e event) world {
	l := x.locals[w.ranks[rank]]
	t, known := l.next[e]
	if !known {
		t.to, t.sent = x.replay(rank, append(slices.Clip(l.history), e))
		l.next[e] = t
	}
	w.ranks[rank] = t.to
	for _, b := range t.sent {
		if b.Kind == missed {
			x.checkMissed(&w, b)
		}
		if b.Kind == missed || w.fates[b.To] != running || w.broken[rank][b.To] {
			continue
		}
		q := x.queues[w.queues[rank][b.To]]
		if q.with[b] == 0 {
			q.with[b] = x.internQueue(append(slices.Clip(q.ballots), string(b.encode())))
		}
		w.queues[rank][b.To] = q.with[b]
	}
	return w
}

func (w world) without(rank int, f fate) world {
	w.fates[rank] = f
	if f == dead {
		w.ranks[rank] = 0 // never looked at again
	}
	for from := range w.queues {
		w.queues[from][rank] = 0
	}
	return w
}

func (x *explorer) visit(w world) error {
	onPath, seen := x.onPath[w]
	if onPath {
		return errLoop
	}
	if seen {
		return nil
	}
	x.onPath[w] = true
	if err := cmp.Or(x.blamed, x.checkAnswers(&w)); err != nil {
		return err
	}
	var err error
	settled := true // nothing more is bound to happen
	x.moves(&w, func(m move, next world, bound bool) {
		settled = settled && !bound
		if err != nil {
			return
		}
		x.path = append(x.path, m)
		err = x.visit(next)
		if err == nil {
			x.path = x.path[:len(x.path)-1]
		}
	})
	x.onPath[w] = false
	if err == nil && settled {
		return x.checkEnd(&w)
	}
	return err
}

// moves yields all that can happen next, and whether it is bound to happen some time.
func (x *explorer) moves(w *world, yield func(m move, next world, bound bool)) {
	deaths := 0
	for _, f := range w.fates {
		if f == dead {
			deaths++
		}
	}
	for rank := range x.programs {
		if w.fates[rank] != running {
			continue
		}
		l := x.locals[w.ranks[rank]]
		if l.canStep() {
			yield(move{"steps", rank, rank}, x.after(*w, rank, event{}), true)
		}
		for other := range x.programs {
			if q := x.queues[w.queues[other][rank]]; len(q.ballots) > 0 && !l.lost[other] {
				next := *w
				next.queues[other][rank] = q.rest
				intact := w.fates[other] == running && !w.broken[rank][other]
				yield(move{"receives", rank, other}, x.after(next, rank, event{what: ballotArrives, ballot: q.ballots[0]}), intact)
			}
			if w.fates[other] != running && !l.noticed[other] {
				bound := (l.linked[other] || x.broadcast) && !x.unproved && !w.broken[rank][other]
				yield(move{"notices", rank, other}, x.after(*w, rank, event{what: proofComes, of: other}), bound)
			}
			x.linkMoves(w, rank, other, yield)
		}
		if deaths < x.deaths {
			yield(move{"dies", rank, rank}, w.without(rank, dead), false)
		}
		if x.closes && len(l.answers) > 0 {
			yield(move{"closes its session", rank, rank}, w.without(rank, finished), false)
		}
	}
}

// linkMoves yields what can happen to the link between two ranks, at the first of them.
func (x *explorer) linkMoves(w *world, rank, other int, yield func(m move, next world, bound bool)) {
	l := x.locals[w.ranks[rank]]
	if w.breaks < x.breaks && rank < other && w.fates[other] == running && !w.broken[rank][other] {
		next := *w
		next.broken[rank][other], next.broken[other][rank] = true, true
		next.breaks++
		yield(move{"has a break in its link to", rank, other}, next, false)
	}
	ended := w.broken[rank][other] || x.unproved && w.fates[other] != running
	if ended && !l.lost[other] && !l.noticed[other] {
		next := *w
		next.queues[other][rank] = 0
		yield(move{"loses", rank, other}, x.after(next, rank, event{what: linkEnds, of: other}), l.linked[other])
	}
	if l.suspects(other) && l.protocol.waits() {
		yield(move{"stops waiting for", rank, other}, x.after(*w, rank, event{what: patienceEnds, of: other}), true)
	}
}

// checkMissed is for a ballot that would have its receiver end the job.
func (x *explorer) checkMissed(w *world, b *ballot) {
	answered := func(a answer) bool { return a.round >= b.Round }
	if w.fates[b.To] != dead && slices.ContainsFunc(x.locals[w.ranks[b.To]].answers, answered) {
		x.blamed = fmt.Errorf("%w: rank %d", errBlamed, b.To)
	}
}

// checkAnswers compares the answers of the ranks that have not died. To the
// others a close looks like a death, so this covers a rank that returns and then dies.
func (x *explorer) checkAnswers(w *world) error {
	for rank := range x.programs {
		if w.fates[rank] == dead {
			continue
		}
		for _, a := range x.locals[w.ranks[rank]].answers {
			if !x.followsFromVotes(w, a) {
				return fmt.Errorf("%w: %+v", errWrong, a)
			}
			for other := range rank {
				for _, b := range x.locals[w.ranks[other]].answers {
					if w.fates[other] != dead && (a.label == b.label || a.round == b.round) && !a.equal(b) {
						return fmt.Errorf("%w: %+v and %+v", errDisagree, a, b)
					}
				}
			}
		}
	}
	return nil
}

func (x *explorer) followsFromVotes(w *world, a answer) bool {
	dissent := false
	for rank, program := range x.programs {
		asked := slices.IndexFunc(program, func(s step) bool { return s.label == a.label })
		refused := asked >= 0 && !program[asked].ok
		dissent = dissent || refused
		if slices.Contains(a.outcome.failed, int32(rank)) {
			if w.fates[rank] == running && (asked >= 0 || x.locals[w.ranks[rank]].inTable()) {
				return false
			}
		} else if asked < 0 || refused && a.outcome.OK {
			return false
		}
	}
	return a.outcome.OK || dissent
}

func (x *explorer) checkEnd(w *world) error {
	for rank, program := range x.programs {
		l := x.locals[w.ranks[rank]]
		closes := program[len(program)-1].action == closeComm
		if w.fates[rank] == running && (len(l.program) > 0 || closes && l.inTable() && !l.isCut()) {
			return fmt.Errorf("%w: rank %d", errStuck, rank)
		}
	}
	return nil
}
