package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// matchEvent is a send by one of ranks 0 to 2, or a receive by rank 0.
type matchEvent struct {
	send         bool
	source, tag  int
	length, mate int // mate is the event that it matches, or -1
}

// matchScript returns random events, paired by the standard's rule: each meets the
// oldest of the other kind that fits.
func matchScript(seed uint64) []matchEvent {
	rng := rand.New(rand.NewPCG(seed, 0))
	events := make([]matchEvent, 80)
	for i := range events {
		e := matchEvent{send: rng.IntN(2) == 0, source: rng.IntN(3), tag: rng.IntN(3), mate: -1}
		e.length = []int{1, 1, 40, 20_000}[rng.IntN(4)]
		if !e.send && rng.IntN(3) == 0 {
			e.source = mpi.AnySource
		}
		if !e.send && rng.IntN(3) == 0 {
			e.tag = mpi.AnyTag
		}
		e.mate = slices.IndexFunc(events[:i], func(o matchEvent) bool {
			return o.mate < 0 && o.send != e.send &&
				(o.source == e.source || min(o.source, e.source) == mpi.AnySource) &&
				(o.tag == e.tag || min(o.tag, e.tag) == mpi.AnyTag)
		})
		if e.mate >= 0 {
			events[e.mate].mate = i
		}
		events[i] = e
	}
	return events
}

func TestMatchingFollowsTheModel(t *testing.T) {
	overEachTransport(t, 3, func(t *testing.T, control *mpi.Comm) {
		for seed := range uint64(6) {
			c, err := control.Dup(t.Context())
			mustWork(t, err)
			playScript(t, control, c, matchScript(seed))
		}
		mustWork(t, control.Barrier(t.Context())) // or the unmatched receives would fail
	}, mpitest.AllowUnreceived())
}

// playScript makes the events happen at rank 0 in their order: a signal on control
// follows each send down the same link.
func playScript(t *testing.T, control, c *mpi.Comm, events []matchEvent) {
	requests, bufs := make([]mpi.Request, len(events)), make([][]int, len(events))
	for i, e := range events {
		if !e.send {
			if c.Rank() == 0 {
				bufs[i] = make([]int, 20_000)
				requests[i] = mpi.Irecv(c, bufs[i], e.source, e.tag)
			}
			continue
		}
		if c.Rank() == 0 {
			signal(t, control, e.source)
		}
		if c.Rank() == e.source {
			awaitSignal(t, control, 0)
			requests[i] = mpi.Isend(c, slices.Repeat([]int{i}, e.length), 0, e.tag)
			signal(t, control, 0)
		}
		if c.Rank() == 0 {
			awaitSignal(t, control, e.source)
		}
	}
	for i, e := range events {
		if e.mate < 0 {
			if !e.send && c.Rank() == 0 && requests[i].Ready() {
				t.Fatalf("receive %d matched, but should not have", i)
			}
			continue
		}
		st, err := requests[i].Wait(t.Context())
		mustWork(t, err)
		if m := events[e.mate]; !e.send && c.Rank() == 0 {
			if st.Source != m.source || st.Tag != m.tag || st.Count != m.length || bufs[i][m.length-1] != e.mate {
				t.Fatalf("receive %d got send %d as %+v, want send %d", i, bufs[i][0], st, e.mate)
			}
		}
	}
}

func TestTruncationAndWrongTypeConsumeTheMessage(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		for _, n := range []int{4, 50_000} {
			if c.Rank() == 0 {
				for range 3 {
					mustWork(t, mpi.Send(ctx, c, slices.Repeat([]int64{7}, n), 1, 5))
				}
				continue
			}
			buf := make([]int64, n)
			st, err := mpi.Recv(ctx, c, buf[:n/2], 0, 5)
			wantError(t, err, mpi.ErrTruncated, fmt.Sprintf("rank 0 sent %d elements with tag 5, but the buffer holds %d", n, n/2))
			if st.Count != n/2 || buf[n/2-1] != 7 || buf[n/2] != 0 {
				t.Errorf("count %d, and %v around the buffer's end", st.Count, buf[n/2-1:n/2+1])
			}
			if op, ok := errors.AsType[*mpi.OpError](err); !ok || op.Op != "Recv" || op.Rank != 1 || op.Peer != 0 || op.Tag != 5 {
				t.Errorf("error is %#v", err)
			}
			floats := make([]float64, n)
			_, err = mpi.Recv(ctx, c, floats, 0, 5)
			wantError(t, err, mpi.ErrType, "sent int64 with tag 5, but the buffer holds float64")
			grown, _, err := mpi.AppendRecv(ctx, c, floats[:1], 0, 5)
			wantError(t, err, mpi.ErrType, "int64")
			if len(grown) != 1 || floats[0] != 0 || floats[1] != 0 {
				t.Error("a message of the wrong type touched the buffer")
			}
		}
	}, expectMistakes)
}

func passes[S, R any](t *testing.T, c *mpi.Comm) bool {
	t.Helper()
	mustWork(t, mpi.Send(t.Context(), c, make([]S, 1), 0, 0))
	_, err := mpi.Recv(t.Context(), c, make([]R, 64), 0, 0)
	if err != nil {
		wantError(t, err, mpi.ErrType, "element types differ")
	}
	return err == nil
}

