package daemon

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/fstest"
)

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

func TestCleanupList(t *testing.T) {
	var records bytes.Buffer
	l := cleanupList{&records}
	l.add(1, "/a")
	l.add(2, "/with space\n")
	l.clear(1)
	records.WriteString("2 /cut/sho") // must not be mistaken for a path
	if got := fmt.Sprintf("%q", readCleanupList(&records)); got != `map["2":["/with space\n"]]` {
		t.Error(got)
	}
}
