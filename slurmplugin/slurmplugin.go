// Package slurmplugin is gompid as mpi_gompi.so starts it. The plugin's C is in shim/.
//
// For each step, srun starts one gompid as the head, and the first task on each node
// starts one as the server. Each reads a brief, hosts its part of package pmixsrv, and
// exits when its tasks or its parent have gone. If a server is killed, slurmstepd starts
// one more gompid to remove its files. All of them run as the job's user.
//
// Slurm forks the ranks, binds them and carries their input and output; this package does not.
package slurmplugin

import (
	"errors"
	"fmt"
	"os"

	"github.com/gompi-hpc/gompi/internal/version"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// The descriptors that the plugin passes.
const (
	channelFD = 3 + iota
	briefFD
	listenerFD // the head's; a server has progress there
)

const progress = conversation.Progress(listenerFD)

var modes = map[string]func(*conversation.Brief, *conversation.Channel) error{
	"slurm-head":   runHead,
	"slurm-server": runServer,
	"slurm-sweep":  runSweep,
}

// Run plays the part that args name, a mode and a conversation version, and returns an exit code.
func Run(args []string) int {
	if len(args) != 2 || modes[args[0]] == nil {
		fmt.Fprintln(os.Stderr, msgNotByHand)
		return 2
	}
	host, _ := os.Hostname()
	if args[1] != conversation.Version {
		// The one message that every version of the plugin understands is a line of text.
		giveUp(args[0], fmt.Sprintf(msgPluginSkew, host, args[1], version.Release, conversation.Version))
		return 1
	}
	if err := run(modes[args[0]]); err != nil {
		giveUp(args[0], "gompi: "+fmt.Sprintf(msgCannotServe, host, err))
		return 1
	}
	return 0
}

// giveUp prints text on the stream that reaches the user's terminal.
func giveUp(mode, text string) {
	switch mode {
	case "slurm-head":
		fmt.Println(text)
	case "slurm-server":
		fmt.Fprintln(os.Stderr, text)
		progress.Explained()
	}
}

func run(mode func(*conversation.Brief, *conversation.Channel) error) error {
	file := os.NewFile(briefFD, "the plugin's brief")
	brief, err := conversation.ReadBrief(file)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	channel, err := conversation.NewChannel(os.NewFile(channelFD, "the plugin's channel"))
	if err != nil {
		return err
	}
	return mode(brief, channel)
}

func runSweep(brief *conversation.Brief, stepd *conversation.Channel) error {
	defer stepd.Send("tidy")
	return pmixsrv.Sweep(brief.All("path"))
}

// jobName is the PMIx namespace of the step JOB.STEP.
func jobName(step string) string { return "gompi." + step }
