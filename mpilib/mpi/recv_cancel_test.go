package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// endsOnEntry is a context that lets a call start, and has ended by the time that it waits.
type endsOnEntry struct {
	context.Context
	entered bool
}

func (c *endsOnEntry) Err() error {
	if !c.entered {
		c.entered = true
		return nil
	}
	return c.Context.Err()
}

func endingAtOnce() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return &endsOnEntry{Context: ctx}
}

// receivingCalls each receive a message of len(buf) elements with tag 0 from rank 0.
var receivingCalls = []struct {
	name string
	call func(ctx context.Context, c *mpi.Comm, buf []int) error
}{
	{"Recv", func(ctx context.Context, c *mpi.Comm, buf []int) error {
		_, err := mpi.Recv(ctx, c, buf, 0, 0)
		return err
	}},
	{"AppendRecv", func(ctx context.Context, c *mpi.Comm, buf []int) error {
		_, _, err := mpi.AppendRecv(ctx, c, buf[:0], mpi.AnySource, 0)
		return err
	}},
	{"RecvBuffer", func(ctx context.Context, c *mpi.Comm, buf []int) error {
		spread := make([]int, 2*len(buf))
		_, err := mpi.RecvBuffer(ctx, c, mpi.Strided(spread, len(buf), 1, 2), 0, 0)
		for i := range buf {
			buf[i] = spread[2*i]
		}
		return err
	}},
	{"SendRecv", func(ctx context.Context, c *mpi.Comm, buf []int) error {
		_, err := mpi.SendRecv(ctx, c, nil, mpi.NoRank, 0, buf, 0, 0)
		return err
	}},
	{"Message.Recv", func(ctx context.Context, c *mpi.Comm, buf []int) error {
		m, err := c.Claim(ctx, 0, 0)
		if err == nil {
			_, err = m.Recv(ctx, mpi.Slice(buf))
		}
		return err
	}},
	{"Request.Cancel", func(_ context.Context, c *mpi.Comm, buf []int) error {
		r := mpi.Irecv(c, buf, 0, 0)
		r.Cancel()
		_, err := r.Wait(context.Background())
		return err
	}},
	{"Plan.Run", func(ctx context.Context, c *mpi.Comm, buf []int) error {
		p := c.NewPlan()
		p.Recv(mpi.Slice(buf), 0, 0)
		return p.Run(ctx)
	}},
}

// leftAlone reports whether err says that a cancelled call took no message, and fails the test on any other.
func leftAlone(t *testing.T, name string, err error) bool {
	t.Helper()
	if err != nil && (!errors.Is(err, context.Canceled) || errors.Is(err, mpi.ErrRevoked)) {
		t.Fatalf("%s: %v", name, err)
	}
	return err != nil
}

func wantFilled(t *testing.T, name string, buf []int, want int) {
	t.Helper()
	if slices.Min(buf) != want || slices.Max(buf) != want {
		t.Fatalf("%s: got values from %d to %d, want message %d", name, slices.Min(buf), slices.Max(buf), want)
	}
}

func TestCancelledReceivesLoseNothing(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		for _, n := range []int{1, 200_000} {
			for i, form := range receivingCalls {
				buf := slices.Repeat([]int{i + 1}, n)
				if c.Rank() == 0 {
					mustWork(t, mpi.SendSync(t.Context(), c, buf, 1, 0)) // offered, as when out of credit
					continue
				}
				clear(buf)
				_, err := c.Probe(t.Context(), 0, 0)
				mustWork(t, err)
				for leftAlone(t, form.name, form.call(endingAtOnce(), c, buf)) {
					continue
				}
				wantFilled(t, form.name, buf, i+1)
			}
		}
	})
}

func TestACancelledReceiveOfAnObjectLosesNothing(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		want := strings.Repeat("x", 1<<20)
		if c.Rank() == 0 {
			mustWork(t, object.Send(t.Context(), object.New(c), want, 1, 0))
			return
		}
		_, err := c.Probe(t.Context(), 0, 0)
		mustWork(t, err)
		for got := ""; got != want; {
			ctx, cancel := context.WithTimeout(t.Context(), 100*time.Microsecond)
			got, _, err = object.Recv[string](ctx, object.New(c), 0, 0)
			cancel()
			if got != want && (!errors.Is(err, context.DeadlineExceeded) || errors.Is(err, mpi.ErrRevoked)) {
				t.Fatalf("got %d bytes and %v", len(got), err)
			}
		}
	})
}

