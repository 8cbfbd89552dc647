package core

import (
	"sync/atomic"
	"testing"

	"github.com/gompi-hpc/gompi/internal/job/procid"
	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/tcp"
)

// counted is TCP that counts the paced polls of rank 0.
type counted struct {
	*tcp.Transport
	transport.Engine
	rank  int
	paced bool
}

var pacedPolls atomic.Int64

func init() {
	transport.Register(transport.Driver{Name: "counted", Reach: transport.OwnJob, Open: openCounted})
}

func openCounted(engine transport.Engine, config transport.Config) (transport.Transport, error) {
	t := &counted{Engine: engine, rank: config.Self.Rank}
	inner, err := tcp.Driver.Open(t, config)
	t.Transport, _ = inner.(*tcp.Transport)
	return t, err
}

func (*counted) Name() string { return "counted" }

func (t *counted) Attach(_ transport.Transport, id procid.ID, install func(int)) bool {
	return t.Engine.Attach(t, id, install)
}

func (t *counted) Pace(on bool) {
	t.paced = on
	t.Transport.Pace(on)
}

func (t *counted) Poll() bool {
	if t.paced && t.rank == 0 {
		pacedPolls.Add(1)
	}
	return t.Transport.Poll()
}

// Package tcp counts the system calls of paced polls.
func TestTestsPaceTheNetworkUnlessTheyNameARankOnIt(t *testing.T) {
	const near, far, tests = 1, 2, 100
	job := NewInProcessJob([]int{0, 0, 1})
	job.settings.Transports = []string{"shm", "counted"}
	runRanks(t, job, 3, func(c *Comm) {
		none := &datatype.Buffer{}
		meet := func(rank int) {
			_, err := c.SendRecv(t.Context(), "SendRecv", none, rank, 0, none, rank, 0)
			check(t, err)
		}
		if c.Rank() != 0 {
			meet(0)
			meet(0)
			return
		}
		meet(near)
		meet(far)
		for from, want := range map[int]int64{near: tests, AnySource: tests, far: 0} {
			r := c.StartRecv("Irecv", none, from, 1)
			for name, test := range map[string]func(){
				"Ready":  func() { r.Ready() },
				"Iprobe": func() { _, _, _ = c.TryProbe(from, 1) },
				"Iclaim": func() { _, _, _ = c.TryClaim(from, 1) },
			} {
				pacedPolls.Store(0)
				for range tests {
					test()
				}
				// The background goroutine's polls are never paced.
				if got := pacedPolls.Load(); got != want {
					t.Errorf("%d calls of %s for rank %d made %d paced polls, not %d", tests, name, from, got, want)
				}
			}
			r.Cancel()
			_, _ = r.Wait(t.Context(), "Wait")
		}
		meet(near)
		meet(far)
	})
}
