package transporttest

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
)

// Outcome is a [transport.Completion] that records its calls.
type Outcome struct {
	Calls int
	Err   error
}

// Transferred implements [transport.Completion].
func (o *Outcome) Transferred(err error) {
	o.Calls++
	o.Err = err
}

// RDMA returns that ability of the rank's transport.
func (r *Rank) RDMA() transport.RDMA {
	rdma, has := r.Transport.(transport.RDMA)
	if !has {
		r.t.Fatal("the transport has no RDMA")
	}
	return rdma
}

// Register registers memory until the test ends.
func (r *Rank) Register(memory []byte, writable bool) transport.Remote {
	region := r.RDMA().Register(memory, writable)
	if region == nil {
		r.t.Fatalf("%d bytes could not be registered", len(memory))
	}
	r.t.Cleanup(region.Close)
	return region.Remote()
}

func noiseOf(length int) []byte {
	noise := make([]byte, length)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(noise) // it cannot fail
	return noise
}

// Many reads and writes of disjoint parts are in flight at once.
func transfersMoveTheRightBytes(t *testing.T, driver transport.Driver) {
	origin, target := Crossed(t, driver)
	Connect(origin, target)
	random := rand.New(rand.NewPCG(5, 6))
	want := noiseOf(3 << 20)
	local, remote := make([]byte, len(want)), make([]byte, len(want))
	base := target.Register(remote, true)
	var outcomes []*Outcome
	for start := 0; start < len(want); {
		end := min(start+1+random.IntN(1<<random.IntN(20)), len(want))
		at, outcome := transport.Remote{Address: base.Address + uint64(start), Key: base.Key}, new(Outcome)
		begin, source := origin.RDMA().Read, remote
		if random.IntN(2) == 0 {
			begin, source = origin.RDMA().Write, local
		}
		copy(source[start:end], want[start:end])
		if !begin(1, local[start:end], at, outcome) {
			t.Fatalf("a transfer of %d bytes was refused", end-start)
		}
		outcomes = append(outcomes, outcome)
		start = end
	}
	for _, outcome := range outcomes {
		for outcome.Calls == 0 {
			Step(origin, target)
		}
	}
	for i, outcome := range outcomes {
		if outcome.Calls != 1 || outcome.Err != nil {
			t.Fatalf("transfer %d ended %d times, with %v", i, outcome.Calls, outcome.Err)
		}
	}
	if !bytes.Equal(local, want) || !bytes.Equal(remote, want) {
		t.Error("the bytes are wrong after every transfer has ended")
	}
}

// beginReads starts reads from a peer that is not polled.
func beginReads(t *testing.T, driver transport.Driver) (origin, target *Rank, outcomes []Outcome, memory []byte) {
	origin, target = Crossed(t, driver)
	Connect(origin, target)
	const length = 256 << 10
	from := target.Register(noiseOf(length), false)
	outcomes = make([]Outcome, 40)
	memory = make([]byte, len(outcomes)*length)
	for i := range outcomes {
		if !origin.RDMA().Read(1, memory[i*length:][:length], from, &outcomes[i]) {
			t.Fatal("a read was refused")
		}
	}
	return origin, target, outcomes, memory
}

func checkEnded(t *testing.T, outcomes []Outcome) {
	for i, outcome := range outcomes {
		if outcome.Calls != 1 {
			t.Errorf("read %d ended %d times", i, outcome.Calls)
		}
	}
}

func transfersEndWithTheirPeer(t *testing.T, driver transport.Driver) {
	origin, target, outcomes, _ := beginReads(t, driver)
	origin.RDMA().Disconnect(1, true)
	origin.Transport.Poll()
	target.Close()
	for i := range outcomes {
		for outcomes[i].Calls == 0 || origin.Losses[1] == nil {
			Step(origin)
		}
	}
	checkEnded(t, outcomes)
	if outcomes[len(outcomes)-1].Err == nil {
		t.Error("a read succeeded after its peer was given up")
	}
}

func writesOutlastTheirLink(t *testing.T, driver transport.Driver) {
	origin, target := Crossed(t, driver)
	Connect(origin, target)
	target.Register(make([]byte, 1), true)
	target.RDMA().Disconnect(0, false)
	for target.Losses[0] == nil {
		Step(target)
	}
	if !target.RDMA().MayWrite(0) {
		t.Error("a peer that lives is said to write no more as soon as it is lost")
	}
	origin.Close()
	target.RDMA().Disconnect(0, true)
	for target.RDMA().MayWrite(0) {
		Step(target)
	}
}

func shutdownEndsTransfers(t *testing.T, driver transport.Driver) {
	origin, target, outcomes, memory := beginReads(t, driver)
	origin.RDMA().Shutdown()
	checkEnded(t, outcomes)
	clear(memory)
	origin.Close()
	for target.Losses[0] == nil {
		Step(target)
	}
	if !bytes.Equal(memory, make([]byte, len(memory))) {
		t.Error("memory was written after Shutdown")
	}
}
