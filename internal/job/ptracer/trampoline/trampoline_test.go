package trampoline

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func direct(cmd *exec.Cmd, start func(*exec.Cmd) error) error { return start(cmd) }

func TestAProgramCannotTellThatItCameThroughTheTrampoline(t *testing.T) {
	const describe = `cat /proc/$$/cmdline /proc/$$/environ /proc/$$/limits; ls /proc/$$/fd; pwd; grep -E '^(Name|PPid|SigIgn)' /proc/$$/status`
	// Whether a descriptor that this process has inherited reaches a child depends on the numbers that Start uses.
	for fd := 3; fd < 256; fd++ {
		syscall.CloseOnExec(fd)
	}
	output := func(through func(*exec.Cmd, func(*exec.Cmd) error) error) string {
		var out strings.Builder
		cmd := &exec.Cmd{
			Path: "./sh", Dir: "/bin", Args: []string{"another name", "-c", describe, ""}, Stdout: &out, Stderr: &out, ExtraFiles: []*os.File{os.Stdin},
			Env: []string{"PATH=" + os.Getenv("PATH"), "GOMEMLIMIT=nonsense", "GODEBUG=inittrace=1", "_=x", "EMPTY=", "LINES=a\nb=c"},
		}
		if err := through(cmd, (*exec.Cmd).Start); err != nil {
			t.Fatal(err)
		}
		if err := cmd.Wait(); err != nil {
			t.Fatal(err, out.String())
		}
		return out.String()
	}
	if got, want := output(startThrough), output(direct); got != want {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAFailedExecIsAnErrorOfStart(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "text"), []byte("no program"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, file := range []string{"text", "missing", "."} {
		path := filepath.Join(dir, file)
		got, want := startThrough(exec.Command(path), (*exec.Cmd).Start), exec.Command(path).Start()
		if got == nil || got.Error() != want.Error() {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func BenchmarkStart(b *testing.B) {
	for name, through := range map[string]func(*exec.Cmd, func(*exec.Cmd) error) error{"direct": direct, "trampoline": startThrough} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command("/bin/true")
				if through(cmd, (*exec.Cmd).Start) != nil || cmd.Wait() != nil {
					b.Fatal("true failed")
				}
			}
		})
	}
}
