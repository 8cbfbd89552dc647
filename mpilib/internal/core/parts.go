package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Parts is a partitioned transfer: one message of a plan, cut into equal parts
// that leave as they become ready and can be used as they arrive.
type Parts struct {
	c         *Comm
	op        string // of the plan
	rank, tag int
	wireTag   int // that its messages carry
	sending   bool
	whole     datatype.Buffer
	pieces    []datatype.Buffer // the parts as the sender cuts them
	have      []int             // of each part of this side's: bytes arrived, or 1 if marked ready

	request  *engine.Request // of the run; nil between runs
	ran      bool
	inFlight int     // messages and claims
	left     int     // of the sender's parts that are still to be posted; -1 until that is known
	ready    []int32 // the parts of a send, in the order that they were marked
	claim    *engine.Request
	err      error
}

// MaxParts is the most parts that a transfer can have.
const MaxParts = 1 << 20

// partsInFlight bounds the messages of a send that its receiver has yet to take, and so the requests on both sides.
const partsInFlight = 1024

// AddParts adds a send or a receive of b in the given number of parts, which divides
// its elements. With a mistake it fails the plan, and so do the result's methods.
func (p *Plan) AddParts(op string, b datatype.Buffer, parts, rank, tag int, sending bool, mistake error) *Parts {
	s := &Parts{c: p.c, op: p.op, rank: rank, tag: tag, wireTag: tag, sending: sending, whole: b}
	if mistake != nil {
		s.err = p.Fail(op, rank, tag, mistake)
		return s
	}
	s.have = make([]int, parts)
	s.cut(parts)
	p.paired = true
	p.add((*partsRun)(s), b.Size())
	return s
}

// SetTurn lets several transfers with one peer and tag run at once: each pairs with the peer's of the
// same turn. Those after turn 0 are spread over the tags from 1<<30, which the caller must not use.
func (s *Parts) SetTurn(turn int) {
	const firstSpare = 1 << 30
	const stride = 663608943 // odd, and the golden section of firstSpare, so that near tags and turns stay apart
	if turn > 0 {
		s.wireTag = firstSpare + int((uint32(s.tag)+uint32(turn)*stride)%firstSpare)
	}
}

// Target returns the transfer's communicator, peer and tag.
func (s *Parts) Target() (c *Comm, rank, tag int) { return s.c, s.rank, s.tag }

func (s *Parts) cut(n int) {
	s.pieces = slices.Grow(s.pieces[:0], n)[:n]
	size := s.whole.Size() / n
	for i := range s.pieces {
		s.pieces[i] = s.whole.Part(i*size, size)
		s.pieces[i].Type = s.whole.Type
	}
}

// MarkReady sends part i of a running send.
func (s *Parts) MarkReady(i int) error {
	c := s.c
	c.e.Lock()
	defer c.e.Unlock()
	err := s.check(i, true)
	switch {
	case err != nil:
	case s.err != nil:
		err = s.err
	case s.request == nil:
		err = mpierr.Invalid("the plan is not running")
	case s.have[i] != 0:
		err = mpierr.Invalid("part %d is already marked ready", i)
	default:
		s.have[i] = 1
		s.ready = append(s.ready, int32(i))
		if s.inFlight >= partsInFlight {
			c.p2p.Progress(s.rank)
			c.e.HastenBackground()
		}
		(*partsRun)(s).sendReady()
	}
	return err
}

// Arrived reports whether part i of a receive is in its buffer, in the current run
// or the one that has just completed.
func (s *Parts) Arrived(i int) (bool, error) {
	c := s.c
	c.e.BeginTest()
	defer c.e.EndTest()
	if c.profile != nil {
		defer c.profile.BeginPoll("Parts.Arrived").End()
	}
	c.session.collectives.RunOperators()
	err := s.check(i, false)
	if err == nil && !s.ran {
		err = mpierr.Invalid("the plan has not been started")
	}
	if err == nil && !s.arrived(i) && !c.p2p.Progress(s.rank) {
		s.missed()
		c.p2p.Idle(s.rank)
	}
	err = cmp.Or(err, s.err)
	return err == nil && s.arrived(i), err
}

func (s *Parts) missed() {
	if s.request != nil {
		s.request.Missed("Parts.Arrived")
	}
}

func (s *Parts) arrived(i int) bool {
	return s.request == nil || s.have[i] == s.extent()/len(s.have)
}

// extent is the number of bytes. If there are none it is a number that both sides' parts
// divide, so that an empty part too arrives only once it has been sent.
func (s *Parts) extent() int { return cmp.Or(s.whole.Size(), len(s.have)*len(s.pieces)) }

