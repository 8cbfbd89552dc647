package engine

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// indexSizes is what a test can see of an index.
type indexSizes struct{ steps, items, slots int }

func addSizes[T any](sum *indexSizes, x *index[T]) {
	if x == nil {
		return
	}
	sum.steps += x.steps
	sum.items += x.length
	sum.slots = max(sum.slots, len(x.buckets))
}

// indexes adds up those of c's engine.
func (c lone) indexes() (sum indexSizes) {
	q := &c.lanes[User]
	for _, x := range []*index[Request]{q.posted.index, q.probes.index, c.e.claimed.index, &c.e.requests.byPeer, &c.e.requests.byComm} {
		addSizes(&sum, x)
	}
	if q.unexpected.indexes != nil {
		for s := range searches {
			addSizes(&sum, &q.unexpected.indexes[s])
		}
	}
	return sum
}

func (c lone) steps() int { return c.indexes().steps + c.e.requests.steps + c.e.waiting.steps }

// A burst does something once for each number of order, and returns the requests, which must have ended.
type burst func(c lone, order []int) []*Request

func each(n int, f func(i int) *Request) (rs []*Request) {
	for i := range n {
		rs = append(rs, f(i))
	}
	return rs
}

func (c lone) arriveAll(n int, announced bool) {
	for i := range n {
		c.arrive(message{source: i, tag: i, id: uint64(i + 1), announced: announced})
	}
}

func takeUnexpected(pattern func(i int) (source, tag int)) burst {
	return func(c lone, order []int) []*Request {
		c.arriveAll(len(order), false)
		return each(len(order), func(i int) *Request { return c.recv(pattern(order[i])) })
	}
}

func answerPosted(post func(c lone, i int) *Request) burst {
	return func(c lone, order []int) []*Request {
		rs := each(len(order), func(i int) *Request { return post(c, order[i]) })
		c.arriveAll(len(order), false)
		return rs
	}
}

var bursts = map[string]burst{
	"unexpected":             takeUnexpected(func(i int) (int, int) { return i, i }),
	"unexpected, any source": takeUnexpected(func(i int) (int, int) { return AnySource, i }),
	"unexpected, any tag":    takeUnexpected(func(i int) (int, int) { return i, AnyTag }),
	"posted":                 answerPosted(func(c lone, i int) *Request { return c.recv(i, i) }),
	"posted, any source":     answerPosted(func(c lone, i int) *Request { return c.recv(AnySource, i) }),
	"posted, any tag":        answerPosted(func(c lone, i int) *Request { return c.recv(i, AnyTag) }),
	"probes": func(c lone, order []int) []*Request {
		rs := answerPosted(func(c lone, i int) *Request { return c.PostProbe(User, i, i) })(c, order)
		return append(rs, each(len(order), func(i int) *Request { return c.recv(i, i) })...)
	},
	"tags with a stride, behind many equal ones": func(c lone, order []int) []*Request {
		n := len(order)
		rs := each(n, func(int) *Request { return c.recv(0, 1) })
		rs = append(rs, each(n, func(i int) *Request { return c.recv(0, order[i]<<16) })...)
		for i := range n {
			c.arrive(message{tag: i << 16})
		}
		for range n {
			c.arrive(message{tag: 1})
		}
		return rs
	},
	"retractions": func(c lone, order []int) []*Request {
		c.arriveAll(len(order), true)
		for _, i := range order {
			c.retract(message{source: i, id: uint64(i + 1)})
		}
		return nil
	},
	"retractions of claimed messages": func(c lone, order []int) []*Request {
		c.arriveAll(len(order), true)
		rs := each(len(order), func(i int) *Request { return c.PostClaim(User, i, i) })
		for _, i := range order {
			c.retract(message{source: i, id: uint64(i + 1)})
			c.e.Deliver(i, &transport.Header{Kind: kindData, Context: rs[i].id, Length: 1}, []byte{1})
			rs[i].Receive(datatype.Buffer{Bytes: []byte{0}})
		}
		return rs
	},
	"putting back and reclaiming": func(c lone, order []int) []*Request {
		c.arriveAll(len(order), true)
		rs := each(len(order), func(i int) *Request { return c.recv(i, i) })
		for _, r := range rs {
			r.Cancel(context.Canceled)
		}
		for range reviewsToPutBack {
			c.e.review()
		}
		for _, i := range order {
			c.e.Deliver(i, &transport.Header{Kind: kindData, Context: rs[i].id, Length: 1}, []byte{1})
			r := c.Reclaim(i, rs[i].Order())
			r.Receive(datatype.Buffer{Bytes: []byte{0}})
			rs = append(rs, r)
		}
		return rs
	},
	"transfers that cannot be pulled": func(c lone, order []int) []*Request {
		c.arriveAll(len(order), true)
		rs := each(len(order), func(i int) *Request { return c.recv(i, i) })
		for _, i := range order {
			c.e.Progress()
			c.e.Deliver(i, &transport.Header{Kind: kindData, Context: rs[i].id, Length: 1}, []byte{1})
		}
		return rs
	},
	"goodbyes, and the ends of links": func(c lone, order []int) []*Request {
		rs := each(len(order), func(i int) *Request { return c.recv(i, 0) })
		for _, i := range order {
			c.e.Deliver(i, &transport.Header{Kind: kindGoodbye}, nil)
			c.e.Lost(i, errors.New("closed"))
		}
		return rs
	},
	"other communicators, watches and trims": func(c lone, order []int) []*Request {
		rs := each(len(order), func(i int) *Request { return c.recv(i, i) })
		for i := range len(order) / 10 {
			other := c.e.NewComm(uint64(2+i), 0, ListPeers([]int32{int32(c.rank)}))
			other.Revoke(context.Canceled)
			other.DeferFree(true)
			other.Free()
			c.e.watch()
			c.e.trim()
		}
		c.arriveAll(len(order), false)
		return rs
	},
}