// Once SendSync has returned, its message must reach a listener that is then cancelled.
func TestAMatchedMessageOutlivesItsListener(t *testing.T) {
	overEachTransport(t, 4, func(t *testing.T, c *mpi.Comm) {
		out := make([]byte, 1<<20)
		for round := range 10 {
			listening, stop := context.WithCancel(t.Context())
			received := make(chan int)
			go func() {
				in, _, _ := mpi.AppendRecv[byte](listening, c, nil, mpi.AnySource, round)
				received <- len(in)
			}()
			mustWork(t, mpi.SendSync(t.Context(), c, out, (c.Rank()+1+round%3)%4, round))
			mustWork(t, c.Barrier(t.Context()))
			stop()
			if n := <-received; n != len(out) {
				t.Fatalf("round %d: %d bytes", round, n)
			}
		}
	})
}

func awaitStopped(t *testing.T, pid int) {
	t.Helper()
	for {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		mustWork(t, err)
		if strings.Contains(string(stat), ") T ") {
			return
		}
		time.Sleep(time.Millisecond)
	}
}

func TestCancelledReceivesReturnWhileTheSenderIsStopped(t *testing.T) {
	const n = 200_000
	for nodes, name := range map[int]string{1: "shm", 2: "tcp"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mpitest.RunProcesses(t, 2, func(t *testing.T, c *mpi.Comm) {
				ctx, pid := t.Context(), []int{os.Getpid()}
				if c.Rank() == 0 {
					var sends []mpi.Request
					for i := range len(receivingCalls) + 1 {
						sends = append(sends, mpi.Isend(c, slices.Repeat([]int{i + 1}, n), 1, 0))
					}
					mustWork(t, mpi.Send(ctx, c, pid, 1, 1))
					mustWork(t, mpi.WaitAll(ctx, sends...))
					return
				}
				_, err := mpi.Recv(ctx, c, pid, 0, 1)
				mustWork(t, err)
				mustWork(t, syscall.Kill(pid[0], syscall.SIGSTOP))
				awaitStopped(t, pid[0])
				buf, next := make([]int, n), 1
				for _, form := range receivingCalls {
					if !leftAlone(t, form.name, form.call(endingAtOnce(), c, buf)) { // it read the sender's memory
						wantFilled(t, form.name, buf, next)
						next++
					}
				}
				m, err := c.Claim(ctx, 0, 0)
				mustWork(t, err)
				_, err = m.Recv(endingAtOnce(), mpi.Slice(buf))
				if !leftAlone(t, "Message.Recv", err) {
					t.Fatal("a message that was put back came whole from a stopped sender")
				}
				mustWork(t, syscall.Kill(pid[0], syscall.SIGCONT))
				_, err = m.Recv(ctx, mpi.Slice(buf))
				mustWork(t, err)
				wantFilled(t, "the second Message.Recv", buf, next)
				for next++; next <= len(receivingCalls)+1; next++ {
					_, err = mpi.Recv(ctx, c, buf, 0, 0)
					mustWork(t, err)
					wantFilled(t, "Recv", buf, next)
				}
			}, mpitest.Nodes(nodes))
		})
	}
}

func TestSendRecvThatHasReceivedAlsoSends(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		out, in := slices.Repeat([]int{c.Rank() + 1}, 100_000), make([]int, 100_000)
		if c.Rank() == 0 {
			mustWork(t, mpi.WaitAll(t.Context(), mpi.Irecv(c, in, 1, 0), mpi.Isend(c, out[:1], 1, 0)))
			wantFilled(t, "Irecv", in, 2)
			return
		}
		_, err := c.Probe(t.Context(), 0, 0)
		mustWork(t, err)
		_, err = mpi.SendRecv(endingAtOnce(), c, out, 0, 0, in[:1], 0, 0)
		mustWork(t, err)
		wantFilled(t, "SendRecv", in[:1], 1)
	})
}

func TestTheRunAfterACancelledOneDoesOnlyTheRest(t *testing.T) {
	mpitest.Run(t, 1, func(t *testing.T, c *mpi.Comm) {
		ctx, out, in := t.Context(), []int{7}, make([]int, 2)
		p := c.NewPlan()
		p.Recv(mpi.Slice(in[:1]), 0, 0)
		p.Recv(mpi.Slice(in[1:]), 0, 1)
		p.Send(mpi.Slice(out), 0, 2)
		for run := range 2 {
			mustWork(t, mpi.Send(ctx, c, []int{run + 10}, 0, 0))
			wantError(t, p.Run(endingAtOnce()), context.Canceled, "the next run does only the rest")
			mustWork(t, mpi.Send(ctx, c, []int{run + 20}, 0, 1))
			mustWork(t, p.Run(ctx))
			_, err := mpi.Recv(ctx, c, []int{0}, 0, 2)
			mustWork(t, err)
			if _, again, _ := c.Iprobe(0, 2); again || in[0] != run+10 || in[1] != run+20 {
				t.Fatalf("run %d received %v; its send was repeated: %v", run, in, again)
			}
		}
	})
}
