// Command gompi-plugin-host talks to a launcher plugin for gompi, which starts it.
package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
	"github.com/gompi-hpc/gompi/internal/proto/launchplan/pluginrpc"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 2 {
		return errors.New(launchplan.Host + " is started by gompi run --launcher NAME, and not by hand")
	}
	plugin, sockets := args[0], args[1]
	return launchplan.Answer(os.Stdin, os.Stdout, func(req launchplan.Request) ([]launchplan.Command, error) {
		return pluginrpc.Plan(plugin, sockets, req)
	})
}
