// Samplesort sorts random keys that are spread over all ranks, and checks the
// result without ever bringing the keys to one place.
//
//	gompi run -n 4 ./samplesort -keys 1000000
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

func main() {
	perRank := flag.Uint("keys", 1_000_000, "keys on each rank")
	seed := flag.Uint64("seed", 1, "seed of the keys")
	flag.Parse()
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		random := rand.New(rand.NewPCG(*seed, uint64(c.Rank())))
		keys := make([]uint64, *perRank)
		for i := range keys {
			keys[i] = random.Uint64()
		}

		sorted, err := sampleSort(ctx, c, keys)
		if err != nil {
			return err
		}
		if err := verify(ctx, c, keys, sorted); err != nil {
			return err
		}
		most, err := mpi.AllreduceValue(ctx, c, len(sorted), mpi.Max)
		if err == nil && c.Rank() == 0 {
			fmt.Printf("samplesort: %d keys on %d ranks are in order; the fullest rank holds %d\n",
				len(keys)*c.Size(), c.Size(), most)
		}
		return err
	})
}

// sampleSort returns this rank's share of all ranks' keys: sorted, and no
// smaller than any key on a lower rank. It reorders keys.
func sampleSort(ctx context.Context, c *mpi.Comm, keys []uint64) ([]uint64, error) {
	ranks := c.Size()
	slices.Sort(keys)

	// Evenly spaced samples from every rank show where to cut the key range.
	const samplesPerRank = 64
	var mine []uint64
	for i := 0; i < len(keys); i += len(keys)/samplesPerRank + 1 {
		mine = append(mine, keys[i])
	}
	samples, err := mpi.AppendAllgather(ctx, c, nil, mine)
	if err != nil || len(samples) == 0 {
		return nil, err
	}
	slices.Sort(samples)

	parts := make([][]uint64, ranks)
	rest := keys
	for to := range ranks - 1 {
		n, _ := slices.BinarySearch(rest, samples[(to+1)*len(samples)/ranks])
		parts[to], rest = rest[:n], rest[n:]
	}
	parts[ranks-1] = rest

	share, _, err := mpi.AppendAlltoall(ctx, c, nil, parts)
	if err != nil {
		return nil, err
	}
	slices.Sort(share)
	return share, nil
}
