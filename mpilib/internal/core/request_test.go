package core

import (
	"bytes"
	"context"
	"errors"
	"reflect"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

const longMessage = 1 << 20

func filled(size int) *datatype.Buffer { return &datatype.Buffer{Bytes: bytes.Repeat([]byte{7}, size)} }

// signalRank and awaitSignal order two ranks, with tag 99.
func signalRank(t *testing.T, c *Comm, to int) {
	t.Helper()
	check(t, c.Send(t.Context(), "Send", &datatype.Buffer{}, to, 99, Standard))
}

func awaitSignal(t *testing.T, c *Comm, from int) {
	t.Helper()
	_, err := c.Recv(t.Context(), "Recv", &datatype.Buffer{}, from, 99)
	check(t, err)
}

func mustComplete(t *testing.T, r Request) {
	t.Helper()
	if _, err := r.Wait(t.Context(), "Wait"); err != nil {
		t.Error(err)
	}
}

func TestTryCancelEndsOnlyWhatIsUnmatched(t *testing.T) {
	for _, nodes := range [][]int{{0, 0}, {0, 1}} {
		runJob(t, nodes, func(c *Comm) {
			if c.Rank() == 0 {
				awaitSignal(t, c, 1)
				send := c.StartSend("Isend", filled(longMessage), 1, 0, Standard)
				awaitSignal(t, c, 1) // rank 1 has seen its RTS
				send.TryCancel()
				if _, err := send.Wait(t.Context(), "Wait"); err == nil || !errors.Is(err, context.Canceled) {
					t.Errorf("an unmatched send gave %v", err)
				}
				send = c.StartSend("Isend", filled(longMessage), 1, 0, Standard)
				signalRank(t, c, 1)
				mustComplete(t, send)
				return
			}
			in := &datatype.Buffer{Bytes: make([]byte, longMessage)}
			early := c.StartRecv("Irecv", in, 0, 0)
			early.TryCancel()
			if _, err := early.Wait(t.Context(), "Wait"); err == nil || !errors.Is(err, context.Canceled) {
				t.Errorf("an unmatched receive gave %v", err)
			}
			signalRank(t, c, 0)
			c.e.Lock()
			_, err := c.complete(t.Context(), "Probe", c.p2p.PostProbe(engine.User, 0, 0))
			c.e.Unlock()
			check(t, err)
			signalRank(t, c, 0)
			awaitSignal(t, c, 0)

			matched := c.StartRecv("Irecv", in, 0, 0)
			for _, r := range []Request{matched, early, {}} {
				r.TryCancel()
			}
			mustComplete(t, matched)
			if !bytes.Equal(in.Bytes, filled(longMessage).Bytes) {
				t.Error("the message is wrong")
			}
		})
	}
}

func TestCloseAfterPendingLetsTransfersFinish(t *testing.T) {
	for _, nodes := range [][]int{{0, 0}, {0, 1}} {
		runJob(t, nodes, func(world *Comm) {
			c, err := world.Dup(t.Context(), "")
			if err != nil {
				t.Error(err)
				return
			}
			var requests []Request
			in := []*datatype.Buffer{{Bytes: make([]byte, 8)}, {Bytes: make([]byte, longMessage)}}
			if world.Rank() == 0 {
				awaitSignal(t, world, 1) // which has closed c by then
			}
			for _, b := range in {
				if world.Rank() == 0 {
					requests = append(requests, c.StartSend("Isend", filled(b.Size()), 1, 0, Synchronous))
				} else {
					requests = append(requests, c.StartRecv("Irecv", b, AnySource, 0))
				}
			}
			check(t, c.CloseAfterPending())
			if world.Rank() == 1 {
				signalRank(t, world, 0)
			}
			for i, r := range requests {
				mustComplete(t, r)
				if world.Rank() == 1 && !bytes.Equal(in[i].Bytes, filled(in[i].Size()).Bytes) {
					t.Errorf("message %d is wrong", i)
				}
			}
			if err := c.Send(t.Context(), "Send", filled(8), 0, 0, Standard); !errors.Is(err, mpierr.ErrClosed) {
				t.Errorf("a send after the last operation gave %v", err)
			}
		})
	}
}

// Its main goroutine sleeps for longer than the two seconds after which an idle rank's receive fails.
func TestABackgroundReceiveOutlivesTheOtherRanks(t *testing.T) {
	t.Parallel()
	job := NewInProcessJob([]int{0, 0})
	main := runtime.FuncForPC(reflect.ValueOf(listenWhileWorking).Pointer()).Name()
	var ranks sync.WaitGroup
	for rank := range 2 {
		s, err := Open(t.Context(), Config{Policy: returnErrors{}, InProcess: job, Rank: rank, MainFunction: main})
		if err != nil {
			t.Fatal(err)
		}
		ranks.Go(func() {
			if rank == 0 {
				listenWhileWorking(t, s.World())
			}
			check(t, s.Close(t.Context()))
		})
	}
	ranks.Wait()
}

func listenWhileWorking(t *testing.T, c *Comm) {
	var listener sync.WaitGroup
	listener.Go(func() { awaitSignal(t, c, AnySource) })
	time.Sleep(3500 * time.Millisecond)
	signalRank(t, c, 0)
	listener.Wait()
}
