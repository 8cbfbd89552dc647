//go:build linux && !gompi_portable

package core

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/net/netif"
	"github.com/gompi-hpc/gompi/internal/settings"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess/client"
	"github.com/gompi-hpc/gompi/mpilib/internal/transport"
	_ "github.com/gompi-hpc/gompi/mpilib/internal/transport/shm" // every program has these two
	_ "github.com/gompi-hpc/gompi/mpilib/internal/transport/tcp"
)

// This file, connect.go and port.go hold all of the package that needs Linux.
// The portable build has system_portable.go in their place.

func joinJob(ctx context.Context, opts ess.Options) (*ess.Handle, error) {
	return client.Open(ctx, opts)
}

func exitUnjoined(err error) { client.Exit(err) }

func selectDrivers(s settings.Settings) ([]transport.Driver, error) {
	return transport.Select(s.Transports)
}

func explainFileLimit(err error) error { return netif.ExplainLimit(err) }

// reserve allocates storage for the first bytes of the file.
func (f *File) reserve(size int64) error { return unix.Fallocate(int(f.file.Fd()), 0, 0, size) }

// bypassNFSCache keeps nodes that share a file over NFS from reading stale pages, and from
// writing those back over each other's bytes. Direct I/O needs no alignment there.
func (f *File) bypassNFSCache() error {
	var system unix.Statfs_t
	if unix.Fstatfs(int(f.file.Fd()), &system) != nil || system.Type != unix.NFS_SUPER_MAGIC {
		return nil
	}
	_, err := unix.FcntlInt(f.file.Fd(), unix.F_SETFL, unix.O_DIRECT)
	return f.pathError("turn off the cache for", err)
}
