//go:build e2e

package features_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

var timeLimit = flag.Bool("timelimit", false, "have TestBatchScriptSavesRequeuesAndResumes wait for Slurm's own signal, which takes minutes")

// withSteps stands in for the program, so that no run can end before the test wants it to.
const withSteps = `#!/bin/sh
exec "$PROGRAM" "$@" -steps "$(cat steps)"
`

// A requeuedJob is the example's batch script, in a cluster.
type requeuedJob struct {
	t  *testing.T
	c  *testcluster.Cluster
	id string
}

func (j requeuedJob) write(name, text string) {
	if err := testcluster.WriteFile(filepath.Join(j.c.Home, name), []byte(text), 0o755); err != nil {
		j.t.Fatal(err)
	}
}

func (j requeuedJob) output() string {
	text, _ := os.ReadFile(filepath.Join(j.c.Home, "slurm-"+j.id+".out")) // Slurm makes it when the job starts
	return string(text)
}

// awaitLine waits for a whole line of output, and returns the pattern's submatches.
func (j requeuedJob) awaitLine(pattern string) (match []string) {
	line := regexp.MustCompile("checkpoint: " + pattern + "\n")
	testcluster.Eventually(j.t, "the output "+pattern, func() bool {
		match = line.FindStringSubmatch(j.output())
		return match != nil
	})
	return match
}

func (j requeuedJob) awaitFields(fields ...string) {
	testcluster.Eventually(j.t, fmt.Sprint("a job with ", fields), func() bool {
		shown := j.c.Run(j.t, "scontrol", "show", "job", j.id).OK(j.t)
		for _, field := range fields {
			if !strings.Contains(shown, field+" ") {
				return false
			}
		}
		return true
	})
}

// restart spares a requeued job its two minutes of waiting. slurmd refuses a
// credential that dates from the second in which it revoked the job's last one.
func (j requeuedJob) restart() {
	const clockTick = 50 * time.Millisecond // Slurm reads a coarse clock
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second + clockTick)))
	j.c.Run(j.t, "scontrol", "update", "job="+j.id, "StartTime=now").OK(j.t)
}

func TestBatchScriptSavesRequeuesAndResumes(t *testing.T) {
	t.Parallel()
	script, err := os.ReadFile("../../../examples/checkpoint/life.sbatch")
	if err != nil {
		t.Fatal(err)
	}
	program := example(t, "checkpoint")
	j := requeuedJob{t: t, c: testcluster.Borrow(t)}
	j.write("life.sbatch", string(script))
	j.write("checkpoint", withSteps)
	j.write("steps", "1000000000000")
	stops, limit := 1, "60"
	if *timeLimit {
		stops, limit = 2, "3" // the signal comes after 30 to 60 s
	}
	submit := testcluster.Cmd{Env: []string{"PROGRAM=" + program}, Args: []string{"sbatch", "--parsable", "--time=" + limit, "life.sbatch", "-n=16"}}
	j.id = strings.TrimSpace(j.c.Do(t, submit).OK(t))
	defer func() { t.Log(j.output()) }()

	generation := 0
	for stop := 1; stop <= stops; stop++ {
		j.awaitLine(fmt.Sprintf(`starting at generation %d of \d+`, generation))
		if !*timeLimit {
			j.c.Run(t, "scancel", "--signal=USR1", j.id).OK(t)
		}
		saved := j.awaitLine(fmt.Sprintf(`generations %d to (\d+) on 4 ranks are saved in life.ckpt`, generation))
		generation, _ = strconv.Atoi(saved[1]) // it is digits
		if stop == stops {
			j.write("steps", fmt.Sprint(generation+10))
		}
		j.awaitFields("JobState=PENDING", fmt.Sprint("Restarts=", stop))
		j.restart()
	}
	j.awaitLine(fmt.Sprintf("generations %d to %d on 4 ranks match the serial run", generation, generation+10))
	j.awaitFields("JobState=COMPLETED", fmt.Sprint("Restarts=", stops))
	expectText(t, j.output(), "starting at generation 0 of") // the first run's output is kept
}
