package slurmrest

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/gompi-hpc/gompi/internal/job/execargs"
)

// A Job is a program to run under srun in a batch job. Zero values leave the choice to Slurm.
type Job struct {
	Argv []string
	Env  []string // NAME=VALUE
	Dir  string   // an absolute path on the cluster

	Name, Partition, Account string
	Output                   string // a file name pattern, as for sbatch
	Ranks, Nodes, PerNode    int
	Time                     time.Duration
}

// submission is the body of a request in any API version.
type submission struct {
	Script string      `json:"script,omitempty"` // up to v0.0.39
	Job    description `json:"job"`
}

type description struct {
	Script       string `json:"script,omitempty"` // from v0.0.40
	Environment  any    `json:"environment"`      // an object in v0.0.38, then a list
	Dir          string `json:"current_working_directory"`
	Name         string `json:"name"`
	Partition    string `json:"partition,omitempty"`
	Account      string `json:"account,omitempty"`
	Output       string `json:"standard_output,omitempty"`
	Tasks        int    `json:"tasks,omitempty"`
	TasksPerNode int    `json:"tasks_per_node,omitempty"`
	Minutes      int64  `json:"time_limit,omitempty"`
	NodeRange    []int  `json:"nodes,omitempty"` // v0.0.38
	MinNodes     int    `json:"minimum_nodes,omitempty"`
	MaxNodes     int    `json:"maximum_nodes,omitempty"`
}

// Check reports what is wrong with job, without asking the cluster.
func (job Job) Check() error {
	if !path.IsAbs(job.Dir) {
		return errNoDir
	}
	for _, entry := range job.Env {
		if !regexp.MustCompile(`^[A-Za-z_]\w*=`).MatchString(entry) {
			name, _, _ := strings.Cut(entry, "=")
			return fmt.Errorf("%q is not the name of a variable", name)
		}
	}
	for _, text := range slices.Concat(job.Argv, job.Env, []string{job.Dir, job.Output}) {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%.80q is not UTF-8, which is all that slurmrestd carries", text)
		}
	}
	return nil
}

// scriptHead reads the script again in a login shell, which finds srun and the
// site's modules as the user's own would. slurmrestd sets no variable of a login.
const scriptHead = `#!/bin/bash
if [ "$1" != login ]; then
	unset HOME
	export HOME=~ USER="$(id -un)" LOGNAME="$(id -un)"
	exec /bin/bash -l "$0" login
fi
`

// script quotes everything that the user wrote.
func (job Job) script() string {
	// Slurm would carry on in /tmp if the directory were missing.
	steps := []string{"cd " + execargs.ShellJoin([]string{job.Dir})}
	if len(job.Env) > 0 {
		steps = append(steps, "export "+execargs.ShellJoin(job.Env))
	}
	steps = append(steps, "exec srun --mpi=gompi -- "+execargs.ShellJoin(job.Argv))
	return scriptHead + strings.Join(steps, " && ") + "\n"
}

func (job Job) submission(version int) *submission {
	const searchPath = "/usr/local/bin:/usr/bin:/bin"
	s := &submission{Job: description{
		Environment: []string{"PATH=" + searchPath},
		Dir:         job.Dir, Name: job.Name, Partition: job.Partition, Account: job.Account, Output: job.Output,
		Tasks: job.Ranks, TasksPerNode: job.PerNode, Minutes: int64((job.Time + time.Minute - 1) / time.Minute),
	}}
	if s.Job.Name == "" {
		s.Job.Name = path.Base(job.Argv[0])
	}
	if job.Ranks == 0 && job.PerNode > 0 {
		s.Job.Tasks = job.PerNode * max(job.Nodes, 1)
	}
	if version >= 39 {
		s.Job.MinNodes, s.Job.MaxNodes = job.Nodes, job.Nodes
	} else {
		s.Job.Environment = map[string]string{"PATH": searchPath}
		if job.Nodes > 0 {
			s.Job.NodeRange = []int{job.Nodes, job.Nodes}
		}
	}
	if version >= 40 {
		s.Job.Script = job.script()
	} else {
		s.Script = job.script()
	}
	return s
}

// Submit queues a job that has passed Check, and returns its number.
func (c *Client) Submit(ctx context.Context, job Job) (uint32, error) {
	var answer struct {
		ID uint32 `json:"job_id"`
	}
	if err := c.call(ctx, http.MethodPost, c.path("job/submit"), job.submission(c.version), &answer); err != nil {
		return 0, fmt.Errorf("cannot submit the job: %w", err)
	}
	if answer.ID == 0 {
		return 0, fmt.Errorf("%s gave the job no number", c.server)
	}
	return answer.ID, nil
}

// Cancel ends a job, whether it is waiting or running.
func (c *Client) Cancel(ctx context.Context, id uint32) error {
	// Some versions answer "cancelled" for a job that does not exist.
	_, err := c.state(ctx, id)
	if err == nil {
		err = c.call(ctx, http.MethodDelete, c.path(fmt.Sprint("job/", id)), nil, &struct{}{})
	}
	if err != nil {
		return fmt.Errorf("cannot cancel job %d: %w", id, err)
	}
	return nil
}
