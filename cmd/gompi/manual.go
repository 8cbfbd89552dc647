//go:build manual

package main

import (
	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/internal/manual"
)

// The build tag keeps the man page generator out of the installed program.
func init() { register(newManualCommand) }

func newManualCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "manual DIR",
		Short:  "Write the man pages, shell completion and gompi.conf",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE:   func(cmd *cobra.Command, args []string) error { return manual.Write(args[0], cmd.Root()) },
	}
}
