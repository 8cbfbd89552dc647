//go:build linux && cgo && !gompi_portable && !gompi_nolibfabric

package ofi

import _ "github.com/gompi-hpc/gompi/mpilib/internal/transport/ofi" // it registers itself
