//go:build e2e

package slurm

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestListed(t *testing.T) {
	t.Parallel()
	r := testcluster.Borrow(t).Run(t, "srun", "--mpi=list")
	if !slices.Contains(strings.Fields(r.OK(t)+r.Stderr), "gompi") {
		t.Error(r)
	}
}

// Each script runs twice, with the two values of SLURM_MPI_TYPE, and must do the same.
func TestProgramsWithoutMPIBehaveAsUnderNone(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, script, want string
		code               int
	}{
		{"output", `srun -N2 -n4 --ntasks-per-node=2 -l -m cyclic hostname`, "3: n2", 0},
		{"exit code", `srun -N2 sh -c 'exit $((SLURM_PROCID * 7))'`, "task 1: Exited with exit code 7", 7},
		// Once a task has been killed, srun may exit without reading the other's last lines.
		{"one task dies and the other goes on", `srun -N2 sh -c '[ $SLURM_PROCID = 0 ] && kill -9 $$; sleep 1.5; echo alive >out'
			code=$?; cat out; rm out; exit $code`, "alive", 137},
		{"missing program", `srun -N1 /no/such/program`, "No such file", 2},
		{"input", `echo hello | srun -N2 cat`, "hello", 0},
		{"no unknown child", `srun -N1 sh -c 'exec cat /proc/$$/task/$$/children /proc/sys/kernel/ostype'`, "Linux", 0},
		{"signal mask", `srun -N1 grep -E 'Sig(Blk|Ign)' /proc/self/status`, "SigBlk", 0},
		{"background child", `srun -N1 sh -c 'sleep 2 >/dev/null 2>&1 & echo parent'`, "parent", 0},
		{"batch", `sbatch -Q -N2 -o out.$$ --wrap 'srun hostname; echo end'; until grep -qs end out.$$; do sleep 0.05; done; cat out.$$`, "n2", 0},
		// The input never ends, since script would then type a character whose echo races with the output.
		{"pty", `mkfifo in.$$; script -qec "srun -N1 --pty sh -c 'test -t 0 && echo terminal'" /dev/null <>in.$$`, "terminal", 0},
		{"export none", `SECRET=1 srun -N2 --export=NONE /bin/sh -c 'echo "[$SECRET]"'`, "[]", 0},
		{"nested", `srun -N2 sh -c '[ $SLURM_PROCID = 1 ] || srun --overlap -N2 -n2 hostname'`, "n2", 0},
		{"concurrent", `salloc -Q -N2 -n16 sh -c 'for i in 1 2 3 4 5 6; do srun --overlap -N2 -n2 echo $i & done; wait'`, "6", 0},
		{"tight address space", `ulimit -v 500000; MALLOC_ARENA_MAX=1 srun -N2 hostname`, "n2", 0},
		{"no files", `ulimit -f 0; ulimit -n 64; srun -N2 hostname`, "n2", 0},
		{"bad setting", `GOMPI_STALL_REPORT=soon srun -N2 hostname 2>/dev/null`, "n2", 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Borrow(t)
			var outputs [2][]string
			for i, mpi := range []string{"none", "gompi"} {
				r := c.Do(t, testcluster.Cmd{Args: []string{"bash", "-c", test.script}, Env: []string{"SLURM_MPI_TYPE=" + mpi}})
				if r.Code != test.code || !strings.Contains(r.Stdout+r.Stderr, test.want) {
					t.Fatalf("under %s, want exit code %d and %q, got %v", mpi, test.code, test.want, r)
				}
				outputs[i] = slices.Sorted(strings.Lines(stamps.ReplaceAllString(r.Stdout+r.Stderr, "")))
				c.AssertClean(t)
			}
			if !slices.Equal(outputs[0], outputs[1]) {
				t.Errorf("under none: %q\nunder gompi: %q", outputs[0], outputs[1])
			}
		})
	}
}

