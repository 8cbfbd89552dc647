package doctor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// RankCommand is the hidden gompi command that calls RunRank, with the job's size as its argument.
const RankCommand = "internal-doctor-rank"

const roundTrips = 101

func (ch *checker) runTestJob(ctx context.Context, g nodeGroup) {
	s, err := ch.startStep(ctx, append(g.srunFlags("gompi"), "--input=none"), RankCommand, strconv.Itoa(len(g.nodes)))
	if err != nil {
		ch.report.Host.fail(checkSlurm, err.Error(), "put Slurm's commands on PATH")
		return
	}
	replies := s.collect(len(g.nodes))
	reason := s.finish()
	for _, node := range g.nodes {
		r, answered := replies[node.Name]
		node.Latency = r.Latency
		node.Tested = answered && !r.Broken
		if !node.Tested {
			node.fail(checkJob, "the test job failed: "+reason, "run again with GOMPI_DEBUG=debug, and read the node's slurmd.log")
		}
	}
}

// RunRank is one rank of the test job. It does not return.
func RunRank(size string) {
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(ctx, c, c.Rank()+1, mpi.Sum)
		if err != nil {
			return err
		}
		if n := c.Size(); strconv.Itoa(n) != size || sum != n*(n+1)/2 {
			return fmt.Errorf("a job of %s ranks has size %d, and its ranks sum to %d", size, n, sum)
		}
		latency, err := latencyToNext(ctx, c)
		if err != nil {
			return err
		}
		return reply{Latency: float64(latency) / float64(time.Microsecond)}.send(os.Stdout)
	})
}

// latencyToNext times each link of the ring, in three turns so that no rank is in two links at once.
func latencyToNext(ctx context.Context, c *mpi.Comm) (latency time.Duration, err error) {
	n := c.Size()
	next, previous := (c.Rank()+1)%n, (c.Rank()+n-1)%n
	turnOf := func(rank int) int {
		if rank == n-1 {
			return 2
		}
		return rank % 2
	}
	for turn := 0; n > 1 && turn < 3 && err == nil; turn++ {
		switch turn {
		case turnOf(c.Rank()):
			latency, err = ping(ctx, c, next)
		case turnOf(previous):
			err = echo(ctx, c, previous)
		}
	}
	return latency, err
}

func ping(ctx context.Context, c *mpi.Comm, peer int) (time.Duration, error) {
	times := make([]time.Duration, roundTrips)
	out, in := []int{0}, []int{0}
	for i := range times {
		out[0] = i
		began := time.Now()
		if _, err := mpi.SendRecv(ctx, c, out, peer, 0, in, peer, 0); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
		if in[0] != i {
			return 0, fmt.Errorf("rank %d echoed %d as %d", peer, i, in[0])
		}
	}
	slices.Sort(times)
	return times[len(times)/2] / 2, nil
}

func echo(ctx context.Context, c *mpi.Comm, peer int) error {
	value := []int{0}
	for range roundTrips {
		if _, err := mpi.Recv(ctx, c, value, peer, 0); err != nil {
			return err
		}
		if err := mpi.Send(ctx, c, value, peer, 0); err != nil {
			return err
		}
	}
	return nil
}
