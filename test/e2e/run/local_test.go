//go:build e2e

package run

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

func TestLocalJob(t *testing.T) {
	c := borrow(t)
	want := worldLines("head", "head", "head", "head")
	wantLines(t, c.Run(t, gompiRun("-n", "4", world(t))...), want...)
	wantLines(t, c.Run(t, gompiRun("-np", "1", world(t), ":", "-np", "3", world(t))...), want...)

	link := c.Home + "/mpiexec"
	if err := os.Symlink(c.Prefix+"/bin/gompi", link); err != nil {
		t.Fatal(err)
	}
	defer os.Remove(link)
	wantLines(t, c.Run(t, link, "-n", "4", world(t)), want...)
}

func TestPrograms(t *testing.T) {
	c := borrow(t)
	script := `echo $0 $PMIX_RANK $PWD $(pwd -P) $ALL ${ONE-none} $INHERITED`
	wantLines(t, c.Do(t, tc.Cmd{Env: []string{"INHERITED=i"}, Args: gompiRun(
		"-x", "ALL=a", "-env", "ONE", "1", "-wdir", "/usr", "sh", "-c", script, "first", ":", "-n", "2", "sh", "-c", script, "second")}),
		"first 0 /usr /usr a 1 i",
		fmt.Sprintf("second 1 %s %[1]s a none i", c.Home),
		fmt.Sprintf("second 2 %s %[1]s a none i", c.Home))
}

func TestRanksHaveTheUsualTimers(t *testing.T) {
	c := borrow(t)
	wantLines(t, c.Run(t, gompiRun("-n", "2", "cat", "/proc/self/timerslack_ns")...), "50000", "50000")
}

// The servers of a few hosts talk through the controller, and those of many connect to each other.
func TestFewAndManyHosts(t *testing.T) {
	c := borrow(t)
	for _, hosts := range []int{8, 9} {
		r := c.Run(t, gompiRun("--launcher", "local", "--host", fmt.Sprintf("h[1-%d]", hosts), world(t))...)
		if want := fmt.Sprintf(" sum %d\n", hosts*(hosts-1)/2); strings.Count(r.OK(t), want) != hosts {
			t.Errorf("want %d lines that end in %q, got %v", hosts, want, r)
		}
	}
}

func TestBinding(t *testing.T) {
	c := borrow(t)
	// By default there is one rank for each CPU.
	out := c.Run(t, gompiRun("--bind-to", "hwthread", "sed", "-n", "s/^Cpus_allowed_list:\t//p", "/proc/self/status")...).OK(t)
	cpus := slices.Compact(slices.Sorted(strings.Lines(out)))
	if len(cpus) != runtime.NumCPU() || strings.ContainsAny(out, ",-") {
		t.Errorf("want each rank on one CPU of its own, got %q", out)
	}
}

