package main

import (
	"fmt"

	"github.com/spf13/cobra"
)

// declareUniverse declares the options about ranks that are spawned later.
func (f *jobFlags) declareUniverse(cmd *cobra.Command) {
	cmd.Flags().Func("usize", "set MPI_UNIVERSE_SIZE to `N` (default, or SYSTEM: the hosts' slots)", f.setUniverseSize)
}

func (f *jobFlags) setUniverseSize(text string) error {
	const variable = "GOMPI_UNIVERSE_SIZE="
	if text == "SYSTEM" {
		f.job.Env = append(f.job.Env, variable)
		return nil
	}
	var size int
	if err := setCount(&size)(text); err != nil {
		return fmt.Errorf("%w, or SYSTEM", err)
	}
	f.job.Env = append(f.job.Env, fmt.Sprint(variable, size))
	return nil
}
