package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/findjob"
	"github.com/gompi-hpc/gompi/internal/diag/inspect"
)

// newInspectNodeCommand is what inspect runs on one of a job's nodes.
func newInspectNodeCommand() *cobra.Command {
	return &cobra.Command{Use: findjob.NodeCommand, Hidden: true, Args: cobra.ExactArgs(2), RunE: func(cmd *cobra.Command, args []string) error {
		report, err := findjob.AskHere(args[0], os.Geteuid(), inspect.Request{Stacks: args[1] == "true"})
		response := inspect.Response{Report: report}
		if err != nil {
			response.Error = err.Error()
		}
		return json.NewEncoder(cmd.OutOrStdout()).Encode(response)
	}}
}

func newInspectCommand() *cobra.Command {
	var request inspect.Request
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "inspect [JOB[.STEP]]",
		Short: "Show what every rank of a running job waits for",
		Long: `Show the ranks of a running job, grouped by the call that they wait in, with
any wait cycle and the odd rank. For programs on other MPIs it shows each rank's
MPI call and source line, or what it does instead. The job goes on; where the
kernel refuses perf, those ranks are stopped for a moment.

JOB is a Slurm job id; without STEP, every running step is shown. With no
argument it shows your one job on this host, such as one of "gompi run", or
lists their names if there are several.

Only the job's owner and root may inspect it.`,
		Example: "  gompi inspect 41\n  gompi inspect --stacks 41.0",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := ""
			if len(args) == 1 {
				name = args[0]
			}
			reports, err := findjob.Reports(cmd.Context(), name, request)
			for i := 0; err == nil && i < len(reports); i++ {
				if asJSON {
					err = writeJSON(cmd.OutOrStdout(), reports[i])
				} else {
					_, err = fmt.Fprintln(cmd.OutOrStdout(), reports[i])
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&request.Stacks, "stacks", false, "add the stacks of goroutines or threads, merged across ranks")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object for each step")
	return cmd
}
