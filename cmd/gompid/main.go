// Gompid is the head and the per-node server of a Slurm step. mpi_gompi.so starts it.
package main

import (
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/slurmplugin"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == "--version" {
		fmt.Printf("gompid %s (protocol %v)\n", version.Release, version.Protocols())
		return
	}
	os.Exit(slurmplugin.Run(os.Args[1:]))
}
