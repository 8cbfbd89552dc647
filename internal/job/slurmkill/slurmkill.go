// Package slurmkill says how long Slurm may yet take to kill a job that has had SIGTERM.
//
// The time limit and scancel send SIGKILL KillWait after SIGTERM. With sbatch --signal=TERM@N the
// time limit is still to come, and after scancel --signal or kill(1) nothing follows at all. A
// process cannot tell these apart, so it allows for the longest that is likely.
//
// The package asks scontrol, which loads slurmctld, so it is only for a job that is in trouble.
package slurmkill

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
)

// A Job is a Slurm job, with the environment in which to run scontrol.
type Job struct {
	ID      string
	Environ []string
}

// Current returns the job that this process is in.
func Current() Job { return Job{ID: os.Getenv("SLURM_JOB_ID"), Environ: os.Environ()} }

// Delay returns the time after which Slurm's SIGKILL is overdue. It blocks.
func (j Job) Delay() time.Duration {
	return j.delay(j.show("config"), j.show("job", j.ID), time.Now())
}

func (j Job) delay(config, record string, now time.Time) time.Duration {
	delay := grace.DefaultKillWait
	if seconds, found := number(config, `(?m)^KillWait\s*= (\d+)`); found {
		delay = time.Duration(seconds) * time.Second
	}
	// The id of an array or a heterogeneous job brings several records.
	pattern := `(?m)^JobId=` + regexp.QuoteMeta(j.ID) + ` .*\n(?:.+\n)*?\s+StartTime=\S+ EndTime=(\d+)\s`
	if end, found := number(record, pattern); found {
		if left := time.Unix(end, 0).Sub(now); left < grace.NearTimeLimit {
			delay += max(left+grace.TimeLimitCheck, 0)
		}
	}
	return delay + grace.SignalSkew
}

// show returns nothing if scontrol fails. It goes through env(1) for the sake of the job's PATH.
func (j Job) show(what ...string) string {
	ctx, cancel := context.WithTimeout(context.Background(), grace.SlurmQuery)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/usr/bin/env", append([]string{"scontrol", "show"}, what...)...)
	cmd.Env = append(slices.Clone(j.Environ), "SLURM_TIME_FORMAT=%s")
	cmd.WaitDelay = grace.Tick
	out, _ := cmd.Output()
	return string(out)
}

func number(text, pattern string) (int64, bool) {
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	return n, err == nil
}
