package transporttest

import (
	"bytes"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/goruntime"
	"github.com/gompi-hpc/gompi/mpilib/internal/cache"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

func peekAndSkip(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 2)
	reader, writer := ranks[0], ranks[1]
	direct := reader.Transport.(transport.Direct)
	if h, _ := direct.Peek(1, 10); h != nil {
		t.Fatal("Peek found a frame on an idle link")
	}
	skipped := 0
	for i := range 100 {
		want := bytes.Repeat([]byte{byte(i)}, i*i%1000)
		writer.Send(0, want)
		h, payload := direct.Peek(1, 10)
		if h != nil && !bytes.Equal(payload, want) {
			t.Fatalf("Peek spoilt frame %d", i)
		}
		if h != nil && i%2 == 0 {
			direct.Skip(1, len(payload))
			skipped++
		}
		for direct.Poll() {
			continue
		}
		if got := len(reader.Frames[1]); got+skipped != i+1 {
			t.Fatalf("of %d frames, %d were skipped and %d delivered", i+1, skipped, got)
		}
	}
	if skipped == 0 {
		t.Error("Peek never found a frame")
	}
}

func pullChecksItsGuard(t *testing.T, driver transport.Driver) {
	puller := Star(t, driver, 2)[1].Transport.(transport.Puller)
	src, guard := []byte("some bytes on the heap"), new(atomic.Uint64)
	t.Cleanup(func() { runtime.KeepAlive([]any{src, guard}) })
	guard.Store(7)
	dst := make([]byte, len(src))
	pull := func(expected uint64) bool {
		return puller.Pull(0, dst, goruntime.HeapAddress(&src[0]), goruntime.HeapAddress(guard), expected)
	}
	if pull(8) {
		t.Error("a pull succeeded after the sender had let go")
	}
	if dst[0] == 0 {
		t.Skip("this kernel or emulator does not let a process read another's memory")
	}
	clear(dst)
	if ok := pull(7); !ok || !bytes.Equal(dst, src) {
		t.Errorf("pulled %q: %v", dst, ok)
	}
}

// No link has carried a frame, so only FindDead can tell which peer has ended.
func findDeadFindsOnlyTheDead(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 3)
	findsLoss := func(survivor, dead *Rank) {
		t.Helper()
		dead.Close()
		for deadline := time.Now().Add(patience); len(survivor.Losses) == 0; survivor.Transport.Poll() {
			survivor.Transport.(transport.Prober).FindDead()
			if len(survivor.Losses) > 0 {
				t.Fatal("FindDead reported a loss itself, outside Poll")
			}
			if time.Now().After(deadline) {
				t.Fatalf("rank %d never found that rank %d had ended", survivor.ID.Rank, dead.ID.Rank)
			}
		}
		if len(survivor.Losses) != 1 || survivor.Losses[dead.ID.Rank] == nil {
			t.Fatalf("rank %d ended, and rank %d lost %v", dead.ID.Rank, survivor.ID.Rank, survivor.Losses)
		}
	}
	findsLoss(ranks[0], ranks[1]) // a link that it accepted
	findsLoss(ranks[2], ranks[0]) // a link that it dialled
}

func witnessProvesOnlyAnEnd(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 2)
	witness, address := ranks[1].Transport.(transport.Witness), ranks[0].Transport.Address()
	if witness.HasEnded(address) || witness.HasEnded(nil) {
		t.Error("a live rank, or one with no address, has ended")
	}
	ranks[0].Close()
	if !witness.HasEnded(address) {
		t.Error("a closed transport has not ended")
	}
}

func segmentsAreShared(t *testing.T, driver transport.Driver) {
	ranks := Open(t, driver, 2)
	maker, other := ranks[0].Transport.(transport.Sharer), ranks[1].Transport.(transport.Sharer)
	made, err := maker.NewSegment(1000)
	if err != nil {
		t.Fatal(err)
	}
	opened, err := other.OpenSegment(t.Context(), maker.Address(), made.Ticket)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	if !bytes.Equal(opened.Bytes, make([]byte, 1000)) || goruntime.HeapAddress(&opened.Bytes[0])%cache.LineSize != 0 {
		t.Fatalf("a new segment of %d bytes is not zeroed and aligned", len(opened.Bytes))
	}
	made.Bytes[999] = 5
	if err := made.Close(); err != nil || opened.Bytes[999] != 5 {
		t.Errorf("it is not shared, or closed with %v", err)
	}
	if _, err := other.OpenSegment(t.Context(), maker.Address(), made.Ticket); err == nil {
		t.Error("a closed segment was opened")
	}
}

func wakeEndsASleep(t *testing.T, driver transport.Driver) {
	ranks := Star(t, driver, 2)
	sleeper := ranks[0]
	if !sleeper.Transport.Arm() || sleeper.Readable(0) {
		t.Fatal("an idle rank cannot sleep")
	}
	defer sleeper.Transport.Disarm()
	ranks[1].Transport.(transport.Sharer).Wake(0)
	if !sleeper.Readable(patience) {
		t.Error("it slept on")
	}
}
