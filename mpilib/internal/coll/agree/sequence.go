package agree

// A brokenLink is two ranks of which the first has lost the second, with no proof that it has ended.
type brokenLink struct{ from, to int32 }

// A call is one rank's request for an agreement.
type call struct {
	vote    value
	outcome *outcome // nil until it is decided
	round   uint64   // that decided it
}

// A sequence is one rank's state in all the agreements of a communicator. It runs
// a round for each call in turn, whether or not the caller still waits, and does no I/O of its own.
type sequence struct {
	voters
	finished uint64    // rounds
	calls    []*call   // undecided, oldest first
	round    *round    // of calls[0]
	early    []*ballot // of a round that this rank has yet to enter
	// outOfStep says that the ranks may be at different calls of Agree, so this rank makes no more.
	outOfStep bool
	closed    bool // this rank makes no more calls at all
	madeLate  bool // ballots may have been dropped before this rank made the communicator
	// cutBy is why this rank will never have another answer, or nil.
	cutBy *brokenLink
}

// allows reports whether this rank may ask q.
func (s *sequence) allows(q Question) bool {
	return !s.closed && s.cutBy == nil && (q == Shrink || !s.outOfStep)
}

// ask adds a call.
func (s *sequence) ask(q Question, ok bool) *call {
	c := &call{vote: value{Question: q, OK: ok}}
	s.calls = append(s.calls, c)
	s.advance()
	return c
}

// giveUp notes that the caller of q got no answer. Nothing tells whether its
// next such call is a second try or a new question, so that call must not be paired.
func (s *sequence) giveUp(q Question) {
	switch {
	case q == Shrink:
		s.close()
	case s.allows(Agree):
		s.outOfStep = true
		s.ask(void, false)
	}
}

// close has this rank leave once the calls that it has made are decided.
func (s *sequence) close() {
	s.closed = true
	s.advance()
}

// abandon drops every call, and has the ranks that wait for this one do the same. It
// cannot count the other end of the link as failed, which may be doing just that to this rank.
func (s *sequence) abandon(link brokenLink) {
	if s.cutBy != nil {
		return
	}
	s.cutBy = &link
	for rank := range s.Size() {
		if rank != s.Rank() && s.mayHoldUp(rank) {
			s.tellCut(int32(rank))
		}
	}
	s.calls, s.round = nil, nil
	s.routeEarly()
}

// mayHoldUp reports whether a rank may be waiting for this one, other than with an early ballot.
func (s *sequence) mayHoldUp(rank int) bool {
	if s.madeLate && s.finished == 0 {
		return true
	}
	r := s.round
	return r != nil && (rank == r.coordinator || r.heard[rank].voted || r.heard[rank].accepted)
}

func (s *sequence) tellCut(rank int32) {
	s.send(&ballot{header{Comm: s.ID(), From: int32(s.Rank()), To: rank, Kind: cut}, []int32{s.cutBy.from, s.cutBy.to}})
}

// waits reports whether a call is undecided.
func (s *sequence) waits() bool { return len(s.calls) > 0 }

// ended reports whether this rank has left. One that is cut never does, so that it can go on saying so.
func (s *sequence) ended() bool { return s.closed && !s.waits() && s.cutBy == nil }

func (s *sequence) receive(b *ballot) {
	s.route(b)
	s.advance()
}

func (s *sequence) route(b *ballot) {
	switch {
	case b.Kind == cut:
		s.abandon(brokenLink{b.failed[0], b.failed[1]})
	case s.cutBy != nil:
		s.tellCut(b.From)
	case b.Round <= s.finished || s.ended():
		reply := b.refusal()
		if reply != nil {
			s.send(reply)
		}
	case s.round != nil && b.Round == s.round.number:
		s.round.receive(b)
	default:
		s.early = append(s.early, b)
	}
}

func (s *sequence) routeEarly() {
	early := s.early
	s.early = nil
	for _, b := range early {
		s.route(b)
	}
}

// advance does all that can be done. It is also due whenever a rank has gone.
func (s *sequence) advance() {
	for s.waits() {
		if s.round == nil {
			if s.anySuspect() {
				return // or Shrink could keep both ends of a broken link, again and again
			}
			s.round = newRound(s.voters, s.finished+1, s.calls[0].vote)
			s.routeEarly()
		}
		s.round.advance()
		if !s.round.committed {
			return
		}
		s.finishRound()
	}
	if s.closed {
		s.routeEarly()
	}
}

func (s *sequence) finishRound() {
	c, o := s.calls[0], s.round.proposal
	s.round = nil
	s.finished++
	if o.Question == void || o.mismatched() {
		s.outOfStep = true
	}
	if o.Question == void && c.vote.Question == Shrink {
		return // it asks again, and meets the Shrink that the others call next
	}
	c.outcome, c.round = o, s.finished
	s.calls = s.calls[1:]
}
