//go:build e2e

package run

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// Slurm signals every process of a step with linuxproc, only its tasks with cgroup,
// and their process groups with pgid.
func eachProctrack(t *testing.T, test func(t *testing.T, c *tc.Cluster)) {
	t.Parallel()
	for _, proctrack := range []string{"linuxproc", "cgroup", "pgid"} {
		t.Run(proctrack, func(t *testing.T) {
			t.Parallel()
			test(t, startCluster(t, proctrack))
		})
	}
}

func startCluster(t *testing.T, proctrack string) *tc.Cluster {
	config := tc.Config{Nodes: 2, CPUs: 64, Conf: []string{"ProctrackType=proctrack/" + proctrack, "KillWait=120"}}
	if proctrack == "cgroup" {
		if err := tc.CgroupsAvailable(); err != nil {
			t.Skip(err)
		}
	}
	return tc.Start(t, config)
}

// A batchJob runs testdata/checkpoint on two nodes.
type batchJob struct {
	t        *testing.T
	c        *tc.Cluster
	id, name string
}

// submit starts script, in which $APP is the program, and waits for its ranks.
func submit(t *testing.T, c *tc.Cluster, name, script string) batchJob {
	name = c.Home + "/" + name
	app := "APP=" + tc.GoProgram(t, "./testdata/checkpoint")
	id := c.Do(t, tc.Cmd{
		Args: []string{"sbatch", "--parsable", "-N2", "-n2", "--mem=10", "--output=" + name + ".out", "--wrap", script},
		Env:  []string{app, "LOG=" + name + ".log"},
	}).OK(t)
	j := batchJob{t, c, strings.TrimSpace(id), name}
	j.await("ready")
	return j
}

func (j batchJob) read(suffix string) string {
	text, _ := os.ReadFile(j.name + suffix)
	return string(text)
}

func (j batchJob) await(text string) {
	tc.Eventually(j.t, fmt.Sprintf("both ranks of %s log %q", j.name, text), func() bool { return strings.Count(j.read(".log"), text) >= 2 })
}

func (j batchJob) scancel(options ...string) {
	j.c.Run(j.t, append(append([]string{"scancel"}, options...), j.id)...).OK(j.t)
}

func (j batchJob) awaitEnd() {
	j.t.Helper()
	tc.Eventually(j.t, j.name+" ends", func() bool { return j.c.Run(j.t, "squeue", "--noheader", "--jobs", j.id).Stdout == "" })
}

// want waits for the job's end, and checks what each rank got before it saved, and the job's output unless that is empty.
func (j batchJob) want(signals, output string) {
	j.t.Helper()
	j.awaitEnd()
	log, out := j.read(".log"), j.read(".out")
	out = strings.Replace(out, "gompi: ranks 0-1 on n[1-2] exited with status 7\n", "", 1)
	out = regexp.MustCompile(`gompi: after SIGTERM, rank 1 on n2 exited .*; the other ranks go on .*\n`).ReplaceAllString(out, "")
	wrongOutput := output != "" && (!strings.Contains(out, output) || strings.Contains(out, "gompi:"))
	if strings.Count(log, "saved after ["+signals+"]\n") != 2 || wrongOutput {
		j.t.Errorf("%s: want two ranks saved after [%s], and %q with no other message; got\n%s\n%s", j.name, signals, output, log, out)
	}
}

// awaitSentinels waits for count sentinels that are not among old, and returns all. Each is known by
// the cat that it starts once its traps are set. With no sentinel, a signal may reach the ranks twice.
func awaitSentinels(t *testing.T, c *tc.Cluster, old []string, count int) (all []string) {
	t.Helper()
	tc.Eventually(t, fmt.Sprint(count, " new sentinels"), func() bool {
		all = nil
		for _, node := range c.Nodes {
			for _, p := range c.Processes(node) {
				if p.Args[0] == "/bin/cat" {
					all = append(all, fmt.Sprint(node, ":", p.PID))
				}
			}
		}
		isOld := func(id string) bool { return slices.Contains(old, id) }
		return len(slices.DeleteFunc(slices.Clone(all), isOld)) >= count
	})
	return all
}

