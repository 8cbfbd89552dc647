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
	"github.com/gompi-hpc/gompi/internal/hostlist"
	"github.com/gompi-hpc/gompi/internal/inspect"
	"github.com/gompi-hpc/gompi/internal/stall"
)

// NodeCommand is the hidden gompi command that calls AskHere on a node. Its arguments are
// the step and whether stacks are wanted, and it prints an inspect.Response.
const NodeCommand = "internal-inspect"

type slurmJob struct {
	id       string // a plain number
	uid, gid int
}

func slurmReports(ctx context.Context, jobName, wantedStep string, request inspect.Request) ([]*stall.Report, error) {
	var job slurmJob
	text, err := slurmcli.Output(ctx, "squeue", "--noheader", "--jobs="+jobName, "--format=%A %U %G")
	if err != nil {
		return nil, fmt.Errorf("cannot find job %s: %w", jobName, err)
	}
	if _, err := fmt.Sscan(text, &job.id, &job.uid, &job.gid); err != nil {
		return nil, fmt.Errorf("job %s is not running", jobName)
	}
	if !mayInspect(job.uid) {
		return nil, notYours(jobName)
	}
	if text, err = slurmcli.Output(ctx, "squeue", "--noheader", "--steps", "--jobs="+job.id, "--format=%i %N"); err != nil {
		return nil, err
	}
	var reports []*stall.Report
	var seen []string // each component of a heterogeneous step has a line
	for line := range strings.Lines(text) {
		id, nodes, _ := strings.Cut(strings.TrimSpace(line), " ")
		_, step, _ := strings.Cut(id, ".")
		step, _, _ = strings.Cut(step, "+")
		if _, err := strconv.Atoi(step); err != nil || wantedStep != "" && step != wantedStep || slices.Contains(seen, step) {
			continue
		}
		seen = append(seen, step)
		report, err := AskHere(job.id+"."+step, job.uid, request)
		if errors.Is(err, inspect.ErrNotHere) {
			report, err = job.askOnNode(ctx, step, nodes, request)
		}
		if err == nil {
			reports = append(reports, report)
		} else if err.Error() != inspect.ErrNotHere.Error() { // it has passed through JSON
			return nil, fmt.Errorf("step %s.%s: %w", job.id, step, err)
		}
	}
	switch {
	case reports != nil:
		return reports, nil
	case seen != nil:
		return nil, fmt.Errorf("step %s.%s was not started with --mpi=gompi, or has just ended", job.id, seen[0])
	case wantedStep != "":
		return nil, fmt.Errorf("step %s.%s is not running", jobName, wantedStep)
	}
	return nil, fmt.Errorf("job %s has no running step", jobName)
}

func (j slurmJob) askOnNode(ctx context.Context, step, nodeList string, request inspect.Request) (*stall.Report, error) {
	nodes, err := hostlist.Expand(nodeList)
	if err != nil || len(nodes) == 0 {
		return nil, errors.Join(errors.New("squeue names no node for it"), err)
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*inspect.Timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "srun", "--jobid="+j.id, "--overlap", "--mpi=none", "--job-name=gompi-inspect",
		"--nodes=1", "--ntasks=1", "--nodelist="+nodes[0], "--immediate=20", "--input=none", "--chdir=/", "--quiet",
		self, NodeCommand, j.id+"."+step, strconv.FormatBool(request.Stacks))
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
