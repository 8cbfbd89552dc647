package main

import (
	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/launch"
)

func newRunCommand() *cobra.Command {
	var flags jobFlags
	var launcher string
	cmd := &cobra.Command{
		Use:   "run [options] PROGRAM [ARG...] [: [options] PROGRAM [ARG...]]...",
		Short: "Run an MPI job, as mpiexec does",
		Long: `Run starts the ranks of a Go, Open MPI or MPICH program and waits for them.
They run on the hosts that you name, or else on the nodes of the current Slurm
allocation, or else on this machine. gompi and the program must be at the same
paths on every host. A link to gompi named mpiexec or mpirun is this command.

Ranks get your environment and working directory, and rank 0 gets standard
input. Output is merged in whole lines and read to its end. Signals are
forwarded; a second Ctrl-C kills the job. A job may have more ranks than slots.

Programs separated by ":" form one job. -n, --host, --hostfile, --wdir and --env
apply to the program that they precede, and other options to all. Options may be
written with one dash, as in -np. After "--", a colon is an ordinary argument.
An option of Open MPI's or MPICH's mpiexec is honoured, or refused by name.

A wrapper script can read GOMPI_RANK, GOMPI_WORLD_SIZE, GOMPI_LOCAL_RANK and
GOMPI_LOCAL_SIZE, or Open MPI's and MPICH's names for them.

The exit code is 0 if every rank exits 0. Otherwise it is the code given to
Abort, or that of the failed rank (128 plus the signal if it was killed).`,
		Example: `  gompi run -n 4 ./app
  gompi run --host a:4,b:4 --bind-to core -x OMP_NUM_THREADS=1 ./app input.dat
  gompi run --hostfile hosts -n 1 ./master : -n 15 ./worker
  salloc -N 4 gompi run --ppn 8 --tag-output ./app`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.runJob(cmd, args, func(job launch.Job) (int, error) {
				if launcher == "fork" { // MPICH's name
					launcher = "local"
				}
				return launch.Run(job, launcher)
			})
		},
	}
	flags.declare(cmd)
	declareLauncherFlag(cmd, &launcher)
	return cmd
}
