// Package slurmplugin is gompid as mpi_gompi.so starts it. The plugin's C is in shim/.
//
// For each step, srun starts one gompid as the head, and the first task on each node
// starts one as the server. Each reads its parameters, hosts its part of package pmixsrv, and
// exits when its tasks or its parent have gone. If a server is killed, slurmstepd starts
// one more gompid to remove its files. All of them run as the job's user.
//
// Slurm forks the ranks, binds them and carries their input and output; this package does not.
package slurmplugin

import (
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// The descriptors that the plugin passes.
const (
	channelFD = 3 + iota
	paramsFD
	listenerFD // the head's; a server has progress there
)

const progress = conversation.Progress(listenerFD)

// Messages. The plugin's C prints a few more: see shim/srun.c and shim/progress.c.
const (
	msgNotByHand   = "gompi: gompid is started by Slurm, not by hand; run your program with srun --mpi=gompi, or with gompi run"
	msgPluginSkew  = "gompi: on %s, mpi_gompi.so speaks version %s of the plugin conversation and gompid %s speaks version %s; install both from one release and reload slurmd"
	msgCannotServe = "gompid on %s cannot serve this step: %v; check the installation with gompi doctor"
	msgNoSrun      = "MPI programs cannot run in step %s: a Slurm daemon launched it (srun --async), and gompi needs srun to stay; leave out --async, and put srun in the background with &"
	msgStepdDied   = "slurmstepd on %s died (see that node's slurmd.log and kernel log)"
)

var modes = map[string]func(*conversation.Params, *conversation.Channel) error{
	"slurm-head":   runHead,
	"slurm-server": runServer,
	"slurm-sweep":  runSweep,
}

// Run takes a mode and a conversation version as args, runs that mode, and returns an exit code.
func Run(args []string) int {
	if pmixsrv.ServeSampler(args) {
		return 0
	}
	if len(args) != 2 || modes[args[0]] == nil {
		fmt.Fprintln(os.Stderr, msgNotByHand)
		return 2
	}
	host, _ := os.Hostname()
	if args[1] != conversation.Version {
		// The one message that every version of the plugin understands is a line of text.
		printFailure(args[0], fmt.Sprintf(msgPluginSkew, host, args[1], version.Release, conversation.Version))
		return 1
	}
	if err := run(modes[args[0]]); err != nil {
		printFailure(args[0], "gompi: "+fmt.Sprintf(msgCannotServe, host, err))
		return 1
	}
	return 0
}

// printFailure prints text on the stream that reaches the user's terminal.
func printFailure(mode, text string) {
	switch mode {
	case "slurm-head":
		fmt.Println(text)
	case "slurm-server":
		fmt.Fprintln(os.Stderr, text)
		progress.Explained()
	}
}

func run(mode func(*conversation.Params, *conversation.Channel) error) error {
	file := os.NewFile(paramsFD, "the plugin's parameters")
	params, err := conversation.ReadParams(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	channel, err := conversation.NewChannel(os.NewFile(channelFD, "the plugin's channel"))
	if err != nil {
		return err
	}
	return mode(params, channel)
}

func runSweep(params *conversation.Params, stepd *conversation.Channel) error {
	defer stepd.Send("tidy")
	return pmixsrv.Sweep(params.All("path"))
}

// jobName is the PMIx namespace of the step JOB.STEP.
func jobName(step string) string { return "gompi." + step }
