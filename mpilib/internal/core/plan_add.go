package core

import (
	"context"

	"github.com/gompi-hpc/gompi/mpilib/internal/datatype"
	"github.com/gompi-hpc/gompi/mpilib/internal/engine"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
)

// Add adds any nonblocking operation, which each run begins by calling start.
func (p *Plan) Add(op string, start func() Request) {
	p.hasCalls = true
	if start == nil {
		p.collective = true // it may have been meant for one
		_ = p.Fail(op, NoRank, AnyTag, mpierr.Invalid("start is nil"))
		return
	}
	p.add(&callStep{p.c, op, start}, 0)
}

type callStep struct {
	c    *Comm
	op   string
	call func() Request
}

func (s *callStep) start() *engine.Request {
	r := s.callUnlocked()
	var err error
	switch {
	case r.r == nil:
	case r.c.e != s.c.e:
		err = errMixedRanks
	case !r.live():
		err = errSpentRequest
	default:
		return r.r
	}
	return s.c.doneRequest(s.op, err)
}

func (s *callStep) access() datatype.Access { return datatype.Access{} }

// skip starts the operation only to cancel it, in case it is a collective on
// another communicator than the plan's, which has been revoked.
func (s *callStep) skip(cause error) {
	r := s.start()
	r.Cancel(cause)
	_ = s.c.e.Wait(context.Background(), s.op, r) // only a context makes it fail
	r.Release()
}

func (s *callStep) callUnlocked() Request {
	s.c.e.Unlock()
	defer s.c.e.Lock()
	return s.call()
}
