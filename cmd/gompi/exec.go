package main

import (
	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/substitute"
)

func newExecCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec PROGRAM [ARGUMENT...]",
		Short: "Run a program built for Open MPI or MPICH on gompi's MPI library",
		Long: `exec becomes PROGRAM, with gompi's MPI library in place of the one that it was
built for: Open MPI, MPICH, or any with the standard ABI. Put it after the
launcher, so that each rank runs it. PROGRAM may also be Python, or a script or
command that starts the MPI program.

A PROGRAM that is linked statically or is setuid is refused. If a script starts
such a program, its own Open MPI or MPICH fails in MPI_Init.`,
		Example: `  srun --mpi=gompi -n 8 gompi exec lmp -in melt.in
  srun --mpi=gompi -n 8 gompi exec ./wrapper.sh
  gompi run -n 8 gompi exec python3 solver.py`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			return substitute.Exec(args)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return cmd
}
