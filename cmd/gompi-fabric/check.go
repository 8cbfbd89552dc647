package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/cmd/internal/ring"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

const (
	// checkLimit ends a check over a network that drops the traffic, before the doctor gives up on the step.
	checkLimit = time.Minute
	roundTrips = 501
)

// check verifies and times the link to the next rank.
func check(ctx context.Context, c *mpi.Comm) (link fabric.Link, err error) {
	link.Provider, err = providerInUse()
	if err != nil {
		return link, err
	}
	ctx, cancel := context.WithTimeout(ctx, checkLimit)
	defer cancel()
	var latency time.Duration
	var bandwidth float64
	for _, stage := range []struct {
		what string
		run  func() error
	}{
		{"finding the nodes", func() error { return requireOneRankPerNode(ctx, c) }},
		{"verifying messages", func() error { return verifyMessages(ctx, c) }},
		{"verifying a window", func() error { return verifyWindow(ctx, c) }},
		{"timing short messages", func() error { latency, err = ring.Latency(ctx, c, roundTrips); return err }},
		{"timing long messages", func() error { bandwidth, err = ring.Bandwidth(ctx, c); return err }},
	} {
		err := stage.run()
		if errors.Is(err, context.DeadlineExceeded) {
			return link, fmt.Errorf("%s had not ended after %v; see whether the provider's network joins these nodes", stage.what, checkLimit)
		}
		if err != nil {
			return link, fmt.Errorf("%s: %w", stage.what, err)
		}
	}
	link.Latency = float64(latency) / float64(time.Microsecond)
	link.Bandwidth = bandwidth / 1e6
	return link, nil
}

// providerInUse returns nothing if the ranks use TCP.
func providerInUse() (fabric.Provider, error) {
	s, err := settings.Load(os.Environ())
	if err != nil || !fabric.Asked(s) {
		return fabric.Provider{}, err
	}
	found := survey()
	if found.Error != "" {
		return fabric.Provider{}, errors.New(found.Error)
	}
	return found.Chosen, nil
}

// requireOneRankPerNode keeps shared memory from passing for the network.
func requireOneRankPerNode(ctx context.Context, c *mpi.Comm) error {
	node, err := c.SplitNode(ctx)
	if err != nil {
		return err
	}
	if c.Size() < 2 || node.Size() > 1 {
		err = errors.New("the check needs one rank on each of two or more nodes; run gompi doctor --fabric, or give gompi run --ppn 1")
	}
	return cmp.Or(err, node.Close(ctx))
}
