package slurmplugin

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/gompi-hpc/gompi/internal/job/hostlist"
	"github.com/gompi-hpc/gompi/internal/job/slurmkill"
	"github.com/gompi-hpc/gompi/pmixsrv"
	"github.com/gompi-hpc/gompi/slurmplugin/internal/conversation"
)

// runHead hosts the step's head beside srun. Its standard output is srun's standard error.
func runHead(params *conversation.Params, srun *conversation.Channel) error {
	catchJobSignals(make(chan os.Signal, 1)) // scancel --full sends them to us too
	_ = debug.SetCrashOutput(os.Stdout, debug.CrashOptions{})
	job, err := describeJob(params)
	if err != nil {
		return err
	}
	socket := os.NewFile(listenerFD, "srun's listener")
	listener, err := net.FileListener(socket)
	if err := errors.Join(err, socket.Close()); err != nil {
		return err
	}
	jobID, _, _ := strings.Cut(params.Text("step"), ".")
	head, err := pmixsrv.StartHead(pmixsrv.HeadConfig{
		Job:       job,
		Listener:  listener,
		Token:     []byte(params.Text("token")),
		Environ:   params.All("env"),
		Log:       zerolog.Nop(),
		KillDelay: slurmkill.Job{ID: jobID, Environ: params.All("env")}.Delay,
		Report:    func(text string) { fmt.Println(text) },
		Kill: func(code int, noServer bool) {
			if noServer {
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
		code = 256 // srun ignores 0, and would exit with 137 for the killed tasks
	}
	srun.Send("done %d", code)
	return nil
}

func describeJob(params *conversation.Params) (pmixsrv.Job, error) {
	step := params.Text("step")
	nodes, err := hostlist.Expand(params.Text("nodes"))
	job := pmixsrv.Job{Name: jobName(step), Label: "step " + step, Nodes: nodes, Ranks: params.Lists("ranks")}
	size := 0
	for _, ranks := range job.Ranks {
		slices.Sort(ranks)
		size += len(ranks)
	}
	job.Apps = findApps(size, params.Lists("component"), params.All("multi-prog"))
	job.AppsUnknown = job.Apps == nil
	if err == nil && len(job.Nodes) != len(job.Ranks) {
		err = fmt.Errorf("the step's layout names %d nodes but places ranks on %d", len(job.Nodes), len(job.Ranks))
	}
	return job, errors.Join(err, params.Err())
}
