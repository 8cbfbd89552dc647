package findjob

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gompi-hpc/gompi/cmd/gompi/internal/slurmcli"
)

type slurmStep struct {
	number int
	nodes  string
}

// steps lists the job's steps that srun started, in order. Under Slurm's stepmgr they are known only
// on the job's first node. squeue never asks there, and scontrol does if it is given the job's id.
func (j slurmJob) steps(ctx context.Context) ([]slurmStep, error) {
	text, err := slurmcli.Output(ctx, "scontrol", "--all", "--oneliner", "show", "step", j.id)
	if strings.HasPrefix(text, "Job step ") && strings.HasSuffix(text, " not found") {
		return nil, nil // scontrol takes an empty list for a failure
	}
	return j.parseSteps(text), err
}

func (j slurmJob) parseSteps(text string) (steps []slurmStep) {
	record := regexp.MustCompile(`(?m)^StepId=([\d_+]+)\.(\d{1,9})(?:\+\d+)? .*? NodeList=(\S+)`)
	for _, fields := range record.FindAllStringSubmatch(text, -1) {
		// One element of an array has the id of the whole, which brings the steps of all.
		if job := fields[1]; strings.Contains(job, "_") && job != j.name {
			continue
		}
		number, _ := strconv.Atoi(fields[2]) // the pattern allows no other text
		steps = append(steps, slurmStep{number, fields[3]})
	}
	slices.SortStableFunc(steps, func(a, b slurmStep) int { return cmp.Compare(a.number, b.number) })
	// Each component of a heterogeneous step has a record.
	return slices.CompactFunc(steps, func(a, b slurmStep) bool { return a.number == b.number })
}
