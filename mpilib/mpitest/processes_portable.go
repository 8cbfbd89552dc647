//go:build !linux || gompi_portable

package mpitest

import (
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
)

// RunProcesses skips the test. On Linux it runs f as each of n ranks, each a process of its own.
func RunProcesses(t *testing.T, n int, f func(*testing.T, *mpi.Comm), opts ...Option) {
	t.Helper()
	optionsOf(t, n, opts)
	t.Skip("mpitest: only a build for Linux can link ranks that are processes; Run works here")
}