func TestTenTimesTheMessagesTakeAboutTenTimesTheSteps(t *testing.T) {
	for name, run := range bursts {
		steps := func(n int) int {
			c := newLone(n)
			for _, r := range run(c, rand.New(rand.NewPCG(1, 3)).Perm(n)) {
				if !r.Done() {
					t.Fatalf("%s: a request is left in state %d", name, r.state)
				}
				r.Release()
			}
			steps := c.steps()
			c.e.trim()
			c.e.trim()
			left, pool := c.indexes(), &c.e.requests
			if left.items > 0 || left.slots > keptBuckets || c.lanes[User].unexpected.head != nil || cap(pool.changed) > 3*keptSlots {
				t.Errorf("%s: a message is left, or indexes of %+v, or %d changes", name, left, cap(pool.changed))
			}
			return steps
		}
		// Fewer steps than messages would mean a search that is not counted.
		const n = 500
		if few, many := steps(n), steps(10*n); few < n/2 || many > 15*few {
			t.Errorf("%s: %d steps for %d, and %d for ten times as many", name, few, n, many)
		}
	}
}

func TestACompletionLooksOnlyAtItsOwnWaiters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const n = 100
		c := newLone(1)
		c.e.waiting.spinning = true // so that all park: a spin would never end on this clock
		ctx, cancel := context.WithCancel(t.Context())
		var results, cancelled []chan error
		for _, r := range each(n, func(i int) *Request { return c.recv(0, i) }) {
			results = append(results, waitFor(t.Context(), r))
			cancelled = append(cancelled, waitFor(ctx, r))
			results = append(results, waitFor(t.Context(), r))
		}
		cancel()
		synctest.Wait()
		for _, tag := range rand.New(rand.NewPCG(1, 4)).Perm(n) {
			c.e.Lock()
			c.arrive(message{tag: tag})
			c.e.Unlock()
			if err := errors.Join(<-results[2*tag], <-results[2*tag+1]); err != nil {
				t.Error(err)
			}
		}
		if slices.ContainsFunc(cancelled, func(result chan error) bool { return <-result == nil }) {
			t.Error("a cancelled wait succeeded")
		}
		if s := &c.e.waiting; s.steps != 2*n || len(s.parked) > 0 {
			t.Errorf("%d steps woke %d waiters, and %d are left", s.steps, 2*n, len(s.parked))
		}
	})
}
