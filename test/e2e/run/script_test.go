//go:build e2e

package run

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// limitDescriptors leaves a DVM's controller few enough that it can keep only one job's streams.
const limitDescriptors = `parent() { cut -d ' ' -f 4 "/proc/$1/stat"; }
	daemon=$(gompi dvm run -n 1 sh -c 'echo $PPID')
	prlimit --pid "$(parent "$(parent "$daemon")")" --nofile=63
	`

const holdOnlyLoan = `gompi dvm run -n 1 sh -c 'touch holding; exec sleep 600' 2>/dev/null &
	until [ -e holding ]; do sleep 0.1; done
	`

// Slurm kills what a batch script has started as soon as SIGTERM has ended the script.
// The jobs must end by themselves: Slurm's kill is two minutes away.
func TestJobsOutliveTheirScript(t *testing.T) {
	eachProctrack(t, func(t *testing.T, c *tc.Cluster) {
		writeFile(t, c.Home+"/input", strings.Repeat("x", 1<<20), 0o644)
		const app = ` --tag-output -x FINALIZE=1 $APP 0 <input; echo the script went on`
		// Slurm kills srun and the head, so its ranks must find each other without that.
		srun := submit(t, c, "srun", `FINALIZE=1 srun --mpi=gompi sh -c 'exec "$APP" 0 </dev/null >>"$LOG"'; echo the script went on`)
		jobs := map[string]batchJob{}
		for name, script := range map[string]string{
			"run":        `gompi run` + app,
			"other host": `gompi run --host n2:2` + app,
			"warned":     `gompi run` + app,
			"dvm":        `gompi dvm start; gompi dvm run` + app,
			"other dvm":  `gompi dvm start --host n2:2; gompi dvm run` + app,
			"full dvm":   `gompi dvm start --host n1:3,n2:1; ` + limitDescriptors + holdOnlyLoan + `gompi dvm run -n 2 --ppn 1` + app,
		} {
			jobs[name] = submit(t, c, name, script)
		}
		piped := submit(t, c, "piped", `gompi run -x FINALIZE=1 $APP 0 2>&1 | cat`)
		slow := submit(t, c, "slow", `gompi run --tag-output -x FINALIZE=1 $APP 0 <input & echo $$ $! >pids; wait; echo the script went on`)

		endScriptSlowly(t, c, c.Home+"/pids")
		piped.scancel()
		srun.scancel()
		for name, j := range jobs {
			if name == "warned" {
				j.scancel("--batch", "--signal=TERM") // as --signal=B:TERM does
			} else {
				j.scancel()
			}
		}
		jobs["slow"] = slow

		piped.want("SIGTERM", "")
		srun.awaitEnd()
		if log := srun.read(".log"); strings.Count(log, " of 2 read 0 bytes") != 2 {
			t.Errorf("want both ranks of srun to finish their first collective, got\n%s", log)
		}
		want := []string{"[0] got SIGTERM", "[0] rank 0 of 2 read 1048576 bytes", "[1] got SIGTERM", "[1] rank 1 of 2 read 0 bytes"}
		for name, j := range jobs {
			j.want("SIGTERM", want[0])
			got := slices.DeleteFunc(strings.Split(j.read(".out"), "\n"), func(line string) bool { return !strings.HasPrefix(line, "[") })
			slices.Sort(got)
			if !slices.Equal(got, want) || strings.Contains(j.read(".out"), "went on") {
				t.Errorf("%s: want the lines %q from a script that has ended, got\n%s", name, want, j.read(".out"))
			}
		}
	})
}

// endScriptSlowly does what a busy cluster may. The launcher's srun dies well before its
// child, and slurmctld is late to act on the script's end. The file names the script and the launcher.
func endScriptSlowly(t *testing.T, c *tc.Cluster, pids string) {
	c.Root(t, "n1", `until [ -s "$1" ]; do sleep 0.1; done; read -r _ launcher <"$1"; kill -KILL $(cat /proc/"$launcher"/task/*/children); sleep 1`, pids)
	c.Root(t, tc.Head, `kill -STOP "$(cat /run/slurmctld.pid)"`)
	c.Root(t, "n1", `read -r script _ <"$1"; kill -TERM "$script"`, pids)
	time.Sleep(grace.SignalSkew + time.Second)
	c.Root(t, tc.Head, `kill -CONT "$(cat /run/slurmctld.pid)"`)
}

