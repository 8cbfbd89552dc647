//go:build e2e

package security

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

// sanitized starts a cluster whose plugins are built with ASan and UBSan, and returns with it
// the environment that srun needs. Any report fails the test.
func sanitized(t *testing.T, spank bool) (*testcluster.Cluster, []string) {
	t.Helper()
	if err := testcluster.Available(); err != nil {
		testcluster.Missing(t, err.Error())
	}
	install, err := testcluster.MakeInstall("CFLAGS=-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all")
	if err != nil {
		t.Fatal(err)
	}
	runtime, err := exec.Command("cc", "-print-file-name=libasan.so").Output()
	if err != nil {
		t.Fatal(err)
	}
	reports := filepath.Join(install.Prefix, "reports")
	if err := os.Mkdir(reports, 0o777); err != nil || os.Chmod(reports, 0o777) != nil {
		t.Fatal(err)
	}
	// Slurm's own leaks are not ours to find.
	env := []string{
		"LD_PRELOAD=" + strings.TrimSpace(string(runtime)),
		"ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=0:log_path=" + reports + "/asan", "UBSAN_OPTIONS=log_path=" + reports + "/ubsan",
	}
	cfg := testcluster.Config{Nodes: 2, Install: install, DaemonEnv: env}
	if spank {
		cfg.Files = map[string]string{"plugstack.conf": "required spank_gompi.so\n"}
	}
	c := testcluster.Start(t, cfg)
	t.Cleanup(func() {
		files, _ := filepath.Glob(reports + "/*")
		for _, file := range files {
			text, _ := os.ReadFile(file)
			t.Errorf("%s", text)
		}
	})
	return c, env
}

func TestPluginsUnderSanitizers(t *testing.T) {
	t.Parallel()
	c, env := sanitized(t, true)
	job := subject.Go.Waiting(t, c, env...)
	stepd := strconv.Itoa(subject.Find(c, "n1", "slurmstepd")[0].PID)
	c.Root(t, "n1", `grep -q libubsan /proc/$1/maps`, stepd) // only our plugins bring it in
	job.Finish(t)

	program := subject.Go.Program(t)
	r := c.Do(t, testcluster.Cmd{Env: env, Args: []string{
		"srun", "--mpi=gompi", "--gompi-stall=5m", "-n2", program, "abort", "9", ":", "-n1", program, "abort", "9",
	}})
	subject.Failed(t, r, "Abort")
	if r.Code != 9 {
		t.Error(r)
	}
	c.AssertClean(t)
}

func TestRootTrustsNothingFromTheJob(t *testing.T) {
	t.Parallel()
	c, env := sanitized(t, false)
	hostile := append([]string{
		"GOMPI_INTERNAL_STEP=1 1.0 1 forged", "SLURM_JOB_UID=0", "SLURM_UID=0", "PMI_FD=0", "PMIX_RANK=7", "PMIX_NAMESPACE=%n%n",
		"GODEBUG=%s%n", "end=", "NEWLINES=a\nb\n", "HUGE=" + strings.Repeat("x", 100000), "TMPDIR=/tmp",
	}, env...)
	subject.Go.Waiting(t, c, hostile...).Finish(t)

	c.Root(t, "n1", `
		cp "$1" /run/real-gompid; mount --bind "$2" "$1"
		mkdir /run/roots /tmp/mine; touch /run/roots/file; ln -s /run/roots /tmp/link; chown -h user /tmp/mine /tmp/link`,
		filepath.Join(c.Prefix, "bin/gompid"), testcluster.GoProgram(t, "./testdata/rogue"))
	subject.Failed(t, c.Do(t, testcluster.Cmd{Env: env, Args: []string{"srun", "--mpi=gompi", "-w", "n1", "true"}}), "cannot start")
	testcluster.Eventually(t, "slurmstepd to end", func() bool { return len(subject.Find(c, "n1", "slurmstepd")) == 0 })
	c.Root(t, "n1", "test -e /run/roots/file; test ! -e /tmp/mine; rm /tmp/link")

	log := c.Log(t, "n1")
	for _, want := range []string{"gompi: first?[2030-01-01T00:00:00.000] error: forged?[2J %s%n\n", "too many lines from this step"} {
		if !strings.Contains(log, want) {
			t.Errorf("slurmd.log lacks %q", want)
		}
	}
	if n := len(subject.Messages(log)); n > 1010 {
		t.Errorf("the job wrote %d lines to slurmd.log", n)
	}
	for line := range strings.Lines(log) {
		if len(line) > 1200 || strings.ContainsFunc(strings.TrimSuffix(line, "\n"), func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("slurmd.log has the line %q", line)
		}
	}
	c.AssertClean(t)
}
