package procstat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const afterName = ") S 17 40 40 0 -1 4194304 90 0 0 0 300 21 5 6 20 0 3 0 123456 2568192 224 18446744073709551615" +
	" 1 2 3 0 0 0 0 0 0 0 0 0 17 1 0 0 0 0 0 4 5 6 7 8 9 10 768\n"

func TestParse(t *testing.T) {
	want := Stat{State: 'S', Parent: 17, Threads: 3, Started: 123456, CPUTicks: 321, Status: 768}
	for _, name := range []string{"sleep", "", "a) R 1 (b", "two\nlines"} {
		got, err := parse([]byte("40 (" + name + afterName))
		if got != want || err != nil {
			t.Errorf("name %q: got %+v, %v", name, got, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                       "too few fields",
		afterName[1:]:            "too few fields",
		"40 (a" + afterName[:60]: "too few fields",
		"40 (a" + strings.Replace(afterName, "17", "x", 1): "field 4",
		strings.Repeat(" ", maxSize) + afterName:           "longer than",
	} {
		_, err := parse([]byte(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func TestAChildFromStopToReaping(t *testing.T) {
	child := exec.Command("sh", "-c", "kill -STOP $$; exit 3")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = child.Process.Kill() }()
	pid := child.Process.Pid
	await := func(event int) Stat {
		if err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), event|unix.WNOWAIT, nil); err != nil {
			t.Fatal(err)
		}
		stat, err := Read(pid)
		if err != nil {
			t.Fatal(err)
		}
		return stat
	}
	stat := await(unix.WSTOPPED)
	if !stat.Stopped() || stat.Exiting || stat.Exited() || stat.Parent != os.Getpid() {
		t.Errorf("stopped: %+v", stat)
	}
	_ = child.Process.Signal(syscall.SIGCONT)
	stat = await(unix.WEXITED)
	if stat.Stopped() || !stat.Exiting || !stat.Exited() || stat.Status.ExitStatus() != 3 {
		t.Errorf("exited: %+v", stat)
	}
	_ = child.Wait()
	if _, err := Read(pid); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reaped: %v", err)
	}
}

func TestReadThread(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	stat, err := ReadThread(os.Getpid(), unix.Gettid())
	if err != nil || stat.State != 'R' || stat.Threads < 2 {
		t.Errorf("got %+v, %v", stat, err)
	}
}

func TestChildren(t *testing.T) {
	shell := exec.Command("sh", "-c", "exec 3<&0; cat <&3 & echo $!; wait")
	input, _ := shell.StdinPipe()
	output, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	var child int
	_, err := fmt.Fscan(output, &child)
	if got := Children(shell.Process.Pid); !slices.Equal(got, []int{child}) {
		t.Errorf("got %v, want %d (%v)", got, child, err)
	}
	input.Close()
	_ = shell.Wait()
	if got := Children(shell.Process.Pid); got != nil {
		t.Errorf("a process that has gone has the children %v", got)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte("40 (sleep" + afterName))
	f.Fuzz(func(t *testing.T, text []byte) {
		stat, err := parse(text)
		if err == nil && (stat.Parent < 0 || stat.Threads < 0) {
			t.Errorf("got %+v", stat)
		}
	})
}
