//go:build linux && cgo

package ofi

import (
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/internal/transport/transporttest"
)

// This runs on the provider that the environment gives.
func TestConformance(t *testing.T) { transporttest.Run(t, Driver, nil) }