var stamps = regexp.MustCompile(`\[20[-\d:.T]+\] ?|StepId=\S+`)

func TestMPIInEveryKindOfStep(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, script string
		sizes        []int
	}{
		{"one rank", `srun -n1 $P`, []int{1}},
		{"batch", `sbatch -Q -N2 -n4 -o out.$$ --wrap "srun $P; echo end"; until grep -qs ^end out.$$; do sleep 0.05; done; cat out.$$`, []int{4}},
		{"pty", `script -qec "srun -N2 -n3 --pty $P" /dev/null`, []int{3}},
		{"export none", `srun -N2 -n4 --export=NONE $P`, []int{4}},
		{"wrapper", `srun -N2 -n4 sh -c "$P; true"`, []int{4}},
		{"nested", `srun -N2 -n4 sh -c '[ $SLURM_PROCID != 3 ] || srun --overlap -N2 -n3 $P; exec $P'`, []int{3, 4}},
		{"concurrent", `salloc -Q -N2 -n16 sh -c 'for n in 2 3 4 5 6 7; do srun --overlap -N2 -n$n $P & done; wait'`, []int{2, 3, 4, 5, 6, 7}},
		{"soft address space limit", `ulimit -Sv 500000; MALLOC_ARENA_MAX=1 srun -N2 --propagate=NONE $P`, []int{2}},
		{"settings of the Go runtime", `GODEBUG=inittrace=1 srun -N2 env -u GODEBUG $P`, []int{2}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			r := testcluster.Borrow(t).Do(t, testcluster.Cmd{
				Args: []string{"bash", "-c", test.script},
				Env:  []string{"SLURM_MPI_TYPE=gompi", "P=" + subject.Go.Program(t) + " loop 1"},
			})
			for _, size := range test.sizes {
				subject.Succeeded(t, r, size)
			}
			if r.Stderr != "" {
				t.Error(r)
			}
		})
	}
}

func TestAsTheDefaultWithinAPortRange(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Config{Nodes: 2, Conf: []string{"MpiDefault=gompi", "SrunPortRange=60001-60020"}})
	gate := subject.NewGate(c)
	job := subject.Job{Gate: gate, Process: c.Start(t, testcluster.Cmd{Args: []string{"srun", "-N2", "-n4", subject.Go.Program(t), "wait", string(gate)}})}
	job.WaitOutput(t, "ready", 4)
	if out := c.Root(t, testcluster.Head, "ss -Htnp 'sport >= :60001 and sport <= :60020'"); strings.Count(out, `"gompid"`) != 2 {
		t.Errorf("want both nodes joined at a port in the range, got:\n%s", out)
	}
	job.Finish(t)

	c.Root(t, testcluster.Head, "scontrol reconfigure") // which unloads and reloads the plugin
	subject.Succeeded(t, c.Do(t, subject.Go.Srun(t, "-N2", "loop", "1")), 2)
	c.Root(t, "n1", "grep @gompi-loaded/ /proc/net/unix")
	c.AssertClean(t)
}

func TestOneServerPerNodeAsTheUser(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	job := subject.Go.Waiting(t, c)
	id := testcluster.User.ID()
	for _, host := range []string{testcluster.Head, "n1", "n2"} {
		found := subject.Find(c, host, "gompid")
		if len(found) != 1 {
			t.Fatalf("want one gompid on %s, got %v", host, found)
		}
		got := c.Root(t, host, `grep -E '^(Uid|Gid|CapEff)' /proc/$1/status`, fmt.Sprint(found[0].PID))
		if want := fmt.Sprintf("Uid:\t%d\t%[1]d\t%[1]d\t%[1]d\nGid:\t%[1]d\t%[1]d\t%[1]d\t%[1]d\nCapEff:\t0000000000000000\n", id); got != want {
			t.Errorf("gompid on %s has\n%swant\n%s", host, got, want)
		}
	}
	job.Finish(t)
}