func TestTypesMatchByLayoutNotName(t *testing.T) {
	type celsius float64
	type point struct{ X, Y float64 }
	type tagged struct {
		Tag   uint8
		Value float64
	}
	type swapped struct {
		Value float64
		Tag   uint8
	}
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		for name, right := range map[string]bool{
			"named number":     passes[celsius, float64](t, c),
			"int and int64":    passes[int, int64](t, c) == (strconv.IntSize == 64),
			"struct and array": passes[point, [2]float64](t, c),
			"nested arrays":    passes[[2]point, [4]float64](t, c),
			"padding":          passes[tagged, tagged](t, c),
			"empty struct":     passes[struct{}, struct{}](t, c),
			"signedness":       !passes[int32, uint32](t, c),
			"field order":      !passes[tagged, swapped](t, c),
			"element size":     !passes[point, float64](t, c),
		} {
			if !right {
				t.Errorf("%s: wrong verdict", name)
			}
		}
	}, expectMistakes)
}

func TestBadArgumentsAreNamed(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, buf := t.Context(), make([]int, 10)
		recv := func(from, tag int) error { _, err := mpi.Recv(ctx, c, buf, from, tag); return err }
		planned := func(b mpi.Buffer) error {
			p := c.NewPlan()
			p.Send(mpi.Slice(buf[:2]), 0, 0)
			p.Recv(b, 0, 0)
			return p.Run(ctx)
		}
		for text, err := range map[string]error{
			"to is -1, but the ranks are 0 to 0":  mpi.Send(ctx, c, buf, -1, 0),
			"to is 1":                             mpi.WaitAll(ctx, mpi.Isend(c, buf, 1, 0)),
			"to cannot be AnySource":              mpi.Send(ctx, c, buf, mpi.AnySource, 0),
			"cannot be AnyTag":                    mpi.Send(ctx, c, buf, 0, mpi.AnyTag),
			"tag is -1":                           recv(0, -1),
			"from is 1":                           recv(1, 0),
			"holds pointers (string)":             mpi.Send(ctx, c, []struct{ Name string }{{}}, 0, 0),
			"holds pointers (*int)":               mpi.WaitAll(ctx, mpi.Irecv(c, [][2]*int{}, 0, 0)),
			"reach past the slice's 10":           planned(mpi.Strided(buf, 3, 3, 4)),
			"reach past":                          planned(mpi.Strided(buf, math.MaxInt, 1, math.MaxInt)),
			"must not be negative":                planned(mpi.Strided(buf, -1, 1, 1)),
			"the blocks overlap":                  planned(mpi.Strided(buf, 2, 2, 1)),
			"buffers 0 and 1 of the plan overlap": planned(mpi.Slice(buf[1:])),
			"st has room for 0":                   mpi.WaitStatuses(ctx, make([]mpi.Request, 1), nil),
		} {
			wantError(t, err, mpi.ErrInvalid, text)
		}
		mustWork(t, mpi.Send(ctx, c, buf, 0, math.MaxInt32))
		mustWork(t, recv(0, math.MaxInt32))
	}, expectMistakes)
}

func TestNoRankCompletesAtOnce(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		st, err := mpi.SendRecv(t.Context(), c, []int{1}, mpi.NoRank, 0, []int{2}, mpi.NoRank, 0)
		mustWork(t, err)
		got, appended, err := mpi.AppendRecv(t.Context(), c, []int{3}, mpi.NoRank, 0)
		mustWork(t, err)
		if st != appended || st.Source != mpi.NoRank || st.Tag != mpi.AnyTag || st.Count != 0 || len(got) != 1 {
			t.Errorf("statuses %+v and %+v, slice %v", st, appended, got)
		}
	})
}

func TestProbesSeeButOnlyClaimsTake(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		if c.Rank() == 0 {
			awaitSignal(t, c, 1)
			mustWork(t, mpi.Send(ctx, c, make([]int16, 90_000), 1, 4))
			mustWork(t, mpi.Send(ctx, c, []int16{8}, 1, 4))
			awaitSignal(t, c, 1)
			return
		}
		if _, found, err := c.Iprobe(0, mpi.AnyTag); found || err != nil {
			t.Fatalf("Iprobe before any send: %v, %v", found, err)
		}
		signal(t, c, 0)
		probed, err := c.Probe(ctx, mpi.AnySource, mpi.AnyTag)
		mustWork(t, err)
		m, found, err := c.Iclaim(0, 4)
		if !found || err != nil || m.Status() != probed || probed.Count != 90_000 || probed.Tag != 4 {
			t.Fatalf("probed %+v, claimed %+v: %v, %v", probed, m.Status(), found, err)
		}
		if st, found, _ := c.Iprobe(0, 4); found && st.Count != 1 {
			t.Fatal("a claimed message can still be probed")
		}
		buf := make([]int16, 90_000)
		mustWork(t, mpi.WaitAll(ctx, m.Irecv(mpi.Slice(buf))))
		_, err = m.Recv(ctx, mpi.Slice(buf))
		wantError(t, err, mpi.ErrInvalid, "already been received")
		_, err = mpi.Recv(ctx, c, buf, 0, 4)
		mustWork(t, err)
		if buf[0] != 8 {
			t.Errorf("second message holds %d", buf[0])
		}
		signal(t, c, 0)
	}, expectMistakes)
}

func TestEachMessageIsClaimedByOneGoroutine(t *testing.T) {
	const workers, each = 4, 50
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			for i := range workers * each {
				mustWork(t, mpi.Send(t.Context(), c, slices.Repeat([]int{i}, i+1), 1, 0))
			}
			return
		}
		var seen [workers * each]atomic.Bool
		var all sync.WaitGroup
		for range workers {
			all.Go(func() {
				for range each {
					m, err := c.Claim(t.Context(), 0, 0)
					buf := make([]int, m.Status().Count)
					if err == nil {
						_, err = m.Recv(t.Context(), mpi.Slice(buf))
					}
					if err != nil || buf[0] != len(buf)-1 || seen[buf[0]].Swap(true) {
						t.Errorf("message of %d elements: %v", len(buf), err)
					}
				}
			})
		}
		all.Wait()
	})
}
