package faultmodel

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// meet checks that every rank of a new communicator made it in this step.
func (s *step) meet(ctx context.Context, c *mpi.Comm) error {
	got := []int64{int64(s.number), int64(-s.number)}
	err := mpi.Allreduce(ctx, c, got, got, mpi.Max)
	return s.check(err, got, []int64{int64(s.number), int64(-s.number)})
}

// made meets on the result of a call that waits for no rank, and so must never leave one waiting.
func (s *step) made(c *mpi.Comm, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(s.meet(s.clean, c), c.Close(s.clean))
}

// madeTogether is made for a call that a revocation may end on only some ranks.
func (s *step) madeTogether(c *mpi.Comm, err error) error {
	if err != nil {
		return err
	}
	return s.meet(s.briefly(s.clean), c)
}

// joined is made for an Intercomm. A rank that fails to get it must not leave the others waiting.
func (s *step) joined(ic *mpi.Intercomm, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(s.meet(s.clean, ic.Merged()), ic.Close(s.clean))
}

// PlaySpawned is the part of a rank that the job has spawned with args. It returns once all have played.
func (j *Job) PlaySpawned(parent *mpi.Intercomm, args []string) {
	ctx, stop := context.WithTimeout(context.Background(), hang)
	defer stop()
	s := &step{rank: &rank{Job: j}, number: must(strconv.Atoi(args[0])), name: "Parent", clean: ctx}
	_ = s.joined(parent, nil)
	if ctx.Err() != nil {
		j.t.Errorf("a rank that was spawned in step %d hung", s.number)
	}
	j.played.Wait()
}

func (s *step) path(name string) string { return filepath.Join(s.dir, fmt.Sprint(name, s.number)) }

var constructors = map[string]func(*step) error{
	"Dup":       func(s *step) error { return s.made(s.c.Dup(s.ctx)) },
	"SplitNode": func(s *step) error { return s.made(s.c.SplitNode(s.ctx)) },
	"Create":    func(s *step) error { return s.made(s.c.Create(s.ctx, s.c.Group())) },
	"Split":     func(s *step) error { return s.madeTogether(s.c.Split(s.ctx, arg(s, 0, -1), 0)) },
	"Shrink":    func(s *step) error { return s.madeTogether(s.c.Shrink(s.briefly(s.ctx))) },
	"Spawn": func(s *step) error {
		child := mpi.Program{Path: "child", Args: []string{strconv.Itoa(s.number)}, Ranks: 1 + s.number%2}
		if s.me == 0 {
			child.Path = arg(s, child.Path, "")
		}
		return s.joined(s.c.Spawn(s.ctx, []mpi.Program{child}))
	},
	"Agree": func(s *step) error {
		answer, err := s.c.Agree(s.briefly(s.ctx), s.number%2 == 0)
		if answer != (s.number%2 == 0) {
			return s.check(err, []int64{0}, []int64{1})
		}
		return err
	},
	"NewCart": func(s *step) error {
		grid, err := mpi.NewCart(s.ctx, s.c, []int{arg(s, 0, -1)}, nil)
		if err != nil {
			return err
		}
		return s.madeTogether(grid.Comm(), nil)
	},
	"NewGraph": func(s *step) error {
		g, err := mpi.NewGraph(s.ctx, s.c, []int{s.left()}, []int{arg(s, s.right(), -1)})
		if err != nil {
			return err
		}
		return s.made(g.Comm(), nil)
	},
	"NewGraphFromEdges": func(s *step) error {
		g, err := mpi.NewGraphFromEdges(s.ctx, s.c, [][2]int{{s.me, arg(s, s.right(), -1)}})
		if err != nil {
			return err
		}
		return s.made(g.Comm(), nil)
	},
	"NewWindow": func(s *step) error {
		if arg(s, false, true) {
			_, err := mpi.NewWindow(s.ctx, s.c, []string{"holds a pointer"})
			return err
		}
		w, err := mpi.NewWindow(s.ctx, s.c, s.own())
		if err != nil {
			return err
		}
		dst := s.room()
		w.Get(mpi.Slice(dst), s.left(), mpi.At(0))
		return s.check(w.Close(s.ctx), dst, s.fromLeft())
	},
	"OpenFile": func(s *step) error {
		f, err := mpi.OpenFile(s.ctx, s.c, s.path("new"), os.O_CREATE|os.O_WRONLY|arg(s, 0, os.O_APPEND), 0o600)
		if err != nil {
			return err
		}
		_ = f.Write(s.ctx, mpi.Slice(s.own()), 0, mpi.At(s.me*s.length)) // Close must report it
		return s.checkFile(f.Close(s.clean), s.path("new"), 0)
	},
}

