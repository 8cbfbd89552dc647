package main

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/launch"
)

func newDVMCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dvm",
		Short: "Keep servers up between jobs, so that each starts in milliseconds",
		Long: `A distributed virtual machine (DVM) is a daemon on each of a set of hosts that
stays up between jobs. Many short jobs then pay for srun or ssh once. Jobs share
the DVM's slots and wait for them in order; one that fails disturbs no other.

A DVM belongs to the user who started it, and is used from the host where it was
started. It ends with "gompi dvm stop", or when its allocation does.`,
		Example: `  gompi dvm start
  for f in inputs/*; do gompi dvm run -n 4 ./app "$f" & done; wait
  gompi dvm stop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newDVMStartCommand(), newDVMRunCommand(), newDVMStatusCommand(), newDVMStopCommand())
	return cmd
}

func declareDVMFlag(cmd *cobra.Command, dvm *launch.DVM) *cobra.Command {
	cmd.Flags().StringVar((*string)(dvm), "name", "", "tell several DVMs apart by `NAME` (default: the Slurm job's number, or \"default\")")
	return cmd
}

func newDVMStartCommand() *cobra.Command {
	var dvm launch.DVM
	var hosts launch.Hosts
	var launcher string
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Start a DVM and return when it is ready",
		Long: `Start puts a daemon on each host that you name, or else on each node of the
current Slurm allocation, or else on this machine, and leaves them running.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := dvm.Start(hosts, launcher)
			if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), summarizeDVM(status))
			}
			return err
		},
	}
	declareHostFlags(cmd, &hosts)
	declareLauncherFlag(cmd, &launcher)
	return declareDVMFlag(cmd, &dvm)
}

func newDVMRunCommand() *cobra.Command {
	var dvm launch.DVM
	var flags jobFlags
	cmd := &cobra.Command{
		Use:   "run [options] PROGRAM [ARG...] [: [options] PROGRAM [ARG...]]...",
		Short: "Run an MPI job in the DVM",
		Long: `Run is "gompi run" on the daemons of a DVM; see gompi run --help. The job waits
until enough slots are free. One with more ranks than the DVM has slots waits for
all of them. --host picks among the DVM's hosts.

Unless you set GOMAXPROCS, an unbound Go rank runs on as many threads as
its host has CPUs for each slot.`,
		Example:               "  gompi dvm run -n 4 ./app",
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.runJob(cmd, args, func(job launch.Job) (int, error) { return dvm.Run(job) })
		},
	}
	flags.declare(cmd)
	return declareDVMFlag(cmd, &dvm)
}

func newDVMStatusCommand() *cobra.Command {
	var dvm launch.DVM
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the DVM's hosts and jobs",
		Long:  "Status lists each host with its slots, and each job. It exits 1 if no DVM is running.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := dvm.Status()
			if err != nil {
				return err
			}
			if !asJSON {
				return printDVMStatus(cmd.OutOrStdout(), status)
			}
			return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
				Version int `json:"version"`
				launch.DVMStatus
			}{1, status})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return declareDVMFlag(cmd, &dvm)
}

func newDVMStopCommand() *cobra.Command {
	var dvm launch.DVM
	return declareDVMFlag(&cobra.Command{
		Use:   "stop",
		Short: "Stop the DVM and any jobs in it",
		Long:  "Stop kills the DVM's jobs, ends its daemons, and returns when they have gone.",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return dvm.Stop() },
	}, &dvm)
}

func summarizeDVM(status launch.DVMStatus) string {
	var names []string
	slots := 0
	for _, h := range status.Hosts {
		if h.State == "up" {
			names = append(names, h.Name)
			slots += h.Slots
		}
	}
	return fmt.Sprintf("DVM %s is up on %s (slots: %d, pid: %d)", status.Name, hostlist.Compress(names), slots, status.PID)
}

func printDVMStatus(w io.Writer, status launch.DVMStatus) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\n\nHOST\tSTATE\tSLOTS\tUSED\n", summarizeDVM(status))
	for _, h := range status.Hosts {
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\n", h.Name, h.State, h.Slots, h.Used)
	}
	if len(status.Jobs) > 0 {
		fmt.Fprint(table, "\nJOB\tSTATE\tRANKS\tPROGRAM\n")
	}
	for _, j := range status.Jobs {
		fmt.Fprintf(table, "%d\t%s\t%d\t%q\n", j.ID, j.State, j.Ranks, j.Program)
	}
	return table.Flush()
}
