package agree

// One round of agreement. The lowest live rank coordinates: it collects a vote
// from every live rank, proposes the outcome, and commits once every live rank
// has accepted it. When it ends the next takes over, and repeats the proposal
// that it holds, or else collects the votes again.
//
// A rank returns only on a commit. Every possible coordinator then holds the
// same proposal, so the rank may forget the round, close or die at once.
//
// Applies: to Agree and Shrink, on any communicator, revoked or not.
// Cost: 4(p-1) to 6(p-1) messages through the coordinator, and as many again for each that ends.

// voters are the ranks of a communicator, as one of them sees them.
type voters interface {
	ID() uint64
	Rank() int
	Size() int
	// gone reports whether a rank has died or closed its session. It is never wrong. Once
	// something has been sent to such a rank, either gone or anySuspect will say so.
	gone(rank int) bool
	// anySuspect reports whether this rank has lost its link to one that is not known to be gone.
	anySuspect() bool
	// mismatch hears that two ranks have asked different questions.
	mismatch(agreer, shrinker int)
	// send delivers ballots to each rank in order.
	send(b *ballot)
}

// A round is one rank's state in one agreement. It does no I/O of its own.
type round struct {
	voters
	number      uint64
	own         value
	heard       []heard // by rank
	coordinator int
	awaited     int // a coordinator needs nothing more, in this phase, of the ranks below this
	proposal    *outcome
	committed   bool
}

// heard is what one other rank has said.
type heard struct {
	question                  Question
	ok, voted, accepted, left bool
}

func newRound(v voters, number uint64, own value) *round {
	return &round{voters: v, number: number, own: own, heard: make([]heard, v.Size()), coordinator: noRank}
}

// receive takes a ballot of this round. A call of advance must follow.
func (r *round) receive(b *ballot) {
	from := int(b.From)
	h := &r.heard[from]
	// A rank coordinates only when all below it are absent, so its word is enough.
	leads := from >= r.coordinator && from < r.Rank()
	switch {
	case b.Kind == query && leads:
		r.coordinator = from
		r.tell(from, vote)
	case b.Kind == vote:
		h.question, h.ok = b.Value.Question, b.Value.OK
		h.voted = true
		r.compare(b)
	case b.Kind == propose && leads:
		r.coordinator = from
		r.proposal = &outcome{b.Value, b.failed}
		r.tell(from, accept)
	case b.Kind == accept:
		h.accepted = true
	case b.Kind == commit && r.proposal != nil:
		r.commit()
	case b.Kind == left:
		h.left = true
	}
}

// compare checks a vote against this rank's own. No caller may be left to see the outcome.
func (r *round) compare(b *ballot) {
	switch {
	case r.own.Question == Agree && b.Value.Question == Shrink:
		r.mismatch(r.Rank(), int(b.From))
	case r.own.Question == Shrink && b.Value.Question == Agree:
		r.mismatch(int(b.From), r.Rank())
	}
}

// advance follows the coordinator, or does its work.
func (r *round) advance() {
	if r.committed {
		return
	}
	r.findCoordinator()
	if r.coordinator != r.Rank() {
		return
	}
	if r.proposal == nil {
		if !r.allHave(func(h heard) bool { return h.voted }) {
			return
		}
		r.proposal = r.tally()
		r.tellMissing()
		r.propose()
	}
	if r.allHave(func(h heard) bool { return h.accepted }) {
		r.commit()
	}
}

func (r *round) findCoordinator() {
	lowest := max(r.coordinator, 0)
	for lowest < r.Rank() && r.absent(lowest) {
		lowest++
	}
	if lowest == r.coordinator {
		return
	}
	r.coordinator = lowest
	switch {
	case lowest != r.Rank():
		r.tell(lowest, vote)
	case r.proposal != nil:
		r.propose()
	default:
		r.awaited = lowest + 1
		r.tellHigher(query, func(h heard) bool { return !h.voted })
	}
}

func (r *round) absent(rank int) bool { return r.heard[rank].left || r.gone(rank) }

// allHave reports whether every higher rank has answered or is absent.
func (r *round) allHave(answered func(heard) bool) bool {
	for r.awaited < r.Size() && (answered(r.heard[r.awaited]) || r.absent(r.awaited)) {
		r.awaited++
	}
	return r.awaited == r.Size()
}

func (r *round) tally() *outcome {
	o := &outcome{value: value{Question: r.own.Question, OK: true, Agreer: noRank, Shrinker: noRank}}
	for rank, h := range r.heard {
		if rank == r.Rank() {
			h = heard{question: r.own.Question, ok: r.own.OK, voted: true}
		}
		// This rank may know only from an earlier coordinator that a lower one is absent.
		if (!h.voted || r.absent(rank)) && len(o.failed) < maxFailedListed {
			o.failed = append(o.failed, int32(rank))
		}
		if !h.voted {
			continue
		}
		o.OK = o.OK && h.ok
		switch {
		case h.question == void:
			o.Question = void
		case h.question == Agree && o.Agreer == noRank:
			o.Agreer = int32(rank)
		case h.question == Shrink && o.Shrinker == noRank:
			o.Shrinker = int32(rank)
		}
	}
	return o
}

// tellMissing tells each rank that has left without a vote in an Agree. Only that rank knows whether it had a reason.
func (r *round) tellMissing() {
	if r.proposal.Question != Agree {
		return
	}
	for rank, h := range r.heard {
		if rank != r.Rank() && !h.voted && r.absent(rank) {
			r.tell(rank, missed)
		}
	}
}

func (r *round) propose() {
	r.awaited = r.Rank() + 1
	r.tellHigher(propose, func(heard) bool { return true })
}

// commit ends the round, and tells the ranks that wait for this one.
func (r *round) commit() {
	r.committed = true
	r.tellHigher(commit, func(h heard) bool { return h.voted || r.coordinator == r.Rank() })
}

func (r *round) tellHigher(k kind, chosen func(heard) bool) {
	for rank := r.Rank() + 1; rank < r.Size(); rank++ {
		if chosen(r.heard[rank]) && !r.absent(rank) {
			r.tell(rank, k)
		}
	}
}

func (r *round) tell(rank int, k kind) {
	b := &ballot{header: header{Comm: r.ID(), Round: r.number, From: int32(r.Rank()), To: int32(rank), Kind: k}}
	b.Made = r.number > 1 || r.proposal != nil // any proposal needed a vote from every live rank
	switch k {
	case vote:
		b.Value = r.own
	case propose:
		b.Value, b.failed = r.proposal.value, r.proposal.failed
	default:
	}
	r.send(b)
}
