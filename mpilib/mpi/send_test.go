package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// overEachTransport runs f on two or more ranks in every way that messages can travel.
func overEachTransport(t *testing.T, n int, f func(*testing.T, *mpi.Comm), opts ...mpitest.Option) {
	t.Helper()
	t.Run("shm", func(t *testing.T) { mpitest.Run(t, n, f, opts...) })
	t.Run("tcp", func(t *testing.T) { mpitest.Run(t, n, f, withNodes(n, opts)...) })
	if n > 2 {
		t.Run("mixed", func(t *testing.T) { mpitest.Run(t, n, f, withNodes(2, opts)...) })
	}
}

func withNodes(n int, opts []mpitest.Option) []mpitest.Option {
	return append([]mpitest.Option{mpitest.Nodes(n)}, opts...)
}

// expectMistakes is for a test that makes program errors on purpose.
var expectMistakes = mpitest.ExpectErrors(mpi.ErrInvalid, mpi.ErrTruncated, mpi.ErrType, mpi.ErrMismatch)

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seededBytes(seed, n int) []byte {
	b := make([]byte, n)
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

func TestEverySizeGoesRoundARing(t *testing.T) {
	sizes := []int{0, 1, 15, 16, 17, 63, 64, 65, 4096, 1<<20 + 3}
	for _, limit := range []int{8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10} {
		sizes = append(sizes, limit-1, limit, limit+1)
	}
	for _, n := range []int{1, 3} {
		overEachTransport(t, n, func(t *testing.T, c *mpi.Comm) {
			next, prev := (c.Rank()+1)%n, (c.Rank()+n-1)%n
			for tag, size := range sizes {
				in := make([]byte, size+1)
				st, err := mpi.SendRecv(t.Context(), c, seededBytes(c.Rank()+size, size), next, tag, in, mpi.AnySource, mpi.AnyTag)
				mustWork(t, err)
				if st.Source != prev || st.Tag != tag || st.Count != size {
					t.Fatalf("status %+v, want source %d, tag %d, count %d", st, prev, tag, size)
				}
				if !bytes.Equal(in, append(seededBytes(prev+size, size), 0)) {
					t.Fatalf("%d bytes arrived changed", size)
				}
			}
		})
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want %q with %q", err, kind, text)
	}
}

const signalTag = 999_999

func signal(t *testing.T, c *mpi.Comm, to int) {
	t.Helper()
	mustWork(t, mpi.Send[byte](t.Context(), c, nil, to, signalTag))
}

func awaitSignal(t *testing.T, c *mpi.Comm, from int) {
	t.Helper()
	_, err := mpi.Recv[byte](t.Context(), c, nil, from, signalTag)
	mustWork(t, err)
}

// Each goroutine of each rank sends a numbered stream, of sizes on both sides of
// every protocol switch, to every rank. Receivers take them by wildcard.
func TestStreamsOfManyGoroutinesStayInOrder(t *testing.T) {
	const ranks, streams, length = 3, 4, 60
	sizeOf := func(i int) int { return []int{1, 1, 2, 300, 1, 2100, 1, 20_000}[i%8] }
	job := func(t *testing.T, c *mpi.Comm) {
		var all sync.WaitGroup
		for tag := range streams {
			all.Go(func() {
				for i := range length * ranks {
					buf := slices.Repeat([]int{i / ranks}, sizeOf(i/ranks))
					if err := mpi.Send(t.Context(), c, buf, i%ranks, tag); err != nil {
						t.Error(err)
						return
					}
				}
			})
			all.Go(func() {
				var next [ranks]int
				var buf []int
				for range length * ranks {
					got, st, err := mpi.AppendRecv(t.Context(), c, buf[:0], mpi.AnySource, tag)
					if err != nil {
						t.Error(err)
						return
					}
					if i := next[st.Source]; len(got) != sizeOf(i) || got[0] != i || got[len(got)-1] != i {
						t.Errorf("from rank %d: got %d elements of %d, want message %d", st.Source, len(got), got[0], i)
					}
					next[st.Source]++
					buf = got
				}
			})
		}
		all.Wait()
	}
	for _, procs := range []int{1, 4} {
		t.Run(fmt.Sprint("GOMAXPROCS=", procs), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(procs))
			overEachTransport(t, ranks, job)
		})
	}
}

