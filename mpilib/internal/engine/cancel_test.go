package engine

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

const long = 30_000 // bytes that take an RTS and several chunks

func (p *pair) send(fill byte, size, tag int) *Request {
	return p.comms[0].PostSend(User, &datatype.Buffer{Bytes: bytes.Repeat([]byte{fill}, size)}, 1, tag, 0, 0)
}

func (p *pair) recv(size, tag int) (*Request, []byte) {
	buf := make([]byte, size)
	return p.comms[1].PostRecv(User, &datatype.Buffer{Bytes: buf}, 0, tag), buf
}

// cancelAlone cancels requests of one rank while the other does not run, and returns the reviews that it took.
func (p *pair) cancelAlone(rs ...*Request) (reviews int) {
	for _, r := range rs {
		r.Cancel(context.Canceled)
	}
	for slices.ContainsFunc(rs, func(r *Request) bool { return !r.Done() }) {
		rs[0].comm.e.review()
		reviews++
	}
	return reviews
}

// deliver gives the receiver all that the sender has posted, but lets no answer back.
func (p *pair) deliver() {
	p.wires[0].room = 1 << 30
	p.comms[0].e.advance()
	p.comms[1].e.advance()
}

func TestACancelledReceiveCompletesWhileDataComes(t *testing.T) {
	p := newPair()
	p.send(1, 100*long, 0)
	p.deliver()
	r, buf := p.recv(100*long, 0)
	r.Cancel(context.Canceled)
	for !r.Done() {
		p.step(long)
		p.comms[1].e.review()
	}
	if r.Err != nil || bytes.Count(buf, []byte{1}) != len(buf) {
		t.Errorf("got %v, or wrong bytes", r.Err)
	}
}

func TestOnlyAnOvertakenMessageCannotBePutBack(t *testing.T) {
	for name, c := range map[string]struct {
		laterSize, laterTag, pattern int
		revokes                      bool
	}{
		"a short one with the same tag": {8, 0, 0, true},
		"a long one with the same tag":  {long, 0, 0, true},
		"one taken by a wildcard":       {8, 1, AnyTag, true},
		"a short one with another tag":  {8, 1, 1, false},
		"a long one with another tag":   {long, 1, 1, false},
	} {
		p := newPair()
		r, _ := p.recv(long, 0)
		p.recv(c.laterSize, c.pattern)
		p.send(1, long, 0)
		p.send(2, c.laterSize, c.laterTag)
		p.deliver()
		p.comms[1].e.trim()
		reviews := p.cancelAlone(r)
		if !errors.Is(r.Err, context.Canceled) || errors.Is(r.Err, mpierr.ErrRevoked) != c.revokes || reviews > reviewsToRevoke {
			t.Errorf("after %s: %v in %d reviews", name, r.Err, reviews)
		}
	}
}

func TestARetractionThatGetsNoAnswerRevokes(t *testing.T) {
	p := newPair()
	s := p.send(1, long, 0)
	p.deliver()
	if reviews := p.cancelAlone(s); !errors.Is(s.Err, mpierr.ErrRevoked) || reviews != reviewsToRevoke {
		t.Errorf("%v in %d reviews", s.Err, reviews)
	}
}

func TestATruncatedMessageStaysConsumed(t *testing.T) {
	p := newPair()
	s := p.send(1, long, 0)
	p.deliver()
	r, _ := p.recv(long/2, 0)
	p.cancelAlone(r)
	p.drain()
	if !errors.Is(r.Err, mpierr.ErrTruncated) || !s.Done() || s.Err != nil || p.comms[1].lanes[User].unexpected.head != nil {
		t.Errorf("the receive has %v, and the send %v", r.Err, s.Err)
	}
}

func TestAMessageThatWasPutBackFailsWithItsSender(t *testing.T) {
	p := newPair()
	p.send(1, long, 0)
	p.deliver()
	r, _ := p.recv(long, 0)
	p.cancelAlone(r)
	e := p.comms[1].e
	e.Fail(0, errors.New("killed"))
	e.trim()
	r, _ = p.recv(long, 0)
	if !errors.Is(r.Err, mpierr.ErrRankFailed) || len(e.remainders) > 0 {
		t.Errorf("got %v, with %d remainders", r.Err, len(e.remainders))
	}
}

// Batches of receives and claims are cancelled at random moments while the sender
// is stopped. Each message must be received once, whole, and in order within its tag.
func TestCancelledReceivesLoseAndReorderNothing(t *testing.T) {
	const messages = 12
	putBack := 0
	for seed := range uint64(300) {
		rng, p := rand.New(rand.NewPCG(seed, 1)), newPair()
		c := p.comms[1]
		var sends []*Request
		var due [2][]byte // by tag
		for i := range byte(messages) {
			tag := rng.IntN(2)
			due[tag] = append(due[tag], i+1)
			sends = append(sends, p.send(i+1, long, tag))
		}
		for len(due[0])+len(due[1]) > 0 {
			var rs []*Request
			var bufs [][]byte
			for range 1 + rng.IntN(3) {
				tag, buf := []int{0, 1, AnyTag}[rng.IntN(3)], make([]byte, long)
				r := c.PostClaim(User, AnySource, tag)
				if r.Done() {
					r.Receive(datatype.Buffer{Bytes: buf})
				} else {
					r.Cancel(context.Canceled)
					r.Release()
					r = c.PostRecv(User, &datatype.Buffer{Bytes: buf}, 0, tag)
				}
				rs, bufs = append(rs, r), append(bufs, buf)
			}
			for range rng.IntN(6) {
				p.step([]int{50, 7000, 40_000}[rng.IntN(3)])
			}
			// A later message that is whole leaves an earlier one no way but to complete.
			for overtaken(rs) {
				p.step(7000)
			}
			p.cancelAlone(rs...)
			putBack += len(c.e.remainders)
			for i, r := range rs {
				switch tag := r.Status.Tag; {
				case r.Err == nil && bytes.Count(bufs[i], due[tag][:1]) == long:
					due[tag] = due[tag][1:]
				case r.Err != context.Canceled: //nolint:errorlint // a revocation wraps it
					t.Fatalf("seed %d: got %v and message %d, where %v are due", seed, r.Err, bufs[i][0], due)
				}
				clear(bufs[i])
				r.Release()
			}
		}
		if slices.ContainsFunc(sends, func(s *Request) bool { return !s.Done() || s.Err != nil }) || len(c.e.remainders) > 0 {
			t.Fatalf("seed %d: a send has not succeeded, or a remainder is left", seed)
		}
	}
	if putBack == 0 {
		t.Error("no message was put back")
	}
}

func overtaken(rs []*Request) bool {
	first := slices.IndexFunc(rs, func(r *Request) bool { return r.state == receiving })
	return first >= 0 && slices.ContainsFunc(rs[first:], (*Request).Done)
}

func TestAConcludedSendIsNotWithdrawn(t *testing.T) {
	for _, size := range []int{8, long} {
		p := newPair() // its wires have no room yet
		s := p.send(1, size, 0)
		s.Conclude(context.Canceled)
		r, buf := p.recv(size, 0)
		p.drain()
		if !s.Done() || s.Err != nil || !r.Done() || bytes.Count(buf, []byte{1}) != size {
			t.Errorf("%d bytes: the send has %v, or the message did not arrive", size, s.Err)
		}
	}
}
