package faultmodel

import (
	"errors"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
)

// Messages go round a ring, with the step's number as their tag.

func (s *step) tag() int { return arg(s, s.number, -5) }

func (s *step) fromLeft() []int64 { return s.data(s.left(), s.length) }

// receiving sends to the right while receive runs.
func receiving(receive func(s *step, dst []int64) error) func(*step) error {
	return func(s *step) error {
		sent, dst := mpi.Isend(s.c, s.own(), s.right(), s.number), s.room()
		s.ctx = s.briefly(s.ctx)
		err := s.check(receive(s, dst), dst, s.fromLeft())
		return errors.Join(err, s.wait(s.briefly(s.clean), sent))
	}
}

// sending receives from the left while send runs.
func sending(send func(s *step) error) func(*step) error {
	return func(s *step) error {
		dst := s.room()
		received := mpi.Irecv(s.c, dst, s.left(), s.number)
		s.ctx = s.briefly(s.ctx)
		err := send(s)
		return errors.Join(err, s.check(s.wait(s.briefly(s.clean), received), dst, s.fromLeft()))
	}
}

var messageCalls = map[string]func(*step) error{
	"Send":       sending(func(s *step) error { return mpi.Send(s.ctx, s.c, s.own(), s.right(), s.tag()) }),
	"SendSync":   sending(func(s *step) error { return mpi.SendSync(s.ctx, s.c, s.own(), s.right(), s.tag()) }),
	"SendBuffer": sending(func(s *step) error { return mpi.SendBuffer(s.ctx, s.c, s.buffer(s.own()), s.right(), s.number) }),
	"Isend":      sending(func(s *step) error { return s.wait(s.ctx, mpi.Isend(s.c, s.own(), s.right(), s.tag())) }),
	"Recv": receiving(func(s *step, dst []int64) error {
		_, err := mpi.Recv(s.ctx, s.c, dst, s.left(), s.tag())
		return err
	}),
	"RecvBuffer": receiving(func(s *step, dst []int64) error {
		_, err := mpi.RecvBuffer(s.ctx, s.c, s.buffer(dst), mpi.AnySource, s.number)
		return err
	}),
	"Irecv": receiving(func(s *step, dst []int64) error {
		return s.wait(s.ctx, mpi.Irecv(s.c, dst, s.left(), s.tag()))
	}),
	"AppendRecv": receiving(func(s *step, dst []int64) error {
		_, _, err := mpi.AppendRecv(s.ctx, s.c, dst[:0], s.left(), s.tag())
		return err
	}),
	"Probe": receiving(func(s *step, dst []int64) error {
		_, err := s.c.Probe(s.ctx, s.left(), s.tag())
		if err == nil {
			_, err = mpi.Recv(s.ctx, s.c, dst, s.left(), s.number)
		}
		return err
	}),
	"Claim": receiving(func(s *step, dst []int64) error {
		m, err := s.c.Claim(s.ctx, s.left(), s.number)
		if err == nil {
			_, err = m.Recv(s.ctx, s.buffer(dst))
		}
		return err
	}),
	"SendRecv": func(s *step) error {
		dst := s.room()
		_, err := mpi.SendRecv(s.briefly(s.ctx), s.c, s.own(), s.right(), s.number, dst, s.left(), s.tag())
		return s.check(err, dst, s.fromLeft())
	},
	"Plan": func(s *step) error {
		p, dst := s.c.NewPlan(), s.room()
		p.Recv(s.buffer(dst), s.left(), s.number)
		p.Send(mpi.Slice(s.own()), s.right(), s.number)
		return s.check(p.Run(s.briefly(s.ctx)), dst, s.fromLeft())
	},
	"Parts": func(s *step) error {
		p, dst := s.c.NewPlan(), s.room()
		p.RecvParts(mpi.Slice(dst), 1, s.left(), s.tag())
		parts := p.SendParts(mpi.Slice(s.own()), 1, s.right(), s.number)
		run := p.Start()
		return s.check(errors.Join(parts.MarkReady(0), s.wait(s.briefly(s.ctx), run)), dst, s.fromLeft())
	},
	"object.Send": func(s *step) error {
		objects := object.New(s.c)
		sent := make(chan error)
		ctx, tag := s.briefly(s.ctx), s.tag()
		go func() { sent <- object.Send(ctx, objects, s.own(), s.right(), tag) }()
		v, _, err := object.Recv[[]int64](ctx, objects, s.left(), s.number)
		return errors.Join(s.check(err, v, s.fromLeft()), <-sent)
	},
	// The receive is too short or of the wrong type, and nobody ever waits for it.
	"a forgotten receive": func(s *step) error {
		if !arg(s, false, true) {
			return nil
		}
		if s.number%2 == 0 {
			mpi.Irecv(s.world, make([]int64, s.length-1), s.me, s.number)
		} else {
			mpi.Irecv(s.world, make([]float64, s.length), s.me, s.number)
		}
		return mpi.Send(s.ctx, s.world, s.own(), s.me, s.number)
	},
}