// More senders than fast rings, each sending more than its window of credit.
func TestFloodOfUnexpectedMessagesLosesNothing(t *testing.T) {
	const ranks, each, size = 11, 600, 8 << 10
	mpitest.Run(t, ranks, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() > 0 {
			requests := make([]mpi.Request, each)
			for i := range requests {
				buf := make([]byte, size)
				buf[size-1] = byte(i)
				requests[i] = mpi.Isend(c, buf, 0, i)
			}
			signal(t, c, 0)
			awaitSignal(t, c, 0)
			if requests[each-1].Ready() {
				t.Errorf("%d bytes were buffered at a rank that receives nothing", each*size)
			}
			signal(t, c, 0)
			mustWork(t, mpi.WaitAll(t.Context(), requests...))
			return
		}
		for from := 1; from < ranks; from++ {
			awaitSignal(t, c, from)
			signal(t, c, from)
			awaitSignal(t, c, from)
		}
		buf := make([]byte, size)
		for i := range each * (ranks - 1) {
			st, err := mpi.Recv(t.Context(), c, buf, 1+i%(ranks-1), mpi.AnyTag)
			mustWork(t, err)
			if want := i / (ranks - 1); st.Tag != want || buf[size-1] != byte(want) {
				t.Fatalf("got message %d, want %d", st.Tag, want)
			}
		}
	})
}

func TestSendSyncWaitsForItsReceive(t *testing.T) {
	var receiving atomic.Bool
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			second := mpi.IsendSync(c, []int{1}, 1, 1)
			mustWork(t, mpi.SendSync(t.Context(), c, []int{1}, 1, 0))
			if second.Ready() {
				t.Error("IsendSync completed before its receive began")
			}
			signal(t, c, 1)
			defer func() { mustWork(t, mpi.WaitAll(t.Context(), second)) }()
			if !receiving.Swap(false) {
				t.Error("SendSync returned before its receive began")
			}
			return
		}
		_, err := c.Probe(t.Context(), 0, 0)
		mustWork(t, err)
		receiving.Store(true)
		_, err = mpi.Recv(t.Context(), c, []int{0}, 0, 0)
		mustWork(t, err)
		awaitSignal(t, c, 0)
		_, err = mpi.Recv(t.Context(), c, []int{0}, 0, 1)
		mustWork(t, err)
	})
}

func TestTransfersAdvanceWhileNeitherRankCalls(t *testing.T) {
	sent := make(chan struct{})
	overEachTransport(t, 3, func(t *testing.T, c *mpi.Comm) {
		// Rank 1 is the only one to call the library while the messages move.
		want, got := seededBytes(1, 3<<20), make([]byte, 3<<20)
		var request mpi.Request
		switch c.Rank() {
		case 0:
			request = mpi.Isend(c, want, 1, 0)
			<-sent
		case 1:
			_, err := mpi.Recv(t.Context(), c, got, 0, 0)
			mustWork(t, err)
			mustWork(t, mpi.Send(t.Context(), c, got, 2, 0))
			sent <- struct{}{}
			sent <- struct{}{}
		case 2:
			request = mpi.Irecv(c, got, 1, 0)
			<-sent
		}
		mustWork(t, mpi.WaitAll(t.Context(), request))
		if c.Rank() > 0 && !bytes.Equal(got, want) {
			t.Error("the message arrived changed")
		}
	})
}

// The first chunk of a long message may leave before its receive is posted, or just after.
func TestLongMessagesArriveWheneverTheirReceiveIsPosted(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, bufs := t.Context(), [2][]byte{make([]byte, 70_000), make([]byte, 70_000)}
		for round := range 4 {
			if c.Rank() == 0 {
				first := mpi.Isend(c, seededBytes(round, 70_000), 1, 0)
				awaitSignal(t, c, 1)
				mustWork(t, mpi.Send(ctx, c, seededBytes(-round-1, 70_000), 1, 1))
				mustWork(t, mpi.WaitAll(ctx, first))
				continue
			}
			var requests [2]mpi.Request
			for _, early := range []bool{true, false} {
				for tag := range 2 {
					if early == (round>>tag&1 == 1) {
						requests[tag] = mpi.Irecv(c, bufs[tag], 0, tag)
					}
				}
				if early {
					signal(t, c, 0)
				}
				if early && round < 2 {
					_, err := c.Probe(ctx, 0, 1)
					mustWork(t, err)
				}
			}
			mustWork(t, mpi.WaitAll(ctx, requests[:]...))
			if !bytes.Equal(bufs[0], seededBytes(round, 70_000)) || !bytes.Equal(bufs[1], seededBytes(-round-1, 70_000)) {
				t.Errorf("round %d: a message arrived changed", round)
			}
		}
	})
}

