package engine

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// sink is a link that takes every frame and brings none.
type sink struct{ wire }

func (*sink) Send(int, *transport.Header, []byte, bool) transport.Result { return transport.Taken }

// lone is the last rank of a job whose other ranks a test plays.
type lone struct{ *Comm }

func newLone(others int) lone {
	e, link := New(Config{Job: "job", Rank: others, Size: others + 1}), new(sink)
	for rank := range others {
		e.Attach(link, procid.ID{Job: "job", Rank: rank}, func(int) {})
	}
	return lone{e.NewComm(WorldID, others, FirstPeers(e.config.Size))}
}

// A message has an id, which is its stamp and, if it is announced, its sender's request.
type message struct {
	source, tag int
	id          uint64
	announced   bool
}

func (c lone) arrive(m message) {
	h := transport.Header{Kind: kindEager, Context: c.id, Source: int32(m.source), Tag: int32(m.tag), Stamp: m.id}
	if !m.announced {
		c.e.Deliver(m.source, &h, nil)
		return
	}
	h.Kind, h.Length = kindRTS, rtsSize
	c.e.Deliver(m.source, &h, (&rts{size: 1, request: m.id}).append(nil))
}

func (c lone) retract(m message) {
	c.e.Deliver(m.source, &transport.Header{Kind: kindRetract, Context: c.id, Source: int32(m.source), Stamp: m.id}, nil)
}

func (c lone) recv(source, tag int) *Request {
	return c.PostRecv(User, &datatype.Buffer{Bytes: make([]byte, 1)}, source, tag)
}

// matchModel does to an engine what it does to plain lists, and compares them.
type matchModel struct {
	lone
	t              *testing.T
	rng            *rand.Rand
	unexpected     []message
	posted, probes []*Request
	sent           uint64
	tags           int
}

func (m message) suits(source, tag int) bool {
	return (source == m.source || source == AnySource) && (tag == m.tag || tag == AnyTag)
}

func (m *matchModel) pattern() (source, tag int) {
	source, tag = m.rng.IntN(m.size-1), m.rng.IntN(m.tags)
	if m.rng.IntN(5) == 0 {
		source = AnySource
	}
	if m.rng.IntN(10) == 0 {
		tag = AnyTag
	}
	return source, tag
}

func (m *matchModel) oldest(source, tag int) int {
	return slices.IndexFunc(m.unexpected, func(msg message) bool { return msg.suits(source, tag) })
}

// expect checks that r has found a message, and gives up r if it has ended.
func (m *matchModel) expect(r *Request, msg message) {
	if r.Status.Stamp != msg.id || r.Err != nil {
		m.t.Fatalf("a request for %d and %d has message %d and %v, want %+v", r.rank, r.tag, r.Status.Stamp, r.Err, msg)
	}
	if r.state == claimed {
		r.Receive(datatype.Buffer{Bytes: make([]byte, 1)})
	}
	if r.Done() {
		r.Release()
	}
}

func (m *matchModel) send() {
	m.sent++
	msg := message{m.rng.IntN(m.size - 1), m.rng.IntN(m.tags), m.sent, m.rng.IntN(4) == 0}
	suits := func(r *Request) bool { return msg.suits(r.rank, r.tag) }
	m.arrive(msg)
	if i := slices.IndexFunc(m.posted, suits); i >= 0 {
		m.expect(m.posted[i], msg)
		m.posted = slices.Delete(m.posted, i, i+1)
		return
	}
	m.unexpected = append(m.unexpected, msg)
	for _, r := range m.probes {
		if suits(r) {
			m.expect(r, msg)
		}
	}
	m.probes = slices.DeleteFunc(m.probes, suits)
}

func (m *matchModel) receive() {
	source, tag := m.pattern()
	var r *Request
	if m.rng.IntN(4) == 0 {
		r = m.PostClaim(User, source, tag)
	} else {
		r = m.recv(source, tag)
	}
	if i := m.oldest(source, tag); i >= 0 {
		m.expect(r, m.unexpected[i])
		m.unexpected = slices.Delete(m.unexpected, i, i+1)
	} else {
		m.posted = append(m.posted, r)
	}
}

func (m *matchModel) probe() {
	source, tag := m.pattern()
	r := m.PostProbe(User, source, tag)
	switch i := m.oldest(source, tag); {
	case i >= 0:
		m.expect(r, m.unexpected[i])
	case m.rng.IntN(4) == 0:
		r.GiveUp("Iprobe")
	default:
		m.probes = append(m.probes, r)
	}
}

