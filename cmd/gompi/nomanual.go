//go:build !manual

package main

import "github.com/spf13/cobra"

// addManualCommand does nothing in the installed program: see manual.go.
func addManualCommand(*cobra.Command) {}
