// Rank runs the scenes that its arguments name, and rank 0 says which have passed.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	_ "github.com/gompi-hpc/gompi/mpilib/ofi"
)

// A scene is collective, and panics if anything is wrong.
var scenes = map[string]func(*mpi.Comm){
	"short":       short,
	"long":        long,
	"strided":     strided,
	"collectives": collectives,
	"windows":     windows,
	"heap":        heap,
	"cancel":      cancel,
	"idle":        idle,
	"signals":     signals,
	"loaded":      func(c *mpi.Comm) { expectLoaded(c, true) },
	"unloaded":    func(c *mpi.Comm) { expectLoaded(c, false) },
	"kill":        func(c *mpi.Comm) { check(kill(c, "sending")) },
	"listen":      listen,
}

var (
	ctx        = context.Background()
	terminated = make(chan os.Signal, 1)
)

func main() {
	signal.Notify(terminated, syscall.SIGTERM) // before libfabric is loaded
	if os.Args[1] == "outlive" {               // unlike Main, Init lets a rank survive another
		fmt.Println("rank 0 got:", kill(must(mpi.Init(ctx)).World(), os.Args[2]))
		return
	}
	mpi.Main(func(_ context.Context, c *mpi.Comm) (err error) {
		defer func() { err = libraryError(recover()) }()
		for _, name := range os.Args[1:] {
			scenes[name](c)
			check(c.Barrier(ctx))
			if c.Rank() == 0 {
				fmt.Println(name, "passed")
			}
		}
		return nil
	})
}

// libraryError lets the library's errors end the job as they would in any program. Other panics go on.
func libraryError(recovered any) error {
	if err, ok := recovered.(*mpi.OpError); ok {
		return err
	}
	if recovered != nil {
		panic(recovered)
	}
	return nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// series returns n values, none 0, that differ from each other and from those of any other label.
func series(label, n int) []int64 {
	values := make([]int64, n)
	fill(values, label)
	return values
}

func fill(values []int64, label int) {
	for i := range values {
		values[i] = element(label, i)
	}
}

func element(label, i int) int64 { return int64(label+1)<<32 | int64(i) }

func expectSeries(what string, got []int64, label int) {
	for i, v := range got {
		if v != element(label, i) {
			panic(fmt.Sprintf("%s: element %d of %d is %#x, want %#x", what, i, len(got), v, element(label, i)))
		}
	}
}

// opposite returns the ranks half way round the job, which are on other nodes.
func opposite(c *mpi.Comm) (to, from int) {
	half := c.Size() / 2
	return (c.Rank() + half) % c.Size(), (c.Rank() + c.Size() - half) % c.Size()
}
