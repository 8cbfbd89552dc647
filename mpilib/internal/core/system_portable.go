//go:build !linux || gompi_portable

package core

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/job/detect"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/signature"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/mpierr"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport/memory"
)

// In the portable build, which is the one for macOS, a job never leaves its process.

// joinJob refuses a process that a launcher has started, which would otherwise run as a job of its own.
func joinJob(_ context.Context, opts ess.Options) (*ess.Handle, error) {
	unmarked := func() (rank, size int) { return 0, 0 } // only gompi's launchers mark ranks, and they need Linux
	answer, _ := detect.Select(detect.Process(opts.Settings, unmarked))
	if answer.Verdict == detect.Broken {
		return nil, mpierr.Errorf(ess.ErrNoLauncher, "%s", answer.Reason)
	}
	if answer.Method != detect.Alone {
		return nil, mpierr.Errorf(ess.ErrNoLauncher, "rank %d cannot join its job (%s): only a build for Linux can; "+
			"start the program without a launcher, or run its ranks with mpitest.Run", answer.Rank, answer.Reason)
	}
	for _, warning := range opts.Settings.Warnings {
		fmt.Fprintln(os.Stderr, Prefix+warning)
	}
	return ess.NewSingleton(), nil
}

func exitUnjoined(err error) {
	fmt.Fprintln(os.Stderr, Prefix+err.Error())
	os.Exit(ExitFailure)
}

func selectDrivers(settings.Settings) ([]transport.Driver, error) {
	return []transport.Driver{memory.Driver}, nil
}

// explainFileLimit has nothing to add, since no link takes a descriptor.
func explainFileLimit(err error) error { return err }

// reserve leaves it to the caller to write zeros.
func (*File) reserve(int64) error { return errors.ErrUnsupported }

// bypassNFSCache has nothing to do, since all ranks share one cache.
func (*File) bypassNFSCache() error { return nil }

var errNoPorts = mpierr.Errorf(errors.ErrUnsupported, "only a build for Linux has ports; within one job, use NewIntercomm")

// Accept fails on every rank of c.
func (c *Comm) Accept(ctx context.Context, _, name string) (*Intercomm, error) {
	return c.join(ctx, signature.Accept, name, Leader{Mistake: errNoPorts}, nil)
}

// Connect fails on every rank of c.
func (c *Comm) Connect(ctx context.Context, _, name string) (*Intercomm, error) {
	return c.join(ctx, signature.Connect, name, Leader{Mistake: errNoPorts}, nil)
}
