package mpi_test

import (
	"context"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func ExampleAppendGather() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		var squares []int
		for n := c.Rank(); n*n < 30; n += c.Size() {
			squares = append(squares, n*n)
		}
		all, err := mpi.AppendGather(ctx, c, nil, squares, 0)
		if c.Rank() == 0 {
			fmt.Println(all)
		}
		return err
	})
	// Output: [0 1 4 9 16 25]
}

// A step of a graph search sends each vertex that it has reached to its owner.
func ExampleAppendAlltoall() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		const vertices = 100
		reached := make([][]int, c.Size())
		for _, v := range []int{7, 93, 41} {
			owner := mpi.BlockOwner(vertices, c.Size(), v)
			reached[owner] = append(reached[owner], v)
		}
		frontier, counts, err := mpi.AppendAlltoall(ctx, c, nil, reached)
		fmt.Println(frontier, counts)
		return err
	})
	// Output: [7 93 41] [3]
}

// Each rank asks the owners of a few indexes for their squares, and answers whoever asks it.
func ExampleAppendAlltoallSparse() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		const n = 100
		questions := map[int][]int{}
		for _, index := range []int{3, 12} {
			owner := mpi.BlockOwner(n, c.Size(), index)
			questions[owner] = append(questions[owner], index)
		}
		asked, senders, err := mpi.AppendAlltoallSparse(ctx, c, nil, questions)
		if err != nil {
			return err
		}

		answers := map[int][]int{}
		for _, s := range senders {
			for _, index := range asked[:s.Count] {
				answers[s.Source] = append(answers[s.Source], index*index)
			}
			asked = asked[s.Count:]
		}
		squares, _, err := mpi.AppendAlltoallSparse(ctx, c, nil, answers)
		fmt.Println(squares)
		return err
	})
	// Output: [9 144]
}

// Only rank 0 looks at the file system, so all ranks take the same branch.
func ExampleBcastValue() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		found := false
		if c.Rank() == 0 {
			_, err := os.Stat("restart.dat")
			found = err == nil
		}
		resume, err := mpi.BcastValue(ctx, c, found, 0)
		fmt.Println("resume:", resume)
		return err
	})
	// Output: resume: false
}

// The ranks number their items without a gap, however many each has.
func ExampleExscanValue() {
	asJob(func(ctx context.Context, c *mpi.Comm) error {
		items := 3 + c.Rank()
		first, err := mpi.ExscanValue(ctx, c, items, mpi.Sum)
		fmt.Println("rank", c.Rank(), "has items", first, "to", first+items-1)
		return err
	})
	// Output: rank 0 has items 0 to 2
}

func ExampleBlockRange() {
	const rows, ranks = 10, 4
	for rank := range ranks {
		fmt.Println(mpi.BlockRange(rows, ranks, rank))
	}
	// Output:
	// 0 3
	// 3 6
	// 6 8
	// 8 10
}

func ExampleBlockOwner() {
	const rows, ranks = 10, 4
	fmt.Println("row 6 is on rank", mpi.BlockOwner(rows, ranks, 6))
	// Output: row 6 is on rank 2
}
