//go:build linux && !gompi_portable

package coll

import (
	"os"
	"sync"

	"github.com/gompi-hpc/gompi/internal/job/hardware"
	"github.com/gompi-hpc/gompi/mpilib/internal/coll/board"
)

// processPlace is where the first thread to ask may run.
var processPlace = sync.OnceValue(func() board.Place {
	cpus, _ := hardware.Allowed() // ranks with no known CPUs get no tree
	return board.NewPlace(cpus, hardware.Enclosing(os.DirFS(hardware.Sysfs), cpus))
})
