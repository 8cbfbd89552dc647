package mpi

import "github.com/gompi-hpc/gompi/mpilib/internal/engine"

// Add adds any nonblocking operation, which each run begins by calling start.
// That is how a collective is made persistent:
//
//	p.Add(func() mpi.Request { return mpi.Iallreduce(c, dst, src, mpi.Sum) })
//
// The plan waits for the request, so start must not keep it. Collectives take
// their place in their communicator's order as each run starts them.
func (p *Plan) Add(start func() Request) {
	if start == nil {
		p.fail(p.c.opError("Plan.Add", NoRank, AnyTag, invalid("start is nil")))
		return
	}
	p.add(&callStep{p.c, start})
}

type callStep struct {
	c    *Comm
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
	done := s.c.c.NewRequest("Plan.Add", nil)
	done.Complete(err)
	return done
}

func (s *callStep) callUnlocked() Request {
	s.c.e.Unlock()
	defer s.c.e.Lock()
	return s.call()
}
