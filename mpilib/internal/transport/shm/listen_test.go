package shm

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

// busyEngine is slow to attach, as one is whose lock is in use. Each link that waits for it holds two descriptors.
type busyEngine struct {
	transport.Engine
	waiting, overlaps *atomic.Int32
}

func (e busyEngine) Attach(t transport.Transport, id procid.ID, install func(int)) bool {
	if e.waiting.Add(1) > 1 {
		e.overlaps.Add(1)
	}
	defer e.waiting.Add(-1)
	time.Sleep(2 * time.Millisecond)
	return e.Engine.Attach(t, id, install)
}

func TestABurstOfCallersPassesItsDescriptorsOneAtATime(t *testing.T) {
	var waiting, overlaps atomic.Int32
	busy := Driver
	busy.Open = func(engine transport.Engine, config transport.Config) (transport.Transport, error) {
		if config.Self.Rank == 0 {
			engine = busyEngine{engine, &waiting, &overlaps}
		}
		return open(engine, config)
	}
	ranks := transporttest.Open(t, busy, 16)
	var callers sync.WaitGroup
	for _, r := range ranks[1:] {
		callers.Go(func() {
			if err := r.Transport.Dial(t.Context(), procid.ID{Rank: 0}, ranks[0].Transport.Address()); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if n := overlaps.Load(); n > 0 {
		t.Errorf("the descriptors of %d callers were taken while another's were open", n)
	}
}
