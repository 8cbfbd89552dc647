package object_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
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

func ExampleBcast() {
	asJob(func(ctx context.Context, world *mpi.Comm) error {
		var config map[string]string
		if world.Rank() == 0 {
			config = map[string]string{"mesh": "wing.msh"}
		}
		c := object.New(world, object.Codec(json.Marshal, json.Unmarshal), object.Limit(1<<20))
		config, err := object.Bcast(ctx, c, config, 0)
		fmt.Println(config)
		return err
	})
	// Output: map[mesh:wing.msh]
}

func ExampleMap() {
	asJob(func(ctx context.Context, world *mpi.Comm) error {
		countWords := func(_ context.Context, line string) (int, error) { return len(strings.Fields(line)), nil }
		counts, err := object.Map(ctx, object.New(world), []string{"one", "one two", "one two three"}, countWords, 0)
		if world.Rank() == 0 {
			fmt.Println(counts)
		}
		return err
	})
	// Output: [1 2 3]
}