func (s *Parts) check(i int, sending bool) error {
	switch {
	case s.have == nil:
		return s.err
	case sending && !s.sending:
		return mpierr.Invalid("these are the parts of a receive")
	case !sending && s.sending:
		return mpierr.Invalid("these are the parts of a send")
	case uint(i) >= uint(len(s.have)):
		return mpierr.Invalid("i is %d, but the parts are 0 to %d", i, len(s.have)-1)
	}
	return nil
}

// partsRun keeps the engine's callbacks out of the API of Parts. Each part travels
// as a message stamped with its index and their number, so the receiver claims a
// message before it knows where to put it.
type partsRun Parts

func (s *partsRun) start() *engine.Request {
	c := s.c
	request := c.p2p.NewRequest(s.op, s)
	s.request = request
	s.ran = true
	s.err = nil
	s.left = len(s.pieces)
	request.Describe(s.rank, s.tag)
	clear(s.have)
	s.ready = s.ready[:0]
	if s.rank != NoRank && !c.partitioned.add(s) {
		s.err = mpierr.Invalid("another partitioned transfer with this peer and tag is running")
	}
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

func (s *partsRun) access() datatype.Access { return accessOf(&s.whole, s.rank, s.sending) }

// runningParts holds a communicator's running transfers, by peer, tag and direction.
type runningParts struct {
	byKey map[uint64]*partsRun
	peak  int
}

func (s *partsRun) key() uint64 {
	key := uint64(s.rank)<<33 | uint64(uint32(s.wireTag))<<1
	if s.sending {
		key |= 1
	}
	return key
}

// add returns false if another transfer has the same key.
func (r *runningParts) add(s *partsRun) bool {
	if r.byKey[s.key()] != nil {
		return false
	}
	if r.byKey == nil {
		r.byKey = map[uint64]*partsRun{}
	}
	r.byKey[s.key()] = s
	return true
}

func (r *runningParts) remove(s *partsRun) {
	if r.byKey[s.key()] == s {
		r.byKey = engine.Delete(r.byKey, s.key(), &r.peak)
	}
}

// sendReady posts the parts that are marked ready, as far as partsInFlight allows.
func (s *partsRun) sendReady() {
	for s.err == nil && s.inFlight < partsInFlight {
		posted := len(s.pieces) - s.left
		if posted == len(s.ready) {
			return
		}
		i := s.ready[posted]
		s.left--
		stamp := uint64(len(s.pieces))<<32 | uint64(i)
		s.track(s.c.p2p.PostSend(engine.Partitioned, &s.pieces[i], s.rank, s.wireTag, stamp, 0))
	}
}

func (s *partsRun) claimNext() {
	s.claim = s.c.p2p.PostClaim(engine.Partitioned, s.rank, s.wireTag)
	s.track(s.claim)
}

func (s *partsRun) track(r *engine.Request) {
	s.inFlight++
	r.OnDone(s)
}

func (s *partsRun) Completed(r *engine.Request) {
	s.inFlight--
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
	} else if !s.sending && s.err == nil {
		s.countArrival(int(uint32(r.Status.Stamp)))
	}
	r.Release()
	if s.sending {
		s.sendReady()
	}
	s.endIfOver()
}

// place receives a claimed part, and claims the next.
func (s *partsRun) place(r *engine.Request) {
	n, i, size := r.Status.Stamp>>32, uint64(uint32(r.Status.Stamp)), s.whole.Size()
	var piece datatype.Buffer
	if i >= n || n > MaxParts || uint64(r.Status.Bytes)*n != uint64(size) {
		width := uint64(max(r.Status.Type.Size, 1))
		s.stop(mpierr.Errorf(mpierr.ErrMismatch, "lengths differ: rank %d sends %d elements in parts, but the buffer holds %d",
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

// countArrival counts the sender's part i towards the parts of this side that it covers.
func (s *partsRun) countArrival(i int) {
	extent := (*Parts)(s).extent()
	own, size := extent/len(s.have), extent/len(s.pieces)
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
	if !errors.Is(err, mpierr.ErrRankFailed) {
		s.c.p2p.Revoke(err)
	}
}

func (s *partsRun) Cancel(cause error) {
	s.stop(cause)
	s.endIfOver()
}

func (s *partsRun) endIfOver() {
	if s.left != 0 || s.inFlight > 0 || s.request == nil {
		return
	}
	s.c.partitioned.remove(s)
	s.request.Complete(s.err)
	s.request = nil
}
