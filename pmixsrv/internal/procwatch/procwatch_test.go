package procwatch

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func startSleeper(t *testing.T) (*exec.Cmd, *Process) {
	t.Helper()
	child := exec.Command("sleep", "1000")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	p, err := Open(child.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return child, p
}

func TestProcessIsFollowedToItsEnd(t *testing.T) {
	t.Log(CheckPidfd())
	child, p := startSleeper(t)
	if p.Exited() {
		t.Fatal("a live process has exited")
	}
	p.Signal(syscall.SIGTERM)
	if !p.Wait() || !p.Exited() {
		t.Fatal("the exit was missed")
	}
	if status, known := p.Status(); !known || status.Signal() != syscall.SIGTERM {
		t.Errorf("got the status %#x, %v", status, known)
	}
	_ = child.Wait()
	if _, err := Open(child.Process.Pid); !errors.Is(err, syscall.ESRCH) || !p.Exited() {
		t.Errorf("once it is reaped, Open gives %v and Exited %v", err, p.Exited())
	}
}

func TestProcessThatSucceededHasAStatusBeforeItIsReaped(t *testing.T) {
	child := exec.Command("true")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	p, err := Open(child.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	p.Wait()
	if status, known := p.Status(); !known || status != 0 {
		t.Errorf("got the status %#x, %v", status, known)
	}
}

// A traced thread stays until its tracer reaps it, and so keeps its process from finishing its exit.
func TestStatusIsKnownOnceDescriptorsAreClosed(t *testing.T) {
	if os.Getenv("PROCWATCH_CHILD") != "" {
		fmt.Println()
		time.Sleep(time.Hour)
	}
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "PROCWATCH_CHILD=1")
	output, err := child.StdoutPipe()
	if err := errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = child.Process.Kill(), child.Wait() }()
	p, err := Open(child.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	thread := otherThread(t, child.Process.Pid)
	if err := unix.PtraceSeize(thread); err != nil {
		testcluster.Missing(t, "cannot trace a child: "+err.Error())
	}
	defer func() { _, _ = unix.Wait4(thread, nil, unix.WALL, nil) }()
	if status, known := p.EarlyStatus(); known {
		t.Errorf("a live process has the status %#x", status)
	}

	p.Signal(syscall.SIGKILL)
	_, _ = io.Copy(io.Discard, output)
	if status, known := p.EarlyStatus(); p.Exited() || !known || status.Signal() != syscall.SIGKILL {
		t.Errorf("got the status %#x, %v, and Exited is %v", status, known, p.Exited())
	}
}

func otherThread(t *testing.T, pid int) int {
	t.Helper()
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		if id, _ := strconv.Atoi(thread.Name()); id != pid {
			return id
		}
	}
	t.Fatalf("found no second thread: %v", err)
	return 0
}

func TestProcessWaitEndsAtClose(t *testing.T) {
	_, p := startSleeper(t)
	go p.Close()
	if p.Wait() {
		t.Error("a live process has exited")
	}
}

func TestOldKernels(t *testing.T) {
	for kind, lack := range map[string]string{
		"no-pidfd":         "pidfd_open: function not implemented",
		"unpollable-pidfd": "pidfd_open: poll says that a live process has exited",
	} {
		args := append(testcluster.OldKernel(t, kind), os.Args[0], "-test.v", "-test.run=^TestProcess")
		out, err := exec.Command(args[0], args[1:]...).CombinedOutput()
		if err != nil || !strings.Contains(string(out), lack) {
			t.Errorf("%s: %v, and want %q in:\n%s", kind, err, lack, out)
		}
	}
}

// A family is a script and its descendants, which all hold the pipe of its output.
type family struct {
	t      *testing.T
	root   *os.Process
	input  io.Writer
	output *os.File
}

// startFamily returns once the script has printed an empty line.
func startFamily(t *testing.T, script string) family {
	t.Helper()
	root := exec.Command("sh", "-c", script)
	root.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	root.Stdout = w
	input, err := root.StdinPipe()
	if err := errors.Join(err, root.Start(), w.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = syscall.Kill(-root.Process.Pid, syscall.SIGKILL), root.Wait() })
	_ = r.SetReadDeadline(time.Now().Add(30 * time.Second))
	f := family{t, root.Process, input, r}
	f.awaitLine()
	return f
}

func (f family) awaitLine() {
	f.t.Helper()
	if _, err := f.output.Read(make([]byte, 1)); err != nil {
		f.t.Fatal(err)
	}
}

func (f family) wantOnlyTheRootLeft() {
	f.t.Helper()
	_ = f.root.Kill()
	if _, err := io.ReadAll(f.output); err != nil {
		f.t.Errorf("a descendant is left: %v", err)
	}
}

func TestEveryDescendantIsKilled(t *testing.T) {
	// The inner shell is still starting more when it is killed.
	f := startFamily(t, `sh -c 'for i in $(seq 300); do sleep 60 & [ $i != 100 ] || echo; done; wait' & exec sleep 60 >&-`)
	_ = f.root.Signal(syscall.SIGSTOP)
	KillDescendants(f.root.Pid)
	f.wantOnlyTheRootLeft()
}

// A shell that is let go on for one fork stands for one whose fork was under way when it was stopped.
func TestAChildThatAppearsAfterTheStopIsKilled(t *testing.T) {
	const forksLate = `echo; read line; sleep 60 & echo; wait`
	for name, script := range map[string]string{"of the root": forksLate, "of a descendant": "(" + forksLate + "); true"} {
		t.Run(name, func(t *testing.T) {
			f := startFamily(t, script)
			known := map[int]bool{f.root.Pid: true}
			stopped := stopDescendants(f.root.Pid, known)
			_, err := fmt.Fprintln(f.input)
			if err := errors.Join(err, syscall.Kill(-f.root.Pid, syscall.SIGCONT)); err != nil {
				t.Fatal(err)
			}
			f.awaitLine()
			killStopped(f.root.Pid, stopped, known)
			f.wantOnlyTheRootLeft()
		})
	}
}
