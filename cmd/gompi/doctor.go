package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/doctor"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

// newDoctorProbeCommand is what the doctor runs on each node to gather facts.
func newDoctorProbeCommand() *cobra.Command {
	return &cobra.Command{Use: doctor.ProbeCommand, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
		return doctor.Probe(cmd.Context(), os.Stdin, os.Stdout)
	}}
}

// newDoctorRankCommand is one rank of the doctor's test job.
func newDoctorRankCommand() *cobra.Command {
	return &cobra.Command{Use: doctor.RankCommand, Hidden: true, Args: cobra.ExactArgs(1), Run: func(_ *cobra.Command, args []string) {
		doctor.RunRank(args[0])
	}}
}

// newDoctorLinkCommand is one task of the jobs of doctor --fabric.
func newDoctorLinkCommand() *cobra.Command {
	return &cobra.Command{Use: doctor.LinkCommand, Hidden: true, Args: cobra.ExactArgs(1), RunE: func(cmd *cobra.Command, args []string) error {
		err := doctor.CheckLink(cmd.Context(), args[0], os.Stdout)
		if _, failed := errors.AsType[*exec.ExitError](err); failed {
			return exitWith(1) // the job's own message says why
		}
		return err
	}}
}

// exitUnchecked is the exit code of a local check that could not be made.
const exitUnchecked = 3

const doctorHelp = `Check this host and, through Slurm, the idle nodes (or those of the enclosing
allocation): the plugin, versions, settings, limits and the network. Nodes that
pass then run a test job, which measures the latency between them. Every node
that is not checked is named, with the reason.

With a PROGRAM, also say which MPI it uses, and whether it gets the same
library on every node.

It shows each node's limit on locked memory and, if the node has an RDMA device
or GOMPI_TRANSPORT names ofi, libfabric's providers. With --fabric it loads
libfabric on every node, verifies short, long and window transfers over it
between two or more nodes, and prints latency and bandwidth beside TCP's.
FI_PROVIDER chooses the provider.

It needs no privilege and changes nothing. It exits with 1 if it finds a problem.

With --local, check only this node and run no job, as Slurm's HealthCheckProgram
needs. It then prints only problems, a line each, and exits with 0 if jobs can
run here, 1 if they cannot, and 3 if it could not tell.`

// doctorFlags are the options of gompi doctor.
type doctorFlags struct {
	doctor.Options
	nodes     string
	pluginDir string
	local     bool
	asJSON    bool
}

func newDoctorCommand() *cobra.Command {
	var f doctorFlags
	cmd := &cobra.Command{
		Use:     "doctor [PROGRAM]",
		Short:   "Check that gompi works on this host and the cluster's nodes",
		Long:    doctorHelp,
		Example: "  gompi doctor\n  gompi doctor --nodes 'n[1-4]' ./app\n  gompi doctor --fabric --nodes 'n[1-2]'\n  gompi doctor --local",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.local {
				return f.checkThisNode(cmd, args)
			}
			return f.checkCluster(cmd, args)
		},
	}
	cmd.Flags().StringVarP(&f.nodes, "nodes", "w", "", "check these nodes, given as a Slurm host `list`")
	cmd.Flags().StringVarP(&f.Partition, "partition", "p", "", "check only the nodes of this `partition`")
	cmd.Flags().StringVarP(&f.Account, "account", "A", "", "charge the checks to this `account`")
	cmd.Flags().StringVarP(&f.QOS, "qos", "q", "", "run the checks under this `QOS`")
	cmd.Flags().BoolVar(&f.Fabric, "fabric", false, "also verify and time libfabric between the nodes")
	cmd.Flags().BoolVar(&f.local, "local", false, "check only this node, with no job")
	cmd.Flags().StringVar(&f.pluginDir, "plugin-dir", "", "with --local, take these `directories` as Slurm's PluginDir, and do not ask the controller")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, "print the findings as JSON")
	return cmd
}

func (f *doctorFlags) checkCluster(cmd *cobra.Command, args []string) (err error) {
	if f.pluginDir != "" {
		return usageError(cmd, errors.New("--plugin-dir needs --local"))
	}
	f.Nodes, err = hostlist.Expand(f.nodes)
	if err != nil {
		return usageError(cmd, err)
	}
	if len(args) == 1 {
		f.Program = args[0]
	}
	f.Progress = func(step string) { fmt.Fprintf(cmd.ErrOrStderr(), "%s...\n", step) }
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	report, err := doctor.Run(ctx, f.Options)
	if err != nil {
		return err
	}
	return f.print(cmd.OutOrStdout(), report, report.WriteText)
}

func (f *doctorFlags) checkThisNode(cmd *cobra.Command, args []string) error {
	if len(args) > 0 || f.Fabric || cmp.Or(f.nodes, f.Partition, f.Account, f.QOS) != "" {
		return usageError(cmd, errors.New("--local runs no job, so it takes no program, --fabric, --nodes, --partition, --account or --qos"))
	}
	report, err := doctor.RunLocal(cmd.Context(), f.pluginDir)
	if err != nil {
		return &exitError{code: exitUnchecked, err: err}
	}
	return f.print(cmd.OutOrStdout(), report, report.WriteProblems)
}

// print writes the report, and returns the command's result.
func (f *doctorFlags) print(w io.Writer, report *doctor.Report, writeText func(io.Writer) error) (err error) {
	if f.asJSON {
		err = writeJSON(w, report)
	} else {
		err = writeText(w)
	}
	if err == nil && !report.OK {
		return exitWith(1)
	}
	return err
}

func writeJSON[T any](w io.Writer, report T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