// batch runs a script on two nodes to its end, and returns what it printed.
func batch(t *testing.T, c *tc.Cluster, script string) string {
	t.Helper()
	path := writeFile(t, c.Home+"/script", "#!/bin/bash\n"+script, 0o755)
	id := c.Run(t, "sbatch", "--parsable", "--nodelist=n[1-2]", "-n2", "--output=script.out", path).OK(t)
	batchJob{t, c, strings.TrimSpace(id), path}.awaitEnd()
	return c.Run(t, "cat", "script.out").OK(t)
}

func TestStreamsInAScript(t *testing.T) {
	c := borrow(t)
	const checks = `
		echo first; $run -n 1 printf 'half '; echo line
		seq 100000 | $run -n 1 cat | cksum | cmp - <(seq 100000 | cksum)
		{ until [ -e ended ]; do sleep 0.1; done; echo for the next command; } | { $run -n 1 true; touch ended; cat; }; rm ended
		$run -n 1 head -c 1000000 /dev/zero | { sleep 1; wc -c; }
		$run -n 1 yes | { read -r line; echo "$line"; }; echo "exit ${PIPESTATUS[0]}"
		$run -n 1 echo x >/dev/full; echo "exit $?"
		$run -n 1 cat </; echo "exit $?"
		$run -n 1 sh -c 'exit 3'; echo "exit $?"
	`
	const want = "first\nhalf line\nfor the next command\n1000000\n" +
		"y\ngompi: the job's output is incomplete: write /dev/stdout: broken pipe\nexit 141\n" +
		"gompi: the job's output is incomplete: write /dev/stdout: no space left on device\nexit 1\n" +
		"gompi: the job's input is incomplete: read /dev/stdin: is a directory; if it needs none, use --stdin none\nexit 1\n" +
		"gompi: rank 0 on n1 exited with status 3\nexit 3\n"
	got := batch(t, c, `run="gompi run"`+checks+`gompi dvm start >/dev/null; run="gompi dvm run"`+checks+
		`steps() { squeue --noheader --steps --format=%j | grep -c gompi; }; steps; gompi dvm stop
		until [ "$(steps)" = 0 ]; do sleep 0.1; done`)
	if got != want+want+"1\n" {
		t.Errorf("want twice\n%s\nand a step until the DVM has stopped, got\n%s", want, got)
	}
}

// With no SIGTERM from Slurm, a job does not outlive its launcher.
func TestKillsInAScript(t *testing.T) {
	c := borrow(t)
	got := batch(t, c, `
		start() { "$@" -n 1 sh -c 'echo $$ >rank; exec sleep 600' & until [ -s rank ]; do sleep 0.1; done; }
		ended() { while kill -0 "$(cat rank)" 2>/dev/null; do sleep 0.1; done; rm rank; }
		start gompi run; disown; kill -KILL $!; ended
		parent() { cut -d ' ' -f 4 "/proc/$1/stat"; }
		start gompi run; daemon=$(parent "$(cat rank)"); kill -KILL "$(parent "$(parent "$daemon")")"; wait $!; echo "exit $?"; ended

		gompi dvm start >/dev/null
		start gompi dvm run; disown; kill -KILL $!; ended
		dvm() { gompi dvm status --json | sed -n 's/.*"pid": *\([0-9]*\).*/\1/p'; }
		start gompi dvm run --host n1; kill -TERM "$(dvm)"; wait $!; echo "exit $?"; ended

		until gompi dvm start >/dev/null 2>&1; do sleep 0.1; done
		start gompi dvm run; kill -KILL "$(dvm)"; wait $!; echo "exit $?"; ended
	`)
	for _, want := range []string{"gompi: the controller on n1 died, so output may be missing; it was killed, or its allocation ended\nexit 1\nexit 143\n", " is being stopped"} {
		if !strings.Contains(got, want) || strings.Count(got, "gompi: ") != 2 || !strings.HasSuffix(got, "exit 1\n") {
			t.Errorf("want two messages, with %q, got\n%s", want, got)
		}
	}
}

// A queue that would fill the controller's descriptors, even without lent streams.
func TestALongQueueInAScript(t *testing.T) {
	c := borrow(t)
	got := batch(t, c, `
		gompi dvm start >/dev/null
		`+limitDescriptors+`
		gompi dvm run -n 2 sh -c 'touch started; until [ -e queued ]; do sleep 0.1; done' &
		until [ -e started ]; do sleep 0.1; done
		enqueue() { for i in $(seq "$1"); do echo ran | gompi dvm run -n 1 cat || echo failed & done; }
		enqueue 20
		until [ "$(gompi dvm status | grep -c waiting)" = 20 ]; do sleep 0.1; done
		enqueue 50
		touch queued; wait
		gompi dvm stop
	`)
	if got != strings.Repeat("ran\n", 70) {
		t.Errorf("want 70 jobs to run, got\n%s", got)
	}
}
