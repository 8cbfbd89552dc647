package mpi

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// Parts is a partitioned transfer: one message of a [Plan], cut into equal parts
// that leave as they become ready and can be used as they arrive. Its methods are
// safe from any goroutine.
//
// Partitioned transfers match only each other, by peer and tag, with no wildcards.
// The two sides need the same number of elements, but not of parts.
type Parts struct {
	c         *Comm
	rank, tag int
	sending   bool
	whole     engine.Data
	pieces    []engine.Data // the parts as the sender cuts them
	have      []int         // of each part of this side's: bytes arrived, or 1 if marked ready

	request  *engine.Request // of the run; nil between runs
	ran      bool
	inFlight []*engine.Request
	left     int // of the sender's parts that are still to be posted; -1 until that is known
	claim    *engine.Request
	err      error
}

// SendParts adds a send of b in the given number of parts. In each run, the plan
// completes only once [Parts.MarkReady] has been called for every one.
func (p *Plan) SendParts(b Buffer, parts, to, tag int) *Parts {
	return p.addParts("Plan.SendParts", &Parts{rank: to, tag: tag, sending: true}, b, parts, "to")
}

// RecvParts adds a receive into b, in the given number of parts, of what a peer's
// [Plan.SendParts] sends.
func (p *Plan) RecvParts(b Buffer, parts, from, tag int) *Parts {
	return p.addParts("Plan.RecvParts", &Parts{rank: from, tag: tag}, b, parts, "from")
}

func (p *Plan) addParts(op string, s *Parts, b Buffer, parts int, rankName string) *Parts {
	s.c, s.whole = p.c, b.data
	err := b.err
	if s.rank != NoRank {
		err = cmp.Or(err, p.c.checkRank(rankName, s.rank))
	}
	err = cmp.Or(err, p.c.checkSend(NoRank, s.tag))
	elements := b.data.Size() / int(max(b.data.Type.Size, 1))
	if err == nil && (parts < 1 || parts > maxParts || elements%parts != 0) {
		err = invalid("parts is %d, but must be from 1 to %d and divide the %d elements of b", parts, maxParts, elements)
	}
	if err != nil {
		s.err = p.c.opError(op, s.rank, s.tag, err)
		p.fail(s.err)
		return s
	}
	s.have = make([]int, parts)
	s.cut(parts)
	p.together = true
	p.bytes += b.data.Size()
	p.add((*partsRun)(s))
	return s
}

const maxParts = 1 << 20

func (s *Parts) cut(n int) {
	s.pieces = slices.Grow(s.pieces[:0], n)[:n]
	size := s.whole.Size() / n
	for i := range s.pieces {
		piece := s.whole
		if piece.Layout != nil {
			piece.Layout = piece.Layout.Range(i*size, size)
		} else {
			piece.Bytes = piece.Bytes[i*size : (i+1)*size]
		}
		s.pieces[i] = piece
	}
}

// MarkReady sends part i of a running send. The caller must leave that part
// unchanged until the run has completed.
func (s *Parts) MarkReady(i int) error {
	c := s.c
	c.e.Lock()
	err := s.check(i, true)
	switch {
	case err != nil:
	case s.err != nil:
		err = s.err
	case s.request == nil:
		err = invalid("the plan is not running")
	case s.have[i] != 0:
		err = invalid("part %d is already marked ready", i)
	default:
		s.have[i] = 1
		s.left--
		stamp := uint64(len(s.pieces))<<32 | uint64(i)
		(*partsRun)(s).track(c.c.PostSend(engine.Partitioned, &s.pieces[i], s.rank, s.tag, stamp, 0))
	}
	c.e.Unlock()
	return c.opError("Parts.MarkReady", s.rank, s.tag, err)
}

// Arrived reports whether part i of a receive is in its buffer, in the current run
// or the one that has just completed.
func (s *Parts) Arrived(i int) (bool, error) {
	c := s.c
	c.e.Lock()
	err := s.check(i, false)
	if err == nil && !s.ran {
		err = invalid("the plan has not been started")
	}
	if err == nil && !s.arrived(i) && !c.e.Progress() {
		c.c.Idle(s.rank)
	}
	err = cmp.Or(err, s.err)
	arrived := err == nil && s.arrived(i)
	c.e.Unlock()
	return arrived, c.opError("Parts.Arrived", s.rank, s.tag, err)
}

func (s *Parts) arrived(i int) bool {
	return s.request == nil || s.have[i] == s.whole.Size()/len(s.have)
}

