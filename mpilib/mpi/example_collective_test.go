package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// asJob runs f as mpi.Main would, but returns. Under go test the job has one rank.
func asJob(f func(context.Context, *mpi.Comm) error) {
	ctx := context.Background()
	s, err := mpi.Init(ctx)
	if err == nil {
		err = errors.Join(f(ctx, s.World()), s.Close(ctx))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleAllreduce() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		histogram := make([]int, 3)
		for i := c.Rank(); i < 10; i += c.Size() {
			histogram[i%3]++
		}
		err := mpi.Allreduce(ctx, c, histogram, histogram, mpi.Sum)
		fmt.Println(histogram)
		return err
	})
	// Output: [4 3 3]
}

func ExampleBcast() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		var options [1]struct{ Steps, Width int }
		if c.Rank() == 0 {
			options[0].Steps, options[0].Width = 100, 64
		}
		err := mpi.Bcast(ctx, c, options[:], 0)
		fmt.Printf("%+v\n", options[0])
		return err
	})
	// Output: {Steps:100 Width:64}
}

func ExampleMaxLoc() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		own := mpi.Loc[float64]{Value: 2.5 / float64(c.Rank()+1), Index: c.Rank()}
		worst, err := mpi.AllreduceValue(ctx, c, own, mpi.MaxLoc)
		fmt.Println("rank", worst.Index, "has the largest error,", worst.Value)
		return err
	})
	// Output: rank 0 has the largest error, 2.5
}

// Composing the maps x → A·x + B does not commute, so they are applied in rank order.
func ExampleNewOp() {
	type affine struct{ A, B float64 }
	then := mpi.NewOp(func(acc, in []affine) {
		for i, next := range in {
			acc[i] = affine{next.A * acc[i].A, next.A*acc[i].B + next.B}
		}
	})
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		all, err := mpi.AllreduceValue(ctx, c, affine{2, float64(c.Rank() + 1)}, then)
		fmt.Println(all)
		return err
	})
	// Output: {2 1}
}

func ExampleAppendAllgather() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		roll, err := mpi.AppendAllgather(ctx, c, []byte("present:"), fmt.Appendf(nil, " rank %d", c.Rank()))
		fmt.Printf("%s\n", roll)
		return err
	})
	// Output: present: rank 0
}

func ExampleIallreduce() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		norm := []float64{9 / float64(c.Size())}
		sum := mpi.Iallreduce(c, norm, norm, mpi.Sum)
		fmt.Println("working on something else")
		_, err := sum.Wait(ctx)
		fmt.Println(norm)
		return err
	})
	// Output:
	// working on something else
	// [9]
}

func ExamplePlan_Add() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		own, worst := []float64{1}, []float64{1}
		p := c.NewPlan()
		p.Add(func() mpi.Request { return mpi.Iallreduce(c, worst, own, mpi.Max) })
		for worst[0] > 0.2 {
			own[0] /= 2
			if err := p.Run(ctx); err != nil {
				return err
			}
		}
		fmt.Println(worst)
		return nil
	})
	// Output: [0.125]
}

func ExampleComm_Split() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		const width = 4
		row, err := c.Split(ctx, c.Rank()/width, c.Rank(), mpi.Named("row"))
		if err != nil {
			return err
		}
		fmt.Println("row", c.Rank()/width, "column", row.Rank())
		return row.Close(ctx)
	})
	// Output: row 0 column 0
}

func ExampleComm_Create() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		first, err := c.Group().Include(0)
		if err != nil {
			return err
		}
		writers, err := c.Create(ctx, first)
		if writers != nil {
			fmt.Println("one of", writers.Size(), "writers")
		}
		return err
	})
	// Output: one of 1 writers
}

// The survivors repeat a step until it has worked on all of them.
func ExampleComm_Shrink() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		for {
			alive, err := mpi.AllreduceValue(ctx, c, 1, mpi.Sum)
			if err != nil {
				c.Revoke()
			}
			if ok, _ := c.Agree(ctx, err == nil); ok {
				fmt.Println(alive, "took part")
				return nil
			}
			c, err = c.Shrink(ctx)
			if err != nil {
				return err
			}
		}
	})
	// Output: 1 took part
}

// The program starts four copies of itself, and hands each a number.
func ExampleComm_Spawn() {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		link, err := c.Parent()
		if err == nil && link == nil {
			link, err = c.Spawn(ctx, []mpi.Program{{Path: os.Args[0], Ranks: 4}})
			if err == nil {
				return mpi.BcastAcross(ctx, link, nil, []int{42})
			}
		}
		if err != nil {
			return err
		}
		task := make([]int, 1)
		err = mpi.BcastAcross(ctx, link, task, nil)
		fmt.Println("child", c.Rank(), "got", task[0])
		return err
	})
}