func (m *matchModel) cancelOneOf(rs *[]*Request) {
	if len(*rs) > 0 {
		i := m.rng.IntN(len(*rs))
		(*rs)[i].Cancel(context.Canceled)
		(*rs)[i].Release()
		*rs = slices.Delete(*rs, i, i+1)
	}
}

func (m *matchModel) retractOne() {
	if len(m.unexpected) == 0 {
		return
	}
	i := m.rng.IntN(len(m.unexpected))
	m.retract(m.unexpected[i])
	if m.unexpected[i].announced {
		m.unexpected = slices.Delete(m.unexpected, i, i+1)
	}
}

// putBackSome matches a few announced messages and cancels their receives, which leaves the lists as they were.
func (m *matchModel) putBackSome() {
	var rs []*Request
	for i, msg := range m.unexpected {
		if msg.announced && m.rng.IntN(8) == 0 && m.oldest(msg.source, msg.tag) == i {
			rs = append(rs, m.recv(msg.source, msg.tag))
			m.unexpected[i].announced = false // its sender has had a CTS, and cannot retract it
		}
	}
	new(pair).cancelAlone(rs...)
	for _, r := range rs {
		r.Release()
	}
}

func (m *matchModel) compare() {
	q := &m.lanes[User]
	f := q.unexpected.head
	for _, msg := range m.unexpected {
		if f == nil || f.header.Stamp != msg.id {
			m.t.Fatalf("message %+v is not in its place", msg)
		}
		f = f.newer
	}
	if f != nil || slices.ContainsFunc(slices.Concat(m.posted, m.probes), (*Request).Matched) {
		m.t.Fatal("a message is left over, or has matched what it should not")
	}
	for p := range m.e.peers.Values() {
		var want []*Request
		for r := range m.e.requests.pending {
			if r.peer == p {
				want = append(want, r)
			}
		}
		got := m.e.requests.pendingWith(p)
		slices.SortFunc(got, func(a, b *Request) int { return int(a.id>>32) - int(b.id>>32) })
		if !slices.Equal(got, want) {
			m.t.Fatalf("the index has %d requests of rank %d, want %d", len(got), p.index, len(want))
		}
	}
}

func TestMatchingAgreesWithPlainLists(t *testing.T) {
	used, usedBoth := map[search]bool{}, false
	for seed := range uint64(12) {
		rng := rand.New(rand.NewPCG(seed, 2))
		m := &matchModel{lone: newLone(4), t: t, rng: rng, tags: []int{3, 40, 500}[seed%3]}
		for range 16 {
			sends := []int{5, 35, 65}[rng.IntN(3)] // of 70, so that each queue grows and shrinks
			for range 300 {
				switch n := rng.IntN(100); {
				case n < sends:
					m.send()
				case n < 70:
					m.receive()
				case n < 88:
					m.probe()
				case n < 92:
					m.cancelOneOf(&m.posted)
				case n < 94:
					m.cancelOneOf(&m.probes)
				case n < 99:
					m.retractOne()
				default:
					m.putBackSome()
				}
			}
			m.compare()
			m.e.trim()
		}
		q := &m.lanes[User]
		for _, s := range []search{byEnvelope, bySource, byTag, bySend} {
			if q.unexpected.indexes[s].added > 0 {
				used[s] = true
			}
		}
		if q.posted.index != nil && q.probes.index != nil {
			usedBoth = true
		}
	}
	if len(used) != 4 || !usedBoth {
		t.Errorf("the seeds used the indexes %v of arrivals; those of receives and probes: %v", used, usedBoth)
	}
}

func TestQueuesThatAreShortOrInOrderNeedNoIndex(t *testing.T) {
	c := newLone(1)
	exchange := func(postFirst bool, tags []int) {
		post := func(tag int) { c.recv(0, tag) }
		arrive := func(tag int) { c.arrive(message{tag: tag}) }
		first, second := arrive, post
		if postFirst {
			first, second = post, arrive
		}
		for _, tag := range slices.Sorted(slices.Values(tags)) {
			first(tag)
		}
		for _, tag := range tags {
			second(tag)
		}
	}
	inOrder := make([]int, 1000)
	for i := range inOrder {
		inOrder[i] = i
	}
	exchange(true, inOrder)
	exchange(false, inOrder)
	exchange(true, rand.New(rand.NewPCG(1, 1)).Perm(shortReceives))
	exchange(false, rand.New(rand.NewPCG(1, 1)).Perm(shortArrivals))
	if q := &c.lanes[User]; q.posted.index != nil || q.unexpected.indexes != nil || q.posted.head != nil || q.unexpected.head != nil {
		t.Errorf("an index was made, or something did not match: %+v", q)
	}
}
