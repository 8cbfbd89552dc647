// Package ofi lets a program's ranks talk over libfabric, and so over InfiniBand, Slingshot,
// EFA and Omni-Path. It has no names. A program opts in by importing it:
//
//	import _ "github.com/gompi-hpc/gompi/mpilib/ofi"
//
// GOMPI_TRANSPORT=shm,ofi then chooses it for a job, and libfabric's FI_PROVIDER picks the
// provider. Until then libfabric is not loaded, so the program runs on a host without it.
//
// Building needs Linux, cgo and libfabric's headers, and the program is no longer static.
// Without cgo, or on another system, the import does nothing.
//
// The transport has not been run on RDMA hardware. docs/use/fabrics.md says what it has been run on.
package ofi
