package findjob

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
	"github.com/gompi-hpc/gompi/internal/diag/inspect"
	"github.com/gompi-hpc/gompi/internal/diag/stall"
	"github.com/gompi-hpc/gompi/internal/job/hostlist"
)

// NodeCommand is the hidden gompi command that calls AskHere on a node. Its arguments are
// the step and whether stacks are wanted, and it prints an inspect.Response.
const NodeCommand = "internal-inspect"

type slurmJob struct {
	id       string // a plain number
	name     string // such as 41_3 for an element of an array
	uid, gid int
}

func slurmReports(ctx context.Context, jobName, wantedStep string, request inspect.Request) ([]*stall.Report, error) {
	var job slurmJob
	text, err := slurmcli.Output(ctx, "squeue", "--noheader", "--jobs="+jobName, "--format=%A %i %U %G")
	if err != nil {
		return nil, fmt.Errorf("cannot find job %s: %w", jobName, err)
	}
	if _, err := fmt.Sscan(text, &job.id, &job.name, &job.uid, &job.gid); err != nil {
		return nil, fmt.Errorf("job %s is not running", jobName)
	}
	if !mayInspect(job.uid) {
		return nil, notYours(jobName)
	}
	steps, err := job.steps(ctx)
	if err != nil {
		return nil, err
	}
	steps = slices.DeleteFunc(steps, func(s slurmStep) bool { return wantedStep != "" && strconv.Itoa(s.number) != wantedStep })
	var reports []*stall.Report
	for _, step := range steps {
		name := fmt.Sprintf("%s.%d", job.id, step.number)
		report, err := AskHere(name, job.uid, request)
		if errors.Is(err, inspect.ErrNotHere) {
			report, err = job.askOnNode(ctx, name, step.nodes, request)
		}
		if err == nil {
			reports = append(reports, report)
		} else if !errors.Is(err, inspect.ErrNotHere) {
			return nil, fmt.Errorf("step %s: %w", name, err)
		}
	}
	switch {
	case reports != nil:
		return reports, nil
	case len(steps) > 0:
		return nil, fmt.Errorf("step %s.%d was not started with --mpi=gompi, or has just ended", job.id, steps[0].number)
	case wantedStep != "":
		return nil, fmt.Errorf("step %s.%s is not running", jobName, wantedStep)
	}
	return nil, fmt.Errorf("job %s has no running step", jobName)
}

func (j slurmJob) askOnNode(ctx context.Context, step, nodeList string, request inspect.Request) (*stall.Report, error) {
	nodes, err := hostlist.Expand(nodeList)
	if err != nil || len(nodes) == 0 {
		return nil, errors.Join(errors.New("scontrol names no node for it"), err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*inspect.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "srun", "--jobid="+j.id, "--overlap", "--mpi=none", "--job-name=gompi-inspect",
		"--nodes=1", "--ntasks=1", "--nodelist="+nodes[0], "--immediate=20", "--input=none", "--chdir=/", "--quiet",
		self, NodeCommand, step, strconv.FormatBool(request.Stacks))
	// The caller's own allocation must not shape the step, nor root's variables reach the owner.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{"PATH", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER"}, name)
	})
	if j.uid != os.Geteuid() {
		cmd.Dir = "/"
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(j.uid), Gid: uint32(j.gid)}}
	}
	text, err := slurmcli.Run(cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot ask on %s: %w", nodes[0], err)
	}
	return inspect.ReadResponse(strings.NewReader(text[max(strings.Index(text, "{"), 0):])) // after any prolog's output
}
