package daemon

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func TestDomains(t *testing.T) {
	// Two sockets of two cores; CPUs i and i+4 share a core. CPU 5 is not ours.
	sys := fstest.MapFS{}
	var allowed unix.CPUSet
	for cpu := range 8 {
		dir := fmt.Sprint("cpu", cpu)
		sys[dir+"/topology/thread_siblings_list"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4)}
		sys[dir+"/topology/physical_package_id"] = &fstest.MapFile{Data: fmt.Appendln(nil, cpu%4/2)}
		sys[dir+"/node0"] = &fstest.MapFile{}
		allowed.Set(cpu)
	}
	allowed.Clear(5)
	for level, want := range map[string]string{
		"hwthread": "[[0] [1] [2] [3] [4] [6] [7]]",
		"core":     "[[0 4] [1] [2 6] [3 7]]",
		"socket":   "[[0 1 4] [2 3 6 7]]",
		"numa":     "[[0 1 2 3 4 6 7]]",
	} {
		if got, err := domains(sys, level, &allowed); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v; want %s", level, got, err, want)
		}
	}
}

func TestJobsTakeDifferentCores(t *testing.T) {
	var b binder
	cores := []cpuList{{0}, {1}, {2}}
	first, release := b.take(cores, 2)
	second, _ := b.take(cores, 1)
	release()
	third, _ := b.take(cores, 3)
	if got := fmt.Sprint(first, second, third); got != "[[0] [1]] [[2]] [[0] [1] [0]]" {
		t.Error(got)
	}
}

func TestRankEnviron(t *testing.T) {
	got := rankEnviron(
		[]string{"A=client", "B=client", "HOSTNAME=login", "DISPLAY=:0", "SLURM_PROCID=3", "SLURM_STEP_ID=1", "SLURM_JOB_ID=7", "TMPDIR=/a"},
		[]string{"A=daemon", "ONLY=daemon", "HOSTNAME=n1", "GOMPI_INTERNAL_TICKET=x", "TMPDIR=/b"},
		[]string{"B=flag", "TMPDIR=/c"})
	if want := []string{"A=client", "B=flag", "HOSTNAME=n1", "SLURM_JOB_ID=7", "TMPDIR=/c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{"app": {Mode: 0o755}, "bin/app": {Mode: 0o755}, "bin/tool": {Mode: 0o644}, "tool": {Mode: 0o755}}); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{"app": "/bin/app", "./app": "/./app", "tool": "/tool", dir + "/app": "/app"} {
		if got, err := find(name, dir, "/absent:bin"); err != nil || got != dir+want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, dir+want)
		}
	}
	for name, want := range map[string]int{"absent": exitNotFound, "bin": exitCannotRun, "bin/tool": exitCannotRun} {
		if _, err := find(name, dir, "bin"); err == nil || exitCode(cannotStart(0, "n1", name, err)) != want {
			t.Errorf("%s: got %v, want exit code %d", name, err, want)
		}
	}
}

func TestLedger(t *testing.T) {
	var records bytes.Buffer
	l := ledger{&records}
	l.add(1, "/a")
	l.add(2, "/with space\n")
	l.settle(1)
	records.WriteString("2 /cut/sho") // must not be mistaken for a path
	if got := fmt.Sprintf("%q", readLedger(&records)); got != `map["2":["/with space\n"]]` {
		t.Error(got)
	}
}
