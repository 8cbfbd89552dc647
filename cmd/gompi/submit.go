package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmrest"
)

type submitOptions struct {
	job            slurmrest.Job
	server         string
	wait           bool
	attach, cancel uint32
}

func newSubmitCommand() *cobra.Command {
	var o submitOptions
	cmd := &cobra.Command{
		Use:   "submit [options] --wdir DIR PROGRAM [ARG...]",
		Short: "Send a batch job to a Slurm cluster through slurmrestd",
		Long: `Submit queues a batch job that runs "srun --mpi=gompi PROGRAM ARG...", from a
machine that has no Slurm, and prints the job's number. It needs the address of
slurmrestd, and a token from "scontrol token" in SLURM_JWT.

Paths are the cluster's: nothing is copied, and the output stays there, by
default in slurm-JOB.out. The job gets the environment of a login shell on the
cluster, plus what -x sets. Arguments arrive exactly as given.

With --wait or --attach, the exit code is the job's. Ctrl-C ends the waiting and
leaves the job running.`,
		Example: `  export $(ssh login scontrol token) SLURMRESTD_URL=https://slurm.example.org
  gompi submit -n 64 --nodes 4 --time 30m --wdir /home/me/run --wait ./app input.dat
  gompi submit --cancel 4711`,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringVar(&o.server, "url", "", "reach slurmrestd at `URL`: http://HOST:PORT, https://HOST or unix:/PATH (default $SLURMRESTD_URL)")
	flags.StringVar(&o.job.Dir, "wdir", "", "run in `DIR`, an absolute path on the cluster")
	flags.FuncP("np", "n", "start `N` ranks", setCount(&o.job.Ranks))
	flags.Func("nodes", "use `N` nodes", setCount(&o.job.Nodes))
	flags.Func("ppn", "place `N` ranks on each node", setCount(&o.job.PerNode))
	flags.FuncP("time", "t", "limit the job to `TIME`, such as 90m or 12h, rounded up to a minute", func(text string) (err error) {
		o.job.Time, err = time.ParseDuration(text)
		if err != nil || o.job.Time <= 0 {
			return errors.New("want a duration with its unit, such as 90m or 12h")
		}
		return nil
	})
	flags.StringVarP(&o.job.Partition, "partition", "p", "", "queue in partition `NAME`")
	flags.StringVarP(&o.job.Account, "account", "A", "", "charge account `NAME`")
	flags.StringVarP(&o.job.Name, "job-name", "J", "", "call the job `NAME` (default: the program's)")
	flags.StringVarP(&o.job.Output, "output", "o", "", "write output and errors to `FILE` on the cluster; %j is the job's number")
	flags.FuncP("export", "x", "set `NAME=VALUE` in the job; NAME alone takes its value here", addVariable(&o.job.Env))
	flags.BoolVar(&o.wait, "wait", false, "wait for the job and exit with its exit code")
	flags.Uint32Var(&o.attach, "attach", 0, "submit nothing: wait for `JOB` and exit with its exit code")
	flags.Uint32Var(&o.cancel, "cancel", 0, "submit nothing: cancel `JOB`")
	return cmd
}

func (o *submitOptions) check(argv []string) error {
	o.job.Argv = argv
	o.server = cmp.Or(o.server, os.Getenv("SLURMRESTD_URL"))
	actions := 0
	for _, given := range []bool{len(argv) > 0, o.attach != 0, o.cancel != 0} {
		if given {
			actions++
		}
	}
	switch {
	case actions != 1:
		return errors.New("give one of a program, --attach JOB and --cancel JOB")
	case o.server == "":
		return errors.New("give the address of slurmrestd with --url or SLURMRESTD_URL")
	case len(argv) > 0:
		return o.job.Check()
	}
	return nil
}

func (o *submitOptions) run(cmd *cobra.Command, argv []string) error {
	if err := o.check(argv); err != nil {
		return usageError(cmd, err)
	}
	client, err := slurmrest.Dial(cmd.Context(), o.server, os.Getenv("SLURM_JWT"))
	if err != nil {
		return err
	}
	if o.cancel != 0 {
		return client.Cancel(cmd.Context(), o.cancel)
	}
	id := o.attach
	if id == 0 {
		id, err = client.Submit(cmd.Context(), o.job)
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), id)
		if !o.wait {
			return nil
		}
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()
	outcome, err := client.Wait(ctx, id, func(state string) { cmd.PrintErrf("gompi: job %d is %s\n", id, strings.ToLower(state)) })
	if err != nil || outcome.Code == 0 {
		return err
	}
	return &exitError{outcome.Code, fmt.Errorf("job %d ended as %s with exit code %d; its output is on the cluster", id, outcome.State, outcome.Code)}
}