func TestSlurmSignalsReachRanksOnce(t *testing.T) {
	eachProctrack(t, func(t *testing.T, c *tc.Cluster) {
		const status = `; echo "exit $?"`
		const forwarding = ` & p=$!; trap 'kill $p' TERM; wait $p; trap : TERM; wait $p` + status
		jobs := map[string]batchJob{}
		for name, script := range map[string]string{
			"steps":     `gompi run $APP 7` + status,
			"dvm steps": `gompi dvm start; gompi dvm run $APP 7` + status,
			"wrapped":   `gompi run sh -c '"$0" 0; true' $APP` + status,
			"batch":     `exec gompi run $APP 0`,
			"full":      `trap : TERM; gompi run $APP 0` + status,
			"trapped":   `trap : TERM; gompi run $APP 7` + status,
			"forwarded": `gompi run $APP 7` + forwarding,
			"dvm":       `trap : TERM; gompi dvm start; gompi dvm run $APP 7` + status,
			"piped":     `trap : TERM; gompi run $APP 0 2>&1 | cat`,
		} {
			jobs[name] = submit(t, c, name, script)
		}
		sentinels := awaitSentinels(t, c, nil, len(jobs)*len(c.Nodes))
		for _, sig := range []string{"36", "USR1", "USR2", "INT", "HUP", "QUIT"} {
			for _, name := range []string{"steps", "dvm steps"} {
				jobs[name].scancel("--signal=" + sig)
			}
			for _, name := range []string{"steps", "dvm steps"} {
				jobs[name].await("got SIG" + sig)
			}
			if path.Base(t.Name()) == "linuxproc" { // the signal has ended those of both jobs
				sentinels = awaitSentinels(t, c, sentinels, 2*len(c.Nodes))
			}
		}
		jobs["batch"].scancel("--batch", "--signal=USR1")
		jobs["batch"].await("got SIGUSR1")

		jobs["steps"].scancel("--signal=TERM")
		jobs["dvm steps"].scancel("--signal=TERM")
		jobs["wrapped"].scancel("--signal=TERM")
		jobs["batch"].scancel("--batch", "--signal=TERM")
		jobs["full"].scancel("--full", "--signal=TERM")
		for _, name := range []string{"trapped", "forwarded", "dvm", "piped"} {
			jobs[name].scancel()
		}

		const all = "SIG36 SIGUSR1 SIGUSR2 SIGINT SIGHUP SIGQUIT SIGTERM"
		jobs["steps"].want(all, "exit 7")
		jobs["dvm steps"].want(all, "exit 7")
		jobs["wrapped"].want("SIGTERM", "") // the programs outlast their scripts
		jobs["batch"].want("SIGUSR1 SIGTERM", "done")
		jobs["full"].want("SIGTERM", "exit 0")
		for _, name := range []string{"trapped", "forwarded", "dvm"} {
			jobs[name].want("SIGTERM", "exit 7")
		}
		jobs["piped"].want("SIGTERM", "") // the signal may kill cat
	})
}

// The ranks are scripts here, since a Go program cannot take these signals.
func TestSignalsThatGoKeepsReachRanksOnce(t *testing.T) {
	eachProctrack(t, func(t *testing.T, c *tc.Cluster) {
		rank := writeFile(t, c.Home+"/rank", `#!/bin/bash
			exec >>"$LOG"
			for sig in URG WINCH PROF 34; do trap "got+=($sig); echo got $sig" $sig; done
			trap 'echo "saved after [${got[*]}]"; exit' USR1
			exec 9<> <(:)
			echo ready
			while :; do read -r -t 0.1 -u 9; done`, 0o755)
		const status = `; echo "exit $?"`
		jobs := map[string]batchJob{}
		for name, script := range map[string]string{
			"steps": `gompi run ` + rank + status,
			"dvm":   `gompi dvm start; gompi dvm run ` + rank + status,
			"srun":  `srun --mpi=gompi ` + rank + status,
			"batch": `exec gompi run ` + rank,
		} {
			jobs[name] = submit(t, c, name, script)
		}
		for _, sig := range []string{"URG", "WINCH", "PROF", "34", "USR1"} {
			awaitSentinels(t, c, nil, (len(jobs)-1)*len(c.Nodes)) // srun has none
			number := cmp.Or(int(unix.SignalNum("SIG"+sig)), 34)  // scancel knows few names
			for name, j := range jobs {
				options := []string{fmt.Sprint("--signal=", number)}
				if name == "batch" {
					options = append(options, "--batch")
				}
				j.scancel(options...)
			}
			for _, j := range jobs {
				if sig != "USR1" {
					j.await("got " + sig)
				}
			}
			time.Sleep(2 * grace.SignalHold) // for a second copy to come
		}
		for name, j := range jobs {
			output := "exit 0"
			if name == "batch" {
				output = ""
			}
			j.want("URG WINCH PROF 34", output)
		}
	})
}

