package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/doctor"
	"github.com/gompi-hpc/gompi/internal/hostlist"
)

func init() {
	register(newDoctorCommand)
	register(func() *cobra.Command {
		return &cobra.Command{Use: doctor.ProbeCommand, Hidden: true, RunE: func(cmd *cobra.Command, _ []string) error {
			return doctor.Probe(cmd.Context(), os.Stdin, os.Stdout)
		}}
	})
	register(func() *cobra.Command {
		return &cobra.Command{Use: doctor.RankCommand, Hidden: true, Args: cobra.ExactArgs(1), Run: func(_ *cobra.Command, args []string) {
			doctor.RunRank(args[0])
		}}
	})
}

func newDoctorCommand() *cobra.Command {
	var opts doctor.Options
	var nodes string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor [PROGRAM]",
		Short: "Check that gompi works on this host and the cluster's nodes",
		Long: `Check this host and, through Slurm, the idle nodes (or those of the enclosing
allocation): the plugin, versions, settings, limits and the network. Nodes that
pass then run a test job, which measures the latency between them.

With a PROGRAM, also say which MPI it uses, and whether it gets the same
library on every node.

It needs no privilege and changes nothing. It exits with 1 if it finds a problem.`,
		Example: "  gompi doctor\n  gompi doctor --nodes 'n[1-4]' ./app",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if opts.Nodes, err = hostlist.Expand(nodes); err != nil {
				return usageError(cmd, err)
			}
			if len(args) == 1 {
				opts.Program = args[0]
			}
			opts.Progress = func(step string) { fmt.Fprintf(cmd.ErrOrStderr(), "%s...\n", step) }
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			report, err := doctor.Run(ctx, opts)
			if err != nil {
				return err
			}
			if asJSON {
				err = writeJSON(cmd.OutOrStdout(), report)
			} else {
				err = report.WriteText(cmd.OutOrStdout())
			}
			if err == nil && !report.OK {
				return exitWith(1)
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&nodes, "nodes", "w", "", "check these nodes, given as a Slurm host `list`")
	cmd.Flags().StringVarP(&opts.Partition, "partition", "p", "", "check only the nodes of this `partition`")
	cmd.Flags().StringVarP(&opts.Account, "account", "A", "", "charge the checks to this `account`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the findings as JSON")
	return cmd
}

func writeJSON[T any](w io.Writer, report T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
