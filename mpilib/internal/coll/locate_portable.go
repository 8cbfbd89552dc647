//go:build !linux || gompi_portable

package coll

import "github.com/gompi-hpc/gompi/mpilib/internal/coll/board"

// processPlace knows no CPUs, so boards have no tree.
func processPlace() board.Place { return board.NewPlace(nil, nil) }
