//go:build e2e

package slurm

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/version"
	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// stepLine spells out format 1, which later releases must keep.
type stepLine struct {
	Format  int      `json:"format"`
	Step    string   `json:"step"`
	Library string   `json:"library"`
	Release string   `json:"release"`
	Ranks   int      `json:"ranks"`
	Startup *float64 `json:"startup_ms"`
	Outcome string   `json:"outcome"`
	Cause   string   `json:"cause"`
}

// loggingCluster is a cluster with step_log on.
type loggingCluster struct {
	*testcluster.Cluster
	seen map[string]bool // lines of earlier steps
}

func startLogging(t *testing.T, cfg testcluster.Config) loggingCluster {
	t.Helper()
	cfg.Nodes = 3
	c := loggingCluster{testcluster.Start(t, cfg), map[string]bool{}}
	for _, node := range c.Nodes {
		c.Root(t, node, "echo step_log = on >/etc/gompi/gompi.conf")
	}
	return c
}

// newLines waits for the steps to be gone, and reads the logs with the manual's command.
func (c loggingCluster) newLines(t *testing.T) (lines []string) {
	t.Helper()
	c.AssertClean(t)
	manual, err := os.ReadFile("../../../docs/admin/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	sed := string(regexp.MustCompile(`sed -n '.*'`).Find(manual))
	for line := range strings.Lines(c.Root(t, testcluster.Head, sed+` "$@"`, c.LogPath("n1"), c.LogPath("n2"), c.LogPath("n3"))) {
		if !c.seen[line] {
			lines = append(lines, line)
		}
	}
	for _, line := range lines {
		c.seen[line] = true
	}
	return lines
}

// expect checks that there is just one new line, and matches its "LIBRARY|RELEASE|RANKS|OUTCOME|CAUSE".
func (c loggingCluster) expect(t *testing.T, pattern string) stepLine {
	t.Helper()
	lines := c.newLines(t)
	var l stepLine
	if len(lines) != 1 || json.Unmarshal([]byte(lines[0]), &l) != nil {
		t.Fatalf("want one line for %q, got %q", pattern, lines)
	}
	got := fmt.Sprintf("%s|%s|%d|%s|%s", l.Library, l.Release, l.Ranks, l.Outcome, l.Cause)
	if l.Format != 1 || !regexp.MustCompile(`^\d+\.\d+$`).MatchString(l.Step) || !regexp.MustCompile("^"+pattern+"$").MatchString(got) {
		t.Errorf("want %q, got %s", pattern, lines[0])
	}
	return l
}

var withSpank = testcluster.Config{Files: map[string]string{"plugstack.conf": "required spank_gompi.so\n"}}

var goLibrary = `gompi\|` + regexp.QuoteMeta(version.Release)

func TestAStepsLineNamesItsLibrary(t *testing.T) {
	t.Parallel()
	c := startLogging(t, withSpank)
	for library, m := range map[string]subject.MPI{goLibrary: subject.Go, `Open MPI\|4\.1`: subject.OpenMPI, `MPICH family\|so\.12[.\d]*`: subject.MPICH} {
		r := c.Do(t, m.Srun(t, subject.Layout, "loop", "1"))
		subject.Succeeded(t, r, 4)
		l := c.expect(t, library+`\|4\|ok\|`)
		if l.Startup == nil || *l.Startup <= 0 || *l.Startup > r.Elapsed.Seconds()*1000 {
			t.Errorf("%s: a step of %v has %+v", m.Name, r.Elapsed, l)
		}
	}
	c.Srun(t, "-N3", "true").OK(t)
	if l := c.expect(t, `\|\|3\|ok\|`); l.Startup != nil {
		t.Errorf("a step without MPI started up in %v ms", *l.Startup)
	}
	c.Srun(t, "-wn1", "true", ":", "-wn2", "true").OK(t)
	c.expect(t, `\|\|2\|ok\|`)
}

func TestOnlyTheSiteTurnsTheStepsLineOnOrOff(t *testing.T) {
	t.Parallel()
	c := startLogging(t, testcluster.Config{})
	c.Run(t, "env", "GOMPI_STEP_LOG=off", "GOMPI_CONF=/dev/null", "srun", "--mpi=gompi", "-wn1", "true").OK(t)
	c.expect(t, `\|\|1\|ok\|`)
	c.Root(t, "n1", "rm /etc/gompi/gompi.conf")
	c.Run(t, "env", "GOMPI_STEP_LOG=on", "srun", "--mpi=gompi", "-wn1", "true").OK(t)
	if lines := c.newLines(t); len(lines) > 0 {
		t.Errorf("got %q", lines)
	}
}

func TestAFailedStepHasOneLine(t *testing.T) {
	t.Parallel()
	c := startLogging(t, withSpank)
	const text = "é\"},\"outcome\":\"ok\n[2026-01-01T00:00:00.000] [1.0] gompi-step: {}"
	c.Srun(t, "-N2", testcluster.GoProgram(t, "./testdata/abort"), text)
	c.expect(t, goLibrary+`\|2\|failed\|rank 1 on n2 .*é"},"outcome":"ok.*gompi-step: {}.*`)

	c.Do(t, subject.Go.Srun(t, subject.Layout, "killed"))
	c.expect(t, goLibrary+`\|4\|failed\|rank 3 on n2 was killed by signal 9.*`)

	c.Srun(t, "-N2", "sh", "-c", `"$0" loop 1; exit "$SLURM_PROCID"`, subject.Go.Program(t))
	c.expect(t, goLibrary+`\|2\|failed\|rank 1 on n2 exited with status 1`)

	// The step fails long after its first nodes have left it.
	gate := subject.NewGate(c.Cluster)
	const lastFails = `[ "$SLURM_PROCID" = 2 ] || exit 0; echo ready; until [ -e "$0" ]; do sleep 0.1; done; exit 3`
	job := c.Start(t, testcluster.Cmd{Args: []string{"srun", "--mpi=gompi", "-N3", "sh", "-c", lastFails, string(gate)}})
	job.WaitOutput(t, "ready", 1)
	testcluster.Eventually(t, "n1 and n2 to leave", func() bool {
		return len(subject.Find(c.Cluster, "n1", "gompid"))+len(subject.Find(c.Cluster, "n2", "gompid")) == 0
	})
	gate.Open(t)
	job.Wait(t)
	c.expect(t, `\|\|3\|failed\|rank 2 on n3 exited with status 3`)
}

// With neither the SPANK plugin nor a pidfd, slurmstepd nearly always reaps a task before the server can read its status.
func TestAFailedStepIsNotOKWhenItsStatusIsMissed(t *testing.T) {
	t.Parallel()
	c := startLogging(t, testcluster.Config{DaemonPrefix: testcluster.OldKernel(t, "no-pidfd")})
	// The failing rank is not its node's last: the others wait until it has been reaped.
	const script = `if [ "$SLURM_PROCID" = "$0" ]; then echo $$ >"pid$0"; exit 3; fi
		[ $((SLURM_PROCID / 2)) = $(($0 / 2)) ] || exit 0
		until [ -s "pid$0" ] && [ ! -e "/proc/$(cat "pid$0")" ]; do sleep 0.1; done`
	for _, rank := range []string{"0", "2"} {
		c.Srun(t, "-N2", "--ntasks-per-node=2", "-n4", "sh", "-c", script, rank)
		c.expect(t, `\|\|4\|(failed\|rank `+rank+` on n. exited with status 3|unknown\|the exit status of rank . on n. was not seen.*)`)
	}
}

func TestAKilledStepHasOneLine(t *testing.T) {
	t.Parallel()
	c := startLogging(t, testcluster.Config{})
	scancel := func(args ...string) { c.Run(t, append([]string{"scancel"}, args...)...).OK(t) }
	for _, test := range []struct {
		kill    func()
		outcome string
	}{
		{func() { scancel(subject.JobID(t, c.Cluster) + ".0") }, `killed\|.*killed.*`},
		{func() { scancel("--signal=TERM", subject.JobID(t, c.Cluster)) }, `killed\|.*SIGTERM.*`},
		{func() { subject.Signal(t, c.Cluster, "n1", "gompid", "KILL") }, `killed\|gompid on n1 was killed.*`},
		{func() { subject.Signal(t, c.Cluster, "n2", "gompid", "KILL") }, `failed\|gompid on n2 .*died.*`},
		{func() { subject.Signal(t, c.Cluster, testcluster.Head, "gompid", "KILL") }, `failed\|.*head.*`},
	} {
		job := subject.Go.Waiting(t, c.Cluster)
		test.kill()
		job.Wait(t)
		c.expect(t, goLibrary+`\|4\|`+test.outcome)
	}

	// Cancelling a batch job kills srun and the head too.
	id := strings.TrimSpace(c.Run(t, "sbatch", "--parsable", "-N2", "--output=out", "--wrap=srun --mpi=gompi sh -c 'echo ready; exec sleep 100'").OK(t))
	testcluster.Eventually(t, "the step to run", func() bool {
		out, _ := os.ReadFile(c.Home + "/out")
		return strings.Count(string(out), "ready") == 2
	})
	scancel(id)
	c.expect(t, `\|\|2\|killed\|.+`)
}
