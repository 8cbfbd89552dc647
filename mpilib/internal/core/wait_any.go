package core

import (
	"cmp"
	"context"
	"math/rand/v2"
	"unsafe"

	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// shortList is the most requests that WaitAny reads at each call.
const shortList = 256

// WaitAny is WaitSome for one request. Of a long list it takes them in about the order that they complete.
func WaitAny(ctx context.Context, op string, rs []Request, done func(index int, status Status)) []*Error {
	if len(rs) <= shortList {
		return WaitSome(ctx, op, rs, 1, done)
	}
	c := anyCommOf(rs)
	if c == nil {
		return nil
	}
	if c.profile != nil {
		defer c.profile.Begin(op, 0).End()
	}
	var f failure
	c.e.Lock()
	w := longWait{c, rs, c.e.WaitList(uintptr(unsafe.Pointer(&rs[0])))}
	i, err := w.await(ctx, op)
	if err == nil {
		done(i, rs[i].consume(op, &f))
		rs[i] = Request{}
		w.list.Last = i
	} else {
		f = failure{c, op, NoRank, AnyTag, err}
	}
	c.e.Unlock()
	if f.err == nil {
		return nil
	}
	return []*Error{f.report()}
}

// anyCommOf returns the communicator of some request, or nil if all are zero. It tries the
// ends and then at random, since earlier waits may have zeroed any part of the list.
func anyCommOf(rs []Request) *Comm {
	const run = 8 // entries that cost little more to read than one
	if c := cmp.Or(firstCommOf(rs[:run]), firstCommOf(rs[len(rs)-run:])); c != nil {
		return c
	}
	for range len(rs) / (8 * run) {
		if c := firstCommOf(rs[rand.IntN(len(rs)-run+1):][:run]); c != nil {
			return c
		}
	}
	return firstCommOf(rs)
}

func firstCommOf(rs []Request) *Comm {
	for i := range rs {
		if rs[i].r != nil {
			return rs[i].c
		}
	}
	return nil
}

// longWait is one wait for any of a long list. Its methods need the lock.
type longWait struct {
	c    *Comm
	rs   []Request
	list *engine.WaitList
}

// await returns the position of a request that is not pending.
func (w *longWait) await(ctx context.Context, op string) (int, error) {
	if w.holds(w.list.Last) {
		w.note(w.list.Last)
	}
	i := w.next()
	if i < 0 {
		w.list.Poll()
		i = w.next()
	}
	for i < 0 {
		example, err := w.scan()
		if err != nil {
			return -1, err
		}
		i = w.next()
		if i >= 0 {
			break
		}
		if err := w.c.session.collectives.WaitAny(ctx, op, example); err != nil {
			return -1, err
		}
		i = w.next()
	}
	return i, nil
}

// holds reports whether a position has a request of this rank's.
func (w *longWait) holds(i int) bool {
	return i < len(w.rs) && w.rs[i].r != nil && w.rs[i].c.e == w.c.e
}

// note tells the list of the request at a position, and reports whether it is pending.
func (w *longWait) note(i int) bool {
	pending := w.rs[i].pending()
	if pending {
		w.list.Watch(w.rs[i].r, i)
	} else {
		w.list.Add(i)
	}
	return pending
}

// next returns a position that the list knows to be ready, or -1.
func (w *longWait) next() int {
	for {
		i := w.list.Next()
		if i < 0 || w.holds(i) && !w.rs[i].pending() {
			return i
		}
	}
}

// scan reads the whole list, and returns a request that is pending, if there is one.
func (w *longWait) scan() (example *engine.Request, err error) {
	w.list.BeginScan(len(w.rs))
	for i, r := range w.rs {
		switch {
		case r.r == nil:
		case r.c.e != w.c.e:
			w.list.BeginScan(0) // so that the next wait finds the mistake too
			return nil, errMixedRanks
		case w.note(i):
			example = r.r
		}
	}
	return example, nil
}
