// Package findjob turns the argument of `gompi inspect` into reports.
//
// It asks a job's head or server on this host if there is one. For any other
// Slurm step it starts a short step on one of the job's nodes to ask there, so
// that Slurm decides who may inspect it, and no key is stored.
package findjob

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/internal/diag/inspect"
	"github.com/gompi-hpc/gompi/internal/diag/stall"
)

// slurmPrefix turns a step's id into its job name.
const slurmPrefix = "gompi."

// slurmID matches JOB[.STEP], where JOB may be an array element or a heterogeneous component.
const slurmID = `^(\d+(?:[_+]\d+)?)(?:\.(\d+))?$`

// Reports returns the report of each running step that name selects.
// The empty name selects the user's one job on this host.
func Reports(ctx context.Context, name string, request inspect.Request) ([]*stall.Report, error) {
	if id := regexp.MustCompile(slurmID).FindStringSubmatch(name); id != nil {
		return slurmReports(ctx, id[1], id[2], request)
	}
	jobs, err := inspect.Jobs()
	if err != nil {
		return nil, err
	}
	var visible []string
	for _, j := range jobs {
		if mayInspect(j.Owner) {
			visible = append(visible, strings.TrimPrefix(j.Name, slurmPrefix))
		}
	}
	visible = slices.Compact(slices.Sorted(slices.Values(visible)))
	if name == "" && len(visible) == 1 {
		name = visible[0]
	}
	i := slices.IndexFunc(jobs, func(j inspect.Job) bool { return strings.TrimPrefix(j.Name, slurmPrefix) == name })
	switch {
	case i >= 0 && !mayInspect(jobs[i].Owner):
		return nil, notYours(name)
	case i >= 0:
		report, err := jobs[i].Ask(request)
		return []*stall.Report{report}, err
	case len(visible) == 0:
		return nil, errors.New("you have no job on this host; for a Slurm job elsewhere, give its id")
	}
	return nil, fmt.Errorf("give a Slurm job id, or name one of your jobs on this host: %s", strings.Trim(strconv.Quote(strings.Join(visible, ", ")), `"`))
}

func mayInspect(owner int) bool { return os.Geteuid() == 0 || os.Geteuid() == owner }

func notYours(job string) error {
	return fmt.Errorf("job %s is another user's; only its owner and root may inspect it", job)
}

// AskHere asks a process of a Slurm step on this host, or returns inspect.ErrNotHere.
func AskHere(step string, owner int, request inspect.Request) (*stall.Report, error) {
	jobs, err := inspect.Jobs()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(jobs, func(j inspect.Job) bool { return j.Name == slurmPrefix+step && j.Owner == owner })
	if i < 0 {
		return nil, inspect.ErrNotHere
	}
	return jobs[i].Ask(request)
}