func TestInputAndOutputAreExact(t *testing.T) {
	c := borrow(t)
	data := make([]byte, 8<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	// Only rank 0 has input.
	if out := c.Do(t, tc.Cmd{Args: gompiRun("-n", "3", "cat"), Stdin: bytes.NewReader(data)}).OK(t); out != string(data) {
		t.Errorf("%d bytes went through cat, and %d different ones came out", len(data), len(out))
	}
	if out := c.Run(t, "sh", "-c", "echo kept | { gompi run -n 1 --stdin none cat; echo then; cat; }").OK(t); out != "then\nkept\n" {
		t.Errorf("with --stdin none: %q", out)
	}
}

func TestLinesStayWhole(t *testing.T) {
	c := borrow(t)
	const ranks, lines = 4, 50000
	// awk writes to a pipe in blocks that end in the middle of a line.
	r := c.Run(t, gompiRun("-n", fmt.Sprint(ranks), "--tag-output", "awk",
		fmt.Sprintf(`BEGIN { for (i = 0; i < %d; i++) print "line", i, "of", ENVIRON["PMIX_RANK"]; printf "end" >"/dev/stderr" }`, lines))...)
	var next [ranks]int
	for line := range strings.Lines(r.OK(t)) {
		rank := int(line[1]-'0') % ranks
		if want := fmt.Sprintf("[%d] line %d of %[1]d\n", rank, next[rank]); line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
		next[rank]++
	}
	if next != [ranks]int{lines, lines, lines, lines} {
		t.Errorf("the ranks gave %v lines", next)
	}
	wantLines(t, tc.Result{Stdout: r.Stderr}, "[0] end", "[1] end", "[2] end", "[3] end")
}

func TestTerminal(t *testing.T) {
	tc.Need(t, "script")
	c := borrow(t)
	keys, keyboard, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer keys.Close()
	defer keyboard.Close()
	// A background job must neither stop nor take the line that is typed ahead.
	session := writeFile(t, c.Home+"/session", `set -m
		until read -t 0; do sleep 0.05; done
		gompi run -n 1 sleep 0.3 & wait $! && read -r ahead && echo "background left $ahead"
		gompi run -n 1 sh -c 'printf "Name? "; read name; echo "hello $name"; exec sleep 600' : sleep 600`, 0o644)
	p := c.Start(t, tc.Cmd{Args: []string{"script", "-qec", "exec bash " + session, "/dev/null"}, Stdin: keys})
	for _, step := range [][2]string{{"this\n", "background left this"}, {"", "Name? "}, {"Ada\n", "hello Ada"}, {"\x03", "^C"}} {
		fmt.Fprint(keyboard, step[0])
		p.WaitOutput(t, step[1], 1)
	}
	if r := p.Wait(t); r.Code != 130 {
		t.Errorf("after Ctrl-C: %v", r)
	}
}

func TestRareSignalsAreForwarded(t *testing.T) {
	c := borrow(t)
	// The ranks idle in read, since bash can miss a SIGWINCH on its way into wait.
	const script = `for s in 26 30 11 23 27 28 34 35 64; do trap "echo got $s." $s; done
		exec 9<> <(:); echo ready; while :; do read -r -t 0.1 -u 9; done`
	p := c.Start(t, tc.Cmd{Args: gompiRun("-n", "2", "bash", "-c", script)})
	p.WaitOutput(t, "ready", 2)
	for _, sig := range []syscall.Signal{syscall.SIGVTALRM, syscall.SIGPWR, syscall.SIGSEGV, syscall.SIGURG, syscall.SIGPROF, syscall.SIGWINCH, 34, 35, 64} {
		c.Root(t, tc.Head, `kill -"$1" "$2"`, fmt.Sprintf("%d", sig), process(t, c, tc.Head, "run"))
		p.WaitOutput(t, fmt.Sprintf("got %d.", sig), 2)
	}
	_ = p.Signal(syscall.SIGTERM)
	if r := p.Wait(t); strings.Count(r.Stdout, "got") != 18 {
		t.Errorf("want each signal once in each rank, got %v", r)
	}
}

func TestSignals(t *testing.T) {
	c := borrow(t)
	start := func(script string) *tc.Process {
		p := c.Start(t, tc.Cmd{Args: gompiRun("-n", "2", "sh", "-c", script+"; echo ready; while :; do sleep 600 >&- 2>&- & wait; done")})
		p.WaitOutput(t, "ready", 2)
		return p
	}
	send := func(p *tc.Process, sig syscall.Signal) {
		if err := p.Signal(sig); err != nil {
			t.Fatal(err)
		}
	}

	p := start(`trap 'echo usr1' USR1; trap 'echo saved; exit 0' TERM`)
	send(p, syscall.SIGUSR1)
	p.WaitOutput(t, "usr1", 2)
	for _, step := range []struct {
		sig     syscall.Signal
		stopped int
	}{{syscall.SIGTSTP, 3}, {syscall.SIGCONT, 0}} {
		send(p, step.sig)
		tc.Eventually(t, fmt.Sprint(step.stopped, " of gompi and its ranks are stopped"), func() bool {
			return step.stopped == len(slices.DeleteFunc(c.Processes(tc.Head), func(p tc.Proc) bool {
				return p.State != "T" || p.Name != "gompi" && (p.Name != "sh" || !isGroupLeader(c, p))
			}))
		})
	}
	send(p, syscall.SIGTERM)
	wantLines(t, p.Wait(t), "ready", "ready", "usr1", "usr1", "saved", "saved")

	p = start(`trap '' INT`)
	tc.Eventually(t, "a repeated Ctrl-C kills the ranks", func() bool {
		_ = p.Signal(syscall.SIGINT)
		return !slices.ContainsFunc(c.Processes(tc.Head), func(p tc.Proc) bool { return p.Name == "sh" })
	})
	if r := p.Wait(t); r.Code != 130 || r.Stderr != "" {
		t.Errorf("after Ctrl-C twice: %v", r)
	}

	p = c.Start(t, tc.Cmd{Args: gompiRun("-n", "3", world(t), "wait")})
	p.WaitOutput(t, "sum", 3)
	send(p, syscall.SIGINT)
	if r := p.Wait(t); r.Code != 130 || r.Stderr != "" {
		t.Errorf("an MPI job after Ctrl-C: %v", r)
	}
}

// isGroupLeader tells a rank from a shell that it has just forked.
func isGroupLeader(c *tc.Cluster, p tc.Proc) bool {
	stat, _ := os.ReadFile(c.Path(tc.Head, fmt.Sprintf("/proc/%d/stat", p.PID)))
	fields := strings.Fields(string(stat))
	return len(fields) > 4 && fields[4] == fields[0]
}