// With cgroups, the end of the batch script kills srun and the head.
func TestRanksUnderSrunOutliveTheScript(t *testing.T) {
	t.Parallel()
	j := submit(t, startCluster(t, "cgroup"), "srun", `srun --mpi=gompi $APP 0; true`)
	j.scancel()
	j.want("SIGTERM", "")
}

// No kill follows scancel --signal, so gompi must end a job that has lost a rank.
func TestFailureAfterATermWarningEndsTheJob(t *testing.T) {
	t.Parallel()
	c := tc.Start(t, tc.Config{Nodes: 2, CPUs: 64, Conf: []string{"KillWait=2"}})
	var jobs []batchJob
	for _, launcher := range []string{"gompi run", "srun --mpi=gompi"} {
		jobs = append(jobs, submit(t, c, strings.Fields(launcher)[0], `STUCK=1 `+launcher+` $APP 3; echo "exit $?"`))
	}
	near := submit(t, c, "near", `scontrol update job=$SLURM_JOB_ID TimeLimit=10; STUCK=1 srun --mpi=gompi $APP 3`)
	for _, j := range append(jobs, near) {
		j.scancel("--signal=TERM")
	}
	const cause = "rank 1 on n2 exited with status 3 without finalizing"
	want := []string{
		"gompi: after SIGTERM, " + cause + "; the other ranks go on for at most 5s, to save their work\n",
		"gompi: " + cause + " while rank 0 waits for it; ending ",
		"exit 3\n",
	}
	for _, j := range jobs {
		tc.Eventually(t, j.name+" ends", func() bool { return strings.Contains(j.read(".out"), "\nexit ") })
		for _, line := range want {
			if out := j.read(".out"); strings.Count(out, line) != 1 {
				t.Errorf("%s: want %q once in\n%s", j.name, line, out)
			}
		}
	}
	tc.Eventually(t, "a job near its limit gets the time until then", func() bool {
		return regexp.MustCompile(`go on for at most (9|10|11)m`).MatchString(near.read(".out"))
	})
	if out := near.read(".out"); strings.Contains(out, "; ending") {
		t.Errorf("a job near its limit was ended early:\n%s", out)
	}
	near.scancel("--signal=KILL")
}

// A warning by --signal=B:TERM must not make the time limit's SIGTERM a request to kill.
func TestASecondTermInSlurmKillsNothing(t *testing.T) {
	c := borrow(t)
	j := submit(t, c, "twice", `exec gompi run $APP 0`)
	j.scancel("--batch", "--signal=TERM")
	j.await("got SIGTERM")
	j.scancel("--batch", "--signal=TERM")
	j.await("saved after")
}

func TestRanksOfAKilledLauncherEndInSlurm(t *testing.T) {
	c := borrow(t)
	for _, launch := range []string{"gompi run", "gompi dvm start; gompi dvm run"} {
		p := c.Start(t, tc.Cmd{Args: append(slices.Clone(salloc), "sh", "-c",
			launch+` sh -c 'echo ready; exec tail -f /dev/null'; until [ -e go ]; do sleep 0.1; done`)})
		p.WaitOutput(t, "ready", 4)
		c.Root(t, tc.Head, `kill -KILL "$1"`, process(t, c, tc.Head, "run"))
		tc.Eventually(t, "the ranks end while the allocation lasts", func() bool {
			for _, proc := range append(c.Processes("n1"), c.Processes("n2")...) {
				if proc.Name == "tail" {
					return false
				}
			}
			return true
		})
		release := writeFile(t, c.Home+"/go", "", 0o644)
		p.Wait(t).OK(t)
		os.Remove(release)
	}
}

func TestSignalToEveryGompiProcess(t *testing.T) {
	c := borrow(t)
	p := c.Start(t, tc.Cmd{Args: gompiRun("-n", "2", tc.GoProgram(t, "./testdata/checkpoint"), "0"), Env: []string{"LOG=/dev/stdout", "SLURM_JOB_ID=1"}})
	p.WaitOutput(t, "ready", 2)
	c.Root(t, tc.Head, `kill "$@"`, process(t, c, tc.Head, "daemon"), process(t, c, tc.Head, "guard"), process(t, c, tc.Head, "run"))
	if r := p.Wait(t); r.Code != 0 || strings.Count(r.Stdout, "saved after [SIGTERM]") != 2 {
		t.Errorf("want each rank to save after one SIGTERM, got %v", r)
	}
}