// checkFile checks that every rank's data is in a file, from the given element on.
func (s *step) checkFile(err error, name string, first int) error {
	got, text := make([]int64, s.ranks*s.length), must(os.ReadFile(name))
	_, _ = binary.Decode(text[min(8*first, len(text)):], binary.NativeEndian, got) // a short file leaves zeros
	return s.check(err, got, s.all())
}

func (r *rank) ring() *mpi.Cart {
	return must(mpi.NewCart(context.Background(), r.c, []int{0}, []bool{true}))
}

func (r *rank) file(name string) (*mpi.File, string) {
	name = filepath.Join(r.dir, name)
	f := must(mpi.OpenFile(context.Background(), r.c, name, os.O_CREATE|os.O_RDWR, 0o600))
	r.t.Cleanup(func() { _ = f.Close(r.t.Context()) }) // the session has ended, so this closes only the descriptor
	return f, name
}

func (r *rank) window() *mpi.Window[int64] {
	return must(mpi.NewWindow(context.Background(), r.c, make([]int64, steps*r.length)))
}

// halves returns a communicator of the even or the odd ranks.
func (r *rank) halves() *mpi.Comm { return must(r.c.Split(context.Background(), r.me%2, 0)) }

// neighbours returns the data of the ranks on each side.
func (s *step) neighbours() []int64 { return append(s.fromLeft(), s.data(s.right(), s.length)...) }

// inFile returns where this step's data begins, and where this rank's goes.
func (s *step) inFile() (first int, own mpi.Region) {
	first = s.number * s.ranks * s.length
	return first, mpi.At(first + s.me*s.length)
}

