//go:build e2e

package slurm

import (
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// What each level adds to the log of a healthy step.
var logLevels = []struct {
	name string
	adds []string
}{
	{"info", nil},
	{"debug", []string{`joined the head .* after \d`, `server done after \d`, `uses Open MPI 4`}},
	{"debug2", []string{`rank 3: init with libpmix 4`, `fence 2 .*done`}},
	{"debug3", []string{`rank 3: commit`}},
}

// checkLog checks the lines of node n2 at logLevels[level].
func checkLog(t *testing.T, level int, lines []string) {
	t.Helper()
	text := strings.Join(lines, "\n")
	for i, l := range logLevels {
		for _, pattern := range l.adds {
			if found := regexp.MustCompile(pattern).MatchString(text); found != (i <= level) {
				t.Errorf("%q belongs to %s, but found is %v in:\n%s", pattern, l.name, found, text)
			}
		}
	}
	if level == 0 && len(lines) > 0 || level == 1 && len(lines) > 15 {
		t.Errorf("too many lines:\n%s", text)
	}
}

func TestSlurmdLogFollowsSlurmdDebug(t *testing.T) {
	t.Parallel()
	for i, level := range logLevels {
		t.Run(level.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Config{Nodes: 2, Conf: []string{"SlurmdDebug=" + level.name}})
			subject.Succeeded(t, c.Do(t, subject.OpenMPI.Srun(t, subject.Layout, "loop", "1")), 4)
			c.AssertClean(t)
			lines := regexp.MustCompile(`\[1\.0\] (debug\d?: +)?gompi: .*`).FindAllString(c.Log(t, "n2"), -1)
			checkLog(t, i, lines)
			if i > 0 && !strings.Contains(strings.Join(lines, "\n"), "[1.0] "+level.name+":") {
				t.Errorf("no line is marked %s: %q", level.name, lines)
			}
		})
	}
}

func TestUsersGetTheSameWithGOMPI_DEBUG(t *testing.T) {
	t.Parallel()
	for i, level := range logLevels {
		t.Run(level.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			cmd := subject.OpenMPI.Srun(t, subject.Layout, "loop", "1")
			cmd.Env = append(cmd.Env, "GOMPI_DEBUG="+level.name)
			r := c.Do(t, cmd)
			r.OK(t)
			checkLog(t, i, regexp.MustCompile(`gompi: server on n2: .*`).FindAllString(r.Stderr, -1))
			if lines := subject.Messages(c.Log(t)); len(lines) > 0 {
				t.Errorf("a user's setting reached slurmd.log: %q", lines)
			}
		})
	}
}
