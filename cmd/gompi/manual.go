//go:build manual

package main

import (
	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/manual"
)

// addManualCommand adds the man page generator, which the build tag keeps out of the installed program.
func addManualCommand(root *cobra.Command) {
	root.AddCommand(&cobra.Command{
		Use:    "manual DIR",
		Short:  "Write the man pages, shell completion and gompi.conf",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return manual.Write(args[0], cmd.Root()) },
	})
}