var callsWithState = map[string]call{
	"Barrier": func(r *rank) func(*step) error {
		return func(s *step) error {
			s.entered[s.number].Add(1)
			err := s.c.Barrier(s.ctx)
			return s.check(err, []int64{s.entered[s.number].Load()}, []int64{int64(s.ranks)})
		}
	},
	"Plan.Add": func(r *rank) func(*step) error {
		p, dst, src := r.world.NewPlan(), make([]int64, r.length), make([]int64, r.length)
		var op mpi.Op[int64]
		p.Add(func() mpi.Request { return mpi.Iallreduce(r.c, dst, src, op) })
		return func(s *step) error {
			op = s.op()
			copy(src, s.own())
			return s.check(p.Run(s.ctx), dst, s.sum(s.ranks, s.length))
		}
	},
	"NeighborAllgather": func(r *rank) func(*step) error {
		g := r.ring().Graph()
		return func(s *step) error {
			dst := make([]int64, 2*s.length)
			return s.check(mpi.NeighborAllgather(s.ctx, g, s.spoilt(dst), s.own()), dst, s.neighbours())
		}
	},
	"NeighborAlltoallv": func(r *rank) func(*step) error {
		g, counts := r.ring().Graph(), []int{r.length, r.length}
		return func(s *step) error {
			dst := make([]int64, 2*s.length)
			err := mpi.NeighborAlltoallv(s.ctx, g, dst, slices.Repeat(s.own(), 2), counts, arg(s, counts, nil))
			return s.check(err, dst, s.neighbours())
		}
	},
	"NewNeighborPlan": func(r *rank) func(*step) error {
		g := r.ring().Graph()
		return func(s *step) error {
			dst := make([]int64, 2*s.length)
			p := mpi.NewNeighborPlan(g, s.blocks(dst), s.blocks(slices.Repeat(s.own(), 2)))
			return s.check(p.Run(s.ctx), dst, s.neighbours())
		}
	},
	"ExchangeHalo": func(r *rank) func(*step) error {
		grid := r.ring()
		return func(s *step) error {
			cells := slices.Concat(s.room(), s.own(), s.room())
			err := mpi.ExchangeHalo(s.ctx, grid, cells, []int{3, s.length}, arg(s, 1, -1))
			return s.check(err, slices.Delete(cells, s.length, 2*s.length), s.neighbours())
		}
	},
	"NewHaloPlan": func(r *rank) func(*step) error {
		cells := make([]int64, 3*r.length)
		p := mpi.NewHaloPlan(r.ring(), cells, []int{3, r.length}, 1)
		return func(s *step) error {
			copy(cells[s.length:], s.own())
			err := p.Run(s.ctx)
			return s.check(err, slices.Concat(s.block(cells, 0), s.block(cells, 2)), s.neighbours())
		}
	},
	"NewHaloPlanVar": func(r *rank) func(*step) error {
		cells := make([]int64, 3*r.length)
		p := mpi.NewHaloPlanVar(r.ring(), &cells, []int{3, r.length}, 1)
		return func(s *step) error {
			cells = s.spoilt(slices.Concat(s.room(), s.own(), s.room()))
			err := p.Run(s.ctx)
			return s.check(err, slices.Concat(s.block(cells, 0), s.block(cells, 2)), s.neighbours())
		}
	},
	"Cart.Sub": func(r *rank) func(*step) error {
		grid := r.ring()
		return func(s *step) error {
			sub, err := grid.Sub(s.ctx, arg(s, []bool{true}, nil))
			if err != nil {
				return err
			}
			return s.madeTogether(sub.Comm(), nil)
		}
	},
	"Window.Fence": func(r *rank) func(*step) error {
		w := r.window()
		return func(s *step) error {
			w.Put(s.buffer(s.own()), s.right(), mpi.At(s.number*s.length))
			return s.check(w.Fence(s.ctx), s.block(w.Local(), s.number), s.fromLeft())
		}
	},
	"Window.Lock": func(r *rank) func(*step) error {
		w := r.window()
		return func(s *step) error {
			dst, at := s.room(), mpi.At(s.number*s.length)
			if err := w.Lock(s.ctx, s.right()); err != nil {
				return err
			}
			w.Accumulate(mpi.Slice(s.own()), s.right(), at, s.op())
			w.GetAccumulate(mpi.Slice(dst), mpi.Slice(s.room()), s.right(), at, mpi.Sum)
			err := w.Flush(s.ctx)
			return s.check(errors.Join(err, w.Unlock(s.clean, s.right())), dst, s.own())
		}
	},
	"Window.FetchAndOp": func(r *rank) func(*step) error {
		w := r.window()
		return func(s *step) error {
			_, err := w.FetchAndOp(s.ctx, s.own()[0], s.right(), s.number, s.op())
			if err != nil {
				return err
			}
			v, err := w.CompareAndSwap(s.ctx, -1, -1, s.right(), s.number)
			return s.check(err, []int64{v}, s.own()[:1])
		}
	},
	"File.Write": func(r *rank) func(*step) error {
		f, name := r.file("independent")
		return func(s *step) error {
			first, at := s.inFile()
			_ = f.Write(s.ctx, s.buffer(s.own()), 0, at) // Sync must report it
			return s.checkFile(f.Sync([]context.Context{s.clean, s.ctx}[s.number%2]), name, first)
		}
	},
	"File.WriteAll": func(r *rank) func(*step) error {
		f, name := r.file("collective")
		return func(s *step) error {
			first, at := s.inFile()
			if s.checkFile(f.WriteAll(s.ctx, s.buffer(s.own()), 0, at), name, first) != nil {
				return s.checkFile(f.Sync(s.clean), name, first)
			}
			dst := s.room()
			return s.check(f.ReadAll(s.ctx, mpi.Slice(dst), 0, mpi.At(first+s.left()*s.length)), dst, s.fromLeft())
		}
	},
	"NewIntercomm": func(r *rank) func(*step) error {
		half, bridge := r.halves(), must(r.c.Dup(context.Background()))
		return func(s *step) error {
			leader := 1 - s.me%2
			if half.Rank() == 0 {
				leader = arg(s, leader, -1)
			}
			return s.joined(mpi.NewIntercomm(s.ctx, half, bridge, leader, 0))
		}
	},
	"Accept": func(r *rank) func(*step) error {
		half := r.halves()
		return func(s *step) error {
			join := half.Accept
			if s.me%2 == 1 {
				join = half.Connect
			}
			return s.joined(join(s.briefly(s.ctx), s.path("port")))
		}
	},
	"BcastAcross": func(r *rank) func(*step) error {
		ic := must(mpi.NewIntercomm(context.Background(), r.halves(), r.c, 1-r.me%2, steps))
		return func(s *step) error {
			if arg(s, false, true) {
				return mpi.BcastAcross(s.ctx, ic, []string{"holds a pointer"}, nil)
			}
			dst := s.room()
			return s.check(mpi.BcastAcross(s.ctx, ic, dst, s.own()), dst, s.data(1-s.me%2, s.length))
		}
	},
}
