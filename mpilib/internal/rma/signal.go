package rma

import (
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
)

// A Signal is an empty message between a target and an origin.
type Signal uint8

// The values travel between ranks.
const (
	Posted    Signal = iota // the origin may begin its access
	Completed               // the origin's access has taken effect
)

// Signal sends s to each of the ranks, and does not wait.
func (w *Window) Signal(s Signal, ranks []int) {
	for _, rank := range ranks {
		w.reply(rank, signalTag+int(s), nil)
	}
}

// Expect returns a request that completes once each of the ranks has sent s, or one of them cannot.
func (w *Window) Expect(op string, s Signal, ranks []int) *engine.Request {
	x := &expectation{missing: slices.Clone(ranks)}
	x.request = w.comm.NewServiceRequest(op, x)
	request := x.request
	for _, rank := range ranks {
		w.comm.PostRecv(engine.Service, &datatype.Buffer{}, rank, signalTag+int(s)).OnDone(x)
	}
	x.review(nil)
	return request
}

type expectation struct {
	request *engine.Request // nil once it is complete
	missing []int
}

func (x *expectation) Completed(receive *engine.Request) {
	rank, _ := receive.Target()
	x.missing = slices.DeleteFunc(x.missing, func(other int) bool { return other == rank })
	x.review(receive.Err)
	receive.Release()
}

// review completes the request, or has stall reports name a rank that it waits for.
func (x *expectation) review(err error) {
	switch {
	case x.request == nil:
	case err == nil && len(x.missing) > 0:
		x.request.Describe(x.missing[0], engine.AnyTag)
	default:
		x.request.Describe(engine.NoRank, engine.AnyTag)
		x.request.Complete(err)
		x.request = nil
	}
}

func (x *expectation) Cancel(cause error) { x.review(cause) }
