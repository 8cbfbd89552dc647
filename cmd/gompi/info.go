package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/internal/fabric"
	"github.com/gompi-hpc/gompi/internal/job/detect"
	"github.com/gompi-hpc/gompi/internal/job/rankmark"
	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/internal/settings"
)

func newInfoCommand() *cobra.Command {
	var loadFabric bool
	cmd := &cobra.Command{
		Use:   "info",
		Short: "Show the version, the settings and what a Go program would make of this environment",
		Long: `info shows gompi's version, each setting with where its value came from, and
the verdict of each ESS component on whether it would start a Go program here.

If GOMPI_TRANSPORT names ofi, the host has an RDMA device or --fabric is given,
it also loads libfabric, and names the provider that a rank would choose and
why, or why there is none.

Run it in a program's place, under the same launcher, to see what a rank sees.
It joins no job. It exits with 1 if a setting is bad, the chosen component is
broken, or ofi is asked for and has no provider.`,
		Example: "  gompi info\n  srun -n1 --mpi=pmi2 gompi info",
		Args: func(cmd *cobra.Command, args []string) error {
			if err := cobra.NoArgs(cmd, args); err != nil {
				return usageError(cmd, err)
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, badSetting := settings.Load(os.Environ())
			chosen, answers := detect.Select(detect.Process(s, rankmark.Own))
			providers, noProvider := describeFabric(cmd.Context(), loadFabric || fabric.Asked(s))
			if err := writeInfo(cmd.OutOrStdout(), s, answers, providers); err != nil {
				return err
			}
			for _, warning := range s.Warnings {
				cmd.PrintErrln("gompi:", warning)
			}
			if badSetting == nil && (chosen.Verdict == detect.Broken || noProvider && fabric.Asked(s)) {
				return exitWith(1)
			}
			return badSetting
		},
	}
	cmd.Flags().BoolVar(&loadFabric, "fabric", false, "load libfabric even if nothing asks for it")
	return cmd
}

// describeFabric loads libfabric only where it may be used, because that can take a second.
func describeFabric(ctx context.Context, asked bool) (lines string, noProvider bool) {
	if !asked && !fabric.HasDevice() {
		return "libfabric\tnot loaded: GOMPI_TRANSPORT does not name ofi, and this host has no RDMA device; --fabric loads it\n", false
	}
	survey, err := fabric.RunSurvey(ctx)
	if err != nil {
		return fmt.Sprintf("libfabric\tunknown: %v\n", err), false
	}
	return survey.String(), survey.Error != ""
}

func writeInfo(out io.Writer, s settings.Settings, answers []detect.Answer, providers string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "gompi %s (protocol %s, %s, %s/%s)\n", version.Release, version.Protocols(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	fmt.Fprint(table, "\nSETTING\tVALUE\tSOURCE\n")
	for _, v := range s.Values {
		if v.Text == "" {
			v.Text = "(unset)"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", v.Name, v.Text, v.Source)
	}
	fmt.Fprint(table, "\nCOMPONENT\tVERDICT\tREASON\n")
	for _, a := range answers {
		fmt.Fprintf(table, "%s\t%s\t%s\n", a.Component, a.Verdict, a.Reason)
	}
	fmt.Fprint(table, "\n", providers)
	return table.Flush()
}
