package core

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"unsafe"
)

// waitAny returns the position that WaitAny gives, or -1, and its error.
func waitAny(ctx context.Context, rs []Request) (position int, err error) {
	position = -1
	for _, failure := range WaitAny(ctx, "WaitAny", rs, func(i int, _ Status) { position = i }) {
		err = failure
	}
	return position, err
}

// startManuals keeps its list off the stack, so that the address does not change.
//
//go:noinline
func startManuals(c *Comm, n int) []Request {
	rs := make([]Request, n)
	for i := range rs {
		rs[i] = c.StartManual("test")
	}
	return rs
}

func TestWaitAnyReadsALongListOnlyNowAndThen(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		const n = 10 * shortList
		rs, rng := startManuals(c, n), rand.New(rand.NewPCG(1, 1))
		take := func(i int) {
			rs[i].Complete(nil)
			if got, err := waitAny(t.Context(), rs); got != i || err != nil || rs[i] != (Request{}) {
				t.Errorf("got %d and %v, want %d", got, err, i)
			}
		}
		for range 2 * n {
			i := rng.IntN(n)
			take(i)
			rs[i] = c.StartManual("test")
		}
		for _, i := range rng.Perm(n) {
			take(i)
		}
		if got, err := waitAny(t.Context(), rs); got != -1 || err != nil {
			t.Errorf("a list of zeros gave %d and %v", got, err)
		}
		c.e.Lock()
		defer c.e.Unlock()
		// Three scans are due. A trim forgets the list if this goroutine is kept from running for long.
		if read := c.e.WaitList(uintptr(unsafe.Pointer(&rs[0]))).Read; read < n || read > 100*n {
			t.Errorf("%d waits read %d entries", 3*n, read)
		}
	})
}

// The program does what it likes to its lists. A wait gives a complete request exactly if there is one.
func TestWaitAnyFollowsListsThatChange(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		rng := rand.New(rand.NewPCG(1, 2))
		var lists [6][]Request // more than the engine remembers
		for i := range lists {
			lists[i] = startManuals(c, shortList+20)
		}
		complete := map[Request]bool{}
		for range 6000 {
			rs, other := lists[rng.IntN(1+rng.IntN(len(lists)))], lists[rng.IntN(len(lists))]
			i, j := rng.IntN(len(rs)), rng.IntN(len(other))
			switch n := rng.IntN(10); {
			case rs[i].r == nil:
				rs[i] = c.StartManual("test")
			case n < 3:
				rs[i].Complete(nil)
				complete[rs[i]] = true
			case n < 6:
				rs[i], other[j] = other[j], rs[i]
			default:
				rs = rs[:len(rs)-rng.IntN(10)]
				before := slices.Clone(rs)
				got, err := waitAny(ended, rs)
				due := slices.ContainsFunc(before, func(r Request) bool { return complete[r] })
				if due && (err != nil || !complete[before[got]]) || !due && !errors.Is(err, context.Canceled) {
					t.Errorf("got %d and %v; a request was complete: %v", got, err, due)
					return
				}
			}
		}
	})
}

func TestWaitAnyPassesOverNoRequestForEver(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		rs := startManuals(c, 2*shortList)
		rs[0].Complete(nil)
		for round := range 2 * len(rs) {
			i, _ := waitAny(t.Context(), rs)
			if i == 7 {
				return
			}
			rs[i] = c.StartManual("test")
			rs[i].Complete(nil)
			if round == 0 {
				rs[7] = c.StartManual("unseen")
				rs[7].Complete(nil)
			}
		}
		t.Error("a request that was put in the list between two waits was never given")
	})
}

func TestWaitAnyOfALongListBlocksUntilAMessageComes(t *testing.T) {
	runJob(t, []int{0, 0}, func(c *Comm) {
		rs := make([]Request, 2*shortList)
		for i := range len(rs) * c.Rank() {
			rs[i] = c.StartRecv("Irecv", filled(1), 0, 100+i)
		}
		for _, i := range rand.New(rand.NewPCG(1, 3)).Perm(len(rs)) {
			if c.Rank() == 0 {
				awaitSignal(t, c, 1)
				check(t, c.Send(t.Context(), "Send", filled(1), 1, 100+i, Standard))
				continue
			}
			signalRank(t, c, 0)
			if got, err := waitAny(t.Context(), rs); got != i || err != nil {
				t.Errorf("got %d and %v, want %d", got, err, i)
			}
		}
	})
}

func TestWaitAnyRefusesALongListOfTwoRanks(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		runJob(t, []int{0}, func(other *Comm) {
			rs := append(startManuals(c, shortList), startManuals(other, shortList)...)
			rs[0].Complete(nil)
			for range 10 {
				if got, err := waitAny(t.Context(), rs); got != -1 || !errors.Is(err, errMixedRanks) {
					t.Errorf("got %d and %v", got, err)
				}
			}
		})
	})
}

// More goroutines wait than the engine remembers lists, so they take each other's
// records while they block. Their contexts end at any moment. Each gets every request once.
func TestWaitAnyOfLongListsInManyGoroutines(t *testing.T) {
	runJob(t, []int{0}, func(c *Comm) {
		var group sync.WaitGroup
		for seed := range uint64(6) {
			rs := startManuals(c, shortList+1)
			pending := slices.Clone(rs)
			contexts := make(chan context.Context)
			group.Go(func() {
				for _, i := range rand.New(rand.NewPCG(seed, 4)).Perm(len(pending)) {
					ctx, cancel := context.WithCancel(t.Context())
					contexts <- ctx
					runtime.Gosched()
					if i%2 == 0 {
						cancel()
					}
					pending[i].Complete(nil)
					t.Cleanup(cancel)
				}
			})
			group.Go(func() {
				for _, want := range rand.New(rand.NewPCG(seed, 4)).Perm(len(rs)) {
					got, err := waitAny(<-contexts, rs)
					if errors.Is(err, context.Canceled) {
						got, err = waitAny(t.Context(), rs)
					}
					if got != want || err != nil {
						t.Errorf("got %d and %v, want %d", got, err, want)
					}
				}
			})
		}
		group.Wait()
	})
}
