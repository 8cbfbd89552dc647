package probe

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

const waitingScript = `import ctypes, sys
ctypes.CDLL(None).prctl(0x59616d61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY
def wait():
    print(flush=True); sys.stdin.read()
wait()
`

func TestPythonFrames(t *testing.T) {
	const python = "/usr/bin/python3"
	needPtrace(t)
	testcluster.Need(t, python)
	bin := filepath.Join(peermpi.CondaPrefix("py-spy"), "bin")
	if _, err := os.Stat(bin); err != nil {
		t.Skip("ci/conda-peers has not installed py-spy, which takes micromamba")
	}
	notPython := start(t, "sleep")
	t.Setenv("PATH", bin)
	script := filepath.Join(t.TempDir(), "a b.py")
	must(t, os.WriteFile(script, []byte(waitingScript), 0o600))
	child := exec.Command(python, script)
	stdin, err := child.StdinPipe()
	must(t, err)
	stdout, err := child.StdoutPipe()
	must(t, err)
	must(t, child.Start())
	defer func() { _ = child.Wait() }()
	defer stdin.Close()
	_, err = stdout.Read(make([]byte, 1))
	must(t, err)

	threads, err := PythonFrames(patient(t), child.Process.Pid)
	must(t, err)
	if len(threads) != 1 || threads[0].TID != child.Process.Pid {
		t.Fatalf("got %+v", threads)
	}
	if diff := cmp.Diff([]PythonFrame{{"wait", script, 4}, {"<module>", script, 5}}, threads[0].Frames); diff != "" {
		t.Error(diff)
	}
	if _, err := PythonFrames(patient(t), notPython.PID); err == nil || !strings.Contains(err.Error(), "python version") {
		t.Errorf("a C program: %v", err)
	}
}

func TestPythonFramesWithoutPySpy(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	threads, err := PythonFrames(patient(t), os.Getpid())
	if threads != nil || err != nil {
		t.Errorf("got %v, %v", threads, err)
	}
}

func TestPythonFramesFromABrokenPySpy(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	install := func(script string) {
		must(t, os.WriteFile(filepath.Join(dir, "py-spy"), []byte("#!/bin/sh\n"+script), 0o700))
	}
	for script, want := range map[string]string{
		"head -c 5000000 /dev/zero": "longer than",
		"echo hello":                "cannot parse",
		"exit 3":                    "exit status 3",
	} {
		install(script)
		if _, err := PythonFrames(patient(t), os.Getpid()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", script, err)
		}
	}
	install("exec sleep 60")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := PythonFrames(ctx, os.Getpid()); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func FuzzPython(f *testing.F) {
	f.Add([]byte(`[{"os_thread_id":null,"frames":[{"name":"f","filename":"a.py","line":3}]}]`))
	f.Add([]byte(`[{"frames":[` + strings.Repeat("{},", maxPythonFrames) + `{}]}]`))
	f.Fuzz(func(t *testing.T, output []byte) {
		threads, _ := parsePython(output)
		for _, thread := range threads {
			if len(thread.Frames) > maxPythonFrames {
				t.Errorf("%d frames", len(thread.Frames))
			}
		}
	})
}
