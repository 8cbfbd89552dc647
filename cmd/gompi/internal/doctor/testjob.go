package doctor

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/cmd/internal/ring"
	"github.com/gompi-hpc/gompi/internal/settings"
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
	// This program is static, so it has no libfabric.
	if s, err := settings.Load(os.Environ()); err == nil && fabric.Asked(s) {
		_ = os.Setenv("GOMPI_TRANSPORT", "shm,tcp") // a valid name cannot fail
	}
	mpi.Main(func(ctx context.Context, c *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(ctx, c, c.Rank()+1, mpi.Sum)
		if err != nil {
			return err
		}
		if n := c.Size(); strconv.Itoa(n) != size || sum != n*(n+1)/2 {
			return fmt.Errorf("a job of %s ranks has size %d, and its ranks sum to %d", size, n, sum)
		}
		latency, err := ring.Latency(ctx, c, roundTrips)
		if err != nil {
			return err
		}
		return reply{Latency: float64(latency) / float64(time.Microsecond)}.send(os.Stdout)
	})
}
