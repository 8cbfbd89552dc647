package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/internal/proto/version"
)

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
	root.AddCommand(newRunCommand(), newExecCommand(), newDVMCommand(), newSubmitCommand(), newInfoCommand(), newInspectCommand(), newDoctorCommand())
	root.AddCommand(newInspectNodeCommand(), newDoctorProbeCommand(), newDoctorRankCommand(), newDoctorLinkCommand()) // hidden
	addManualCommand(root)
	return root
}

// usageError marks err as a mistake on the command line of cmd.
func usageError(cmd *cobra.Command, err error) error {
	return &exitError{code: exitUsage, err: fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
}
