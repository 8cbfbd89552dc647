package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/internal/version"
)

// subcommands holds the constructor of each subcommand. The file that defines
// one adds it with register.
var subcommands []func() *cobra.Command

func register(constructor func() *cobra.Command) {
	subcommands = append(subcommands, constructor)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "gompi",
		Short: "Start, inspect and check MPI jobs",
		Long: `gompi starts MPI programs written in Go or built with Open MPI or MPICH, on
this machine, on a list of hosts or inside a Slurm allocation. It also reports
on running jobs and checks an installation.

Under Slurm, "srun --mpi=gompi ./app" needs none of these commands.`,
		Version:       version.Release,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(usageError)
	for _, constructor := range subcommands {
		root.AddCommand(constructor())
	}
	return root
}

// usageError marks err as a mistake on the command line of cmd.
func usageError(cmd *cobra.Command, err error) error {
	return &exitError{code: exitUsage, err: fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
}
