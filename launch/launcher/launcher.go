// Package launcher is the interface of launcher plugins, which teach
// "gompi run" and "gompi dvm start" a way of starting processes on other hosts.
//
// A plugin is an executable named gompi-launcher-NAME, found beside gompi or on
// PATH and chosen with --launcher NAME. gompi starts it, asks once for the
// commands that start a daemon on each host, and ends it. gompi then runs those
// commands itself, waits for the daemons to call back, and stops them at the
// end. A plugin therefore never sees a secret, a job or its output.
package launcher

import (
	"github.com/gompi-hpc/gompi/internal/proto/launchplan"
	"github.com/gompi-hpc/gompi/internal/proto/launchplan/pluginrpc"
)

// Request asks for one daemon on each host.
type Request struct {
	// Hosts are the names that the user gave, each once.
	Hosts []string
	// Daemon is the program and arguments to run on each host. The words may
	// hold any character: quote them if a shell will read them.
	Daemon []string

	_ struct{} // fields may be added
}

// Command is a process for gompi to run on its own host. It must start
// Request.Daemon on each of Hosts and stay until those have exited.
type Command struct {
	// Hosts are the hosts of the request that this command serves. If there are
	// several, each daemon is recognised by its host name, with or without the domain.
	Hosts []string
	// Argv is the program, found on PATH, and its arguments.
	Argv []string
	// TicketInEnv says how the daemons get the secret with which they call back.
	// If false it is written to the command's standard input, which must reach every
	// daemon. If true it is put in the command's environment, which must.
	TicketInEnv bool

	_ struct{} // fields may be added
}

// Serve answers gompi with the result of plan, and returns when gompi is done.
// Call it from main. The commands must serve each host exactly once. An error
// is shown to the user.
func Serve(plan func(Request) ([]Command, error)) {
	pluginrpc.Serve(func(req launchplan.Request) ([]launchplan.Command, error) {
		commands, err := plan(Request{Hosts: req.Hosts, Daemon: req.Daemon})
		out := make([]launchplan.Command, len(commands))
		for i, c := range commands {
			out[i] = launchplan.Command{Hosts: c.Hosts, Argv: c.Argv, TicketInEnv: c.TicketInEnv}
		}
		return out, err
	})
}
