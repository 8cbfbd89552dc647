// Package ring times the link from each rank to the next, so that a slow or broken one has a name.
package ring

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// Neighbours returns the ranks after and before this one.
func Neighbours(c *mpi.Comm) (next, previous int) {
	return (c.Rank() + 1) % c.Size(), (c.Rank() + c.Size() - 1) % c.Size()
}

// Latency returns the median time that a short message takes to the next rank, or 0 in a job of one.
func Latency(ctx context.Context, c *mpi.Comm, roundTrips int) (time.Duration, error) {
	out, in := []int{0}, []int{0}
	ping := func(next int) error {
		out[0]++
		if _, err := mpi.SendRecv(ctx, c, out, next, 0, in, next, 0); err != nil {
			return err
		}
		if in[0] != out[0] {
			return fmt.Errorf("rank %d echoed %d as %d", next, out[0], in[0])
		}
		return nil
	}
	echo := func(previous int) error {
		if _, err := mpi.Recv(ctx, c, in, previous, 0); err != nil {
			return err
		}
		return mpi.Send(ctx, c, in, previous, 0)
	}
	roundTrip, err := timeLinks(c, roundTrips, ping, echo)
	return roundTrip / 2, err
}

// Bandwidth returns the bytes per second of a burst of long messages to the next rank, in a job of two or more.
func Bandwidth(ctx context.Context, c *mpi.Comm) (float64, error) {
	const messages, size, bursts = 16, 1 << 20, 7
	data := slices.Repeat([]byte{1}, messages*size)
	burst := func(peer int, start func(*mpi.Comm, []byte, int, int) mpi.Request) error {
		var requests []mpi.Request
		for message := range slices.Chunk(data, size) {
			requests = append(requests, start(c, message, peer, 0))
		}
		return mpi.WaitAll(ctx, requests...)
	}
	send := func(next int) error {
		if err := burst(next, mpi.Isend[byte]); err != nil {
			return err
		}
		_, err := mpi.Recv(ctx, c, []byte{}, next, 0)
		return err
	}
	receive := func(previous int) error {
		if err := burst(previous, mpi.Irecv[byte]); err != nil {
			return err
		}
		return mpi.Send(ctx, c, []byte{}, previous, 0)
	}
	took, err := timeLinks(c, bursts, send, receive)
	return float64(len(data)) / took.Seconds(), err
}

// timeLinks returns the median time of lead, which the next rank answers with follow. The
// links take three turns, so that no rank is in two of them at once.
func timeLinks(c *mpi.Comm, count int, lead, follow func(peer int) error) (took time.Duration, err error) {
	next, previous := Neighbours(c)
	turnOf := func(rank int) int {
		if rank == c.Size()-1 {
			return 2
		}
		return rank % 2
	}
	for turn := 0; c.Size() > 1 && turn < 3 && err == nil; turn++ {
		switch turn {
		case turnOf(c.Rank()):
			took, err = medianTime(count, lead, next)
		case turnOf(previous):
			_, err = medianTime(count, follow, previous)
		}
	}
	return took, err
}

func medianTime(count int, exchange func(peer int) error, peer int) (time.Duration, error) {
	times := make([]time.Duration, count)
	for i := range times {
		began := time.Now()
		if err := exchange(peer); err != nil {
			return 0, err
		}
		times[i] = time.Since(began)
	}
	slices.Sort(times)
	return times[count/2], nil
}
