package slurmplugin

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"slices"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// runHead hosts the step's head beside srun. Its standard output is srun's standard error.
func runHead(brief *conversation.Brief, srun *conversation.Channel) error {
	signal.Notify(make(chan os.Signal, 1), jobSignals...) // scancel --full sends them to us too
	_ = debug.SetCrashOutput(os.Stdout, debug.CrashOptions{})
	job, err := describeJob(brief)
	if err != nil {
		return err
	}
	socket := os.NewFile(listenerFD, "srun's listener")
	listener, err := net.FileListener(socket)
	if err := errors.Join(err, socket.Close()); err != nil {
		return err
	}
	head, err := pmixsrv.StartHead(pmixsrv.HeadConfig{
		Job:      job,
		Listener: listener,
		Token:    []byte(brief.Text("token")),
		Environ:  brief.All("env"),
		Log:      zerolog.Nop(),
		Report:   func(text string) { fmt.Println(text) },
		Kill: func(code int, stranded bool) {
			if stranded {
				srun.Send("kill %d now", code)
			} else {
				srun.Send("kill %d", code)
			}
		},
	})
	if err != nil {
		return err
	}
	srun.Send("ready")
	for err == nil { // srun closes its side when the tasks are gone
		_, _, err = srun.Receive()
	}
	code, failed := head.Close()
	if failed && code == 0 {
		code = 256 // srun takes 0 for "no opinion", and would say 137 for the killed tasks
	}
	srun.Send("done %d", code)
	return nil
}

func describeJob(brief *conversation.Brief) (pmixsrv.Job, error) {
	step := brief.Text("step")
	nodes, err := hostlist.Expand(brief.Text("nodes"))
	job := pmixsrv.Job{Name: jobName(step), Label: "step " + step, Nodes: nodes, Ranks: brief.Lists("ranks")}
	for _, ranks := range job.Ranks {
		slices.Sort(ranks)
	}
	if err == nil && len(job.Nodes) != len(job.Ranks) {
		err = fmt.Errorf("the step's layout names %d nodes but places ranks on %d", len(job.Nodes), len(job.Ranks))
	}
	return job, errors.Join(err, brief.Err())
}