func TestSendRecvReplacesTheSameSlice(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		other, buf := 1-c.Rank(), seededBytes(c.Rank(), 100_000)
		_, err := mpi.SendRecv(t.Context(), c, buf[:10], other, 0, buf[5:20], other, 0)
		wantError(t, err, mpi.ErrInvalid, "overlap")
		_, err = mpi.SendRecv(t.Context(), c, buf, other, 0, buf, other, 0)
		mustWork(t, err)
		if !bytes.Equal(buf, seededBytes(other, len(buf))) {
			t.Error("the slice does not hold the other rank's message")
		}
	}, mpitest.Synchronous(), expectMistakes)
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	const warmUp, rounds = 300, 300
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, other := t.Context(), 1-c.Rank()
		small, out, in := make([]float64, 1), make([]float64, 20_000), make([]float64, 20_000)
		plan := c.NewPlan()
		plan.Send(mpi.Strided(out, 100, 1, 7), other, 3)
		plan.Recv(mpi.Strided(in, 50, 2, 9), other, 3)
		var before, after runtime.MemStats
		for i := range warmUp + rounds {
			if i == warmUp {
				runtime.ReadMemStats(&before)
			}
			mustWork(t, mpi.Send(ctx, c, small, other, 1))
			_, err := mpi.Recv(ctx, c, small, other, 1)
			mustWork(t, err)
			mustWork(t, mpi.WaitAll(ctx, mpi.Irecv(c, in, other, 2), mpi.Isend(c, out, other, 2)))
			mustWork(t, plan.Run(ctx))
		}
		runtime.ReadMemStats(&after)
		mustWork(t, c.Barrier(ctx)) // or the other rank's Close could be counted
		// The count is the whole process's, and a pool may still grow once.
		if n := after.Mallocs - before.Mallocs; n >= rounds/2 {
			t.Errorf("%d allocations in %d rounds", n, rounds)
		}
	}, mpitest.StallAfter(5*time.Minute)) // each look for a stall allocates
}

func TestASendThatWaitsForAClosedCommunicatorFails(t *testing.T) {
	inEachPlacement(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, c, long := t.Context(), dup(t, world), make([]byte, 1<<20)
		if c.Rank() == 1 {
			_, err := c.Probe(ctx, 0, 0)
			mustWork(t, err)
			mustWork(t, c.Close(ctx))
		} else {
			const want = "has closed the communicator"
			failsWith(t, mpi.Send(ctx, c, long, 1, 0), mpi.ErrRankFailed, want)
			failsWith(t, mpi.Send(ctx, c, long, 1, 0), mpi.ErrRankFailed, want)
			failsWith(t, mpi.SendSync(ctx, c, long[:1], 1, 0), mpi.ErrRankFailed, want)
		}
		mustWork(t, world.Barrier(ctx))
	}, mpitest.ExpectErrors(mpi.ErrRankFailed))
}

// The sender has closed the communicator, so the revocation passes it by.
func TestASendOnAClosedCommunicatorEndsIfItsReceiverRevokes(t *testing.T) {
	inEachPlacement(t, 2, func(t *testing.T, world *mpi.Comm) {
		ctx, c := t.Context(), dup(t, world)
		var sent mpi.Request
		if c.Rank() == 0 {
			sent = mpi.IsendSync(c, []int{1}, 1, 0)
			mustWork(t, c.Close(ctx))
		}
		mustWork(t, world.Barrier(ctx))
		c.Revoke()
		if _, err := sent.Wait(ctx); c.Rank() == 0 {
			failsWith(t, err, mpi.ErrRevoked)
		}
		mustWork(t, world.Barrier(ctx))
	})
}