func (s *Parts) check(i int, sending bool) error {
	switch {
	case s.have == nil:
		return s.err
	case sending && !s.sending:
		return invalid("these are the parts of a receive")
	case !sending && s.sending:
		return invalid("these are the parts of a send")
	case uint(i) >= uint(len(s.have)):
		return invalid("i is %d, but the parts are 0 to %d", i, len(s.have)-1)
	}
	return nil
}

// partsRun keeps the engine's callbacks out of the API of Parts. Each part travels
// as a message stamped with its index and their number, so the receiver claims a
// message before it knows where to put it.
type partsRun Parts

func (s *partsRun) start() *engine.Request {
	c := s.c
	s.request, s.ran, s.err, s.left = c.c.NewRequest("Plan.Run", s), true, nil, len(s.pieces)
	request := s.request
	request.Describe(s.rank, s.tag)
	clear(s.have)
	if s.rank != NoRank && slices.ContainsFunc(c.partitioned, s.rivals) {
		s.err = invalid("another partitioned transfer with this peer and tag is running")
	}
	c.partitioned = append(c.partitioned, (*Parts)(s))
	switch {
	case s.err != nil || !s.sending && s.rank == NoRank:
		s.left = 0
	case !s.sending:
		s.left = -1
		s.claimNext()
	}
	s.endIfOver()
	return request
}

func (s *partsRun) rivals(other *Parts) bool {
	return other.rank == s.rank && other.tag == s.tag && other.sending == s.sending
}

func (s *partsRun) claimNext() {
	s.claim = s.c.c.PostClaim(engine.Partitioned, s.rank, s.tag)
	s.track(s.claim)
}

func (s *partsRun) track(r *engine.Request) {
	s.inFlight = append(s.inFlight, r)
	r.OnDone(s)
}

func (s *partsRun) Completed(r *engine.Request) {
	i := slices.Index(s.inFlight, r)
	s.inFlight = slices.Delete(s.inFlight, i, i+1)
	claimed := r == s.claim
	if claimed {
		s.claim = nil
	}
	if claimed && r.Err == nil {
		s.place(r)
		return
	}
	if r.Err != nil {
		s.stop(r.Err)
	} else if !s.sending {
		s.credit(int(uint32(r.Status.Stamp)), r.Stored)
	}
	r.Release()
	s.endIfOver()
}

// place receives a claimed part, and claims the next.
func (s *partsRun) place(r *engine.Request) {
	n, i, size := r.Status.Stamp>>32, uint64(uint32(r.Status.Stamp)), s.whole.Size()
	var piece engine.Data
	if i >= n || n > maxParts || uint64(r.Status.Bytes)*n != uint64(size) {
		width := uint64(max(r.Status.Type.Size, 1))
		s.stop(engine.Errorf(ErrMismatch, "lengths differ: rank %d sends %d elements in parts, but the buffer holds %d",
			s.rank, uint64(r.Status.Bytes)*n/width, size/int(max(s.whole.Type.Size, 1))))
	} else if s.err == nil {
		if int(n) != len(s.pieces) {
			(*Parts)(s).cut(int(n))
		}
		if s.left < 0 {
			s.left = int(n)
		}
		piece = s.pieces[i]
		s.left--
	}
	r.Receive(piece)
	s.track(r)
	if s.left > 0 {
		s.claimNext()
	}
}

// credit counts the sender's part i towards the parts of this side that it covers.
func (s *partsRun) credit(i, size int) {
	own := s.whole.Size() / len(s.have)
	for from, end := i*size, (i+1)*size; from < end; {
		n := min(end, (from/own+1)*own) - from
		s.have[from/own] += n
		from += n
	}
}

// stop gives up on the run. The peer would wait for the rest, or the next run
// would get it, so that revokes the communicator.
func (s *partsRun) stop(err error) {
	if s.err != nil {
		return
	}
	s.err, s.left = err, 0
	if s.claim != nil {
		s.claim.Abandon(err)
	}
	if !errors.Is(err, ErrRankFailed) {
		s.c.c.Revoke(err)
	}
}

func (s *partsRun) Cancel(cause error) {
	s.stop(cause)
	s.endIfOver()
}

func (s *partsRun) endIfOver() {
	if s.left != 0 || len(s.inFlight) > 0 || s.request == nil {
		return
	}
	s.c.partitioned = slices.DeleteFunc(s.c.partitioned, func(other *Parts) bool { return other == (*Parts)(s) })
	s.request.Complete(s.err)
	s.request = nil
}
