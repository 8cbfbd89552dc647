package probe

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/diag/unwind"
	"github.com/gompi-hpc/gompi/internal/job/ptracer"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

const (
	// programsVariable passes the built programs to a test that runs again in a child.
	programsVariable = "PROBE_TEST_PROGRAMS"
	nobody           = 65534
	patience         = 30 * time.Second
)

var (
	programs = os.Getenv(programsVariable)
	isChild  = programs != ""
)

func TestMain(m *testing.M) {
	if !isChild {
		var err error
		programs, err = os.MkdirTemp("", "probe")
		if err != nil {
			panic(err)
		}
		defer os.RemoveAll(programs)
		_ = os.Chmod(programs, 0o755)
	}
	m.Run()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func build(t testing.TB, name string) string {
	t.Helper()
	if host == nil {
		t.Skip(errArch)
	}
	program := filepath.Join(programs, name)
	if _, err := os.Stat(program); err == nil {
		return program
	}
	testcluster.Need(t, "cc")
	out, err := exec.Command("cc", "-O1", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", program, "testdata/"+name+".c").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return program
}

// inChild runs the test again in a process of its own, and reports whether this is that process.
func inChild(t *testing.T, prefix ...string) bool {
	t.Helper()
	if isChild {
		return true
	}
	build(t, "target")
	argv := append(prefix, os.Args[0], "-test.v", "-test.timeout=3m", "-test.run=^"+t.Name()+"$")
	child := exec.Command(argv[0], argv[1:]...)
	child.Env = append(os.Environ(), programsVariable+"="+programs)
	out, err := child.CombinedOutput()
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

// withoutPerf is inChild for an ordinary user to whom the kernel refuses perf.
func withoutPerf(t *testing.T) bool {
	t.Helper()
	if !isChild {
		needPtrace(t)
		return inChild(t, testcluster.NoPerf(t)...)
	}
	dropRoot(t)
	return true
}

func dropRoot(t *testing.T) {
	t.Helper()
	if os.Geteuid() == 0 {
		must(t, syscall.Setgid(nobody))
		must(t, syscall.Setuid(nobody))
	}
}

func needPerf(t *testing.T) {
	t.Helper()
	if ptracer.PerfParanoia() > 2 {
		testcluster.Missing(t, "kernel.perf_event_paranoid is above 2")
	}
}

func needPtrace(t *testing.T) {
	t.Helper()
	if ptracer.Scope() > 1 {
		testcluster.Missing(t, "kernel.yama.ptrace_scope is above 1")
	}
}

func newProber(t *testing.T, allowPtrace bool) *Prober {
	p := New(allowPtrace)
	t.Cleanup(p.Close)
	return p
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// A target is a run of testdata/target.c.
type target struct {
	Thread
	t                  *testing.T
	output             *os.File
	lines              *bufio.Scanner
	passed             uint64
	codeStart, codeEnd uint64
}

func start(t *testing.T, args ...string) *target { return startAs(t, nil, args...) }

func startAs(t *testing.T, user *syscall.Credential, args ...string) *target {
	t.Helper()
	output, input, err := os.Pipe()
	must(t, err)
	parent := exec.Command(build(t, "target"), args...)
	parent.Stdout, parent.Stderr = input, input
	parent.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	must(t, parent.Start())
	input.Close()
	t.Cleanup(func() {
		_ = parent.Process.Kill()
		_ = parent.Wait()
		output.Close()
	})
	g := &target{t: t, output: output, lines: bufio.NewScanner(output)}
	_, err = fmt.Sscan(g.line(), &g.PID, &g.passed, &g.codeStart, &g.codeEnd)
	must(t, err)
	g.TID = g.PID
	return g
}

func (g *target) line() string {
	g.t.Helper()
	must(g.t, g.output.SetReadDeadline(time.Now().Add(patience)))
	if !g.lines.Scan() {
		g.t.Fatalf("the target printed no more: %v", g.lines.Err())
	}
	return g.lines.Text()
}

func (g *target) expect(want string) {
	g.t.Helper()
	got := g.line()
	if got != want {
		g.t.Fatalf("the target printed %q, want %q", got, want)
	}
}

func (g *target) signal(s unix.Signal) {
	g.t.Helper()
	must(g.t, unix.Kill(g.PID, s))
}

func (g *target) await(s State) {
	g.t.Helper()
	testcluster.Eventually(g.t, "the target is "+s.String(), func() bool {
		state := g.stateNow()
		if state == Gone {
			g.t.Fatalf("the target has ended: %s", g.line())
		}
		return state == s
	})
}

// awaitWork waits until a target that spins is past its start.
func (g *target) awaitWork() {
	g.t.Helper()
	testcluster.Eventually(g.t, "the target works", func() bool {
		threads, err := Threads(g.PID)
		return err == nil && threads[0].CPU > 10*time.Millisecond
	})
}

func (g *target) second() Thread {
	g.t.Helper()
	var threads []Thread
	testcluster.Eventually(g.t, "a second thread runs", func() bool {
		threads, _ = Threads(g.PID)
		return len(threads) == 2
	})
	return threads[1]
}

func (g *target) release() {
	g.t.Helper()
	g.signal(unix.SIGUSR1)
	g.expect("passed")
}

// finish checks that the target caught no signal but those that the test sent.
func (g *target) finish(signals int) {
	g.t.Helper()
	g.signal(unix.SIGUSR2)
	g.expect(fmt.Sprintf("%d signals", signals))
	g.expect("exit 0")
}

func (g *target) traced() bool {
	g.t.Helper()
	s, err := readStatus(g.Thread)
	must(g.t, err)
	return s.tracer != 0
}

func (g *target) awaitDetach() {
	g.t.Helper()
	testcluster.Eventually(g.t, "the tracer has detached", func() bool { return !g.traced() })
}

func (g *target) breakAt(p *Prober, address uint64) *Breakpoint {
	g.t.Helper()
	b, err := p.Break(g.Thread, address)
	must(g.t, err)
	return b
}

// checkStack looks for a variable of main.
func checkStack(t *testing.T, s unwind.Sample, err error) {
	t.Helper()
	must(t, err)
	marker := binary.NativeEndian.AppendUint64(nil, 0x1122334455667788)
	if !bytes.Contains(s.Stack, marker) || s.PC == 0 || s.Registers[s.Arch.StackPointer()] == 0 {
		t.Fatalf("PC %#x, registers %x, and %d bytes of stack without the marker", s.PC, s.Registers, len(s.Stack))
	}
}

// checkSpinning checks a sample of the mode "spin".
func (g *target) checkSpinning(s unwind.Sample, err error) {
	g.t.Helper()
	checkStack(g.t, s, err)
	if s.PC < g.codeStart || s.PC >= g.codeEnd {
		g.t.Errorf("PC %#x is outside the program", s.PC)
	}
	for _, register := range []uint64{3, 12, 13, 14, 15} {
		if s.Arch == unwind.AMD64 && s.Registers[register] != register {
			g.t.Errorf("register %d is %#x", register, s.Registers[register])
		}
	}
}

func makeFIFO(t *testing.T) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	path := filepath.Join(dir, "fifo")
	must(t, unix.Mkfifo(path, 0o600))
	return path
}
