package agree

// onePhase is a protocol with a known fault, to prove the explorer: a rank
// returns as soon as it hears the decision, and answers later coordinators from
// memory. That is lost when it closes its session. It runs a single Agree.
type onePhase struct {
	voters
	own         *call
	ballots     [maxRanks]*ballot // the latest from each rank
	decided     *ballot           // its Round is the coordinator that this rank had it from
	coordinator int
}

func newOnePhase(v voters) protocol { return &onePhase{voters: v, coordinator: noRank} }

func (p *onePhase) allows(Question) bool { return true }
func (p *onePhase) giveUp(Question)      {}
func (p *onePhase) close()               {}
func (p *onePhase) abandon(brokenLink)   {}
func (p *onePhase) waits() bool          { return p.own != nil && p.decided == nil }
func (p *onePhase) ended() bool          { return false }

func (p *onePhase) ask(_ Question, ok bool) *call {
	p.own = &call{vote: value{OK: ok}}
	p.advance()
	return p.own
}

func (p *onePhase) receive(b *ballot) {
	switch {
	case p.decided == nil:
		p.ballots[b.From] = b
		if b.Kind == commit && int(b.From) == p.coordinator {
			p.decide(b)
		}
	case b.Kind != commit:
		p.tell(int(b.From), *p.decided)
	}
	p.advance()
}

func (p *onePhase) advance() {
	if p.own == nil || p.decided != nil {
		return
	}
	me, lowest := p.Rank(), max(p.coordinator, 0)
	for lowest < me && p.gone(lowest) {
		lowest++
	}
	if lowest != p.coordinator {
		p.coordinator = lowest
		p.announce()
	}
	if lowest != me {
		return
	}
	for rank := me + 1; rank < p.Size(); rank++ {
		if p.ballots[rank] == nil && !p.gone(rank) {
			return
		}
	}
	p.decide(p.tally())
}

func (p *onePhase) announce() {
	me := p.Rank()
	if p.coordinator != me {
		p.tell(p.coordinator, ballot{header: header{Kind: vote, Value: p.own.vote}})
		return
	}
	for rank := me + 1; me > 0 && rank < p.Size(); rank++ {
		p.tell(rank, ballot{header: header{Kind: query}})
	}
}

// tally returns the newest decision that a later rank has had, or else makes one.
func (p *onePhase) tally() *ballot {
	var newest *ballot
	fresh := &ballot{header: header{Value: value{OK: p.own.vote.OK, Shrinker: noRank}}}
	for rank, b := range p.ballots[:p.Size()] {
		if p.gone(rank) {
			fresh.failed = append(fresh.failed, int32(rank))
		}
		switch {
		case b == nil || rank <= p.Rank():
		case b.Kind == vote:
			fresh.Value.OK = fresh.Value.OK && b.Value.OK
		case newest == nil || b.Round > newest.Round:
			newest = b
		}
	}
	if newest != nil {
		return newest
	}
	return fresh
}

func (p *onePhase) decide(b *ballot) {
	p.decided = &ballot{header{Kind: commit, Value: b.Value, Round: uint64(p.coordinator)}, b.failed}
	p.own.outcome = &outcome{b.Value, b.failed}
	for rank, b := range p.ballots {
		if b != nil && b.Kind != commit {
			p.tell(rank, *p.decided)
		}
	}
	clear(p.ballots[:])
}

func (p *onePhase) tell(rank int, b ballot) {
	b.From, b.To = int32(p.Rank()), int32(rank)
	p.send(&b)
}
