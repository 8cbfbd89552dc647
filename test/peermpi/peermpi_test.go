package peermpi

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestBuildLinksThePeersOwnLibrary(t *testing.T) {
	want := map[string]string{
		"openmpi4": `^Open MPI v4\.`, "openmpi5": `^Open MPI v5\.`,
		"mpich4": `^MPICH Version:\s+4\.`, "mpich5": `^MPICH Version:\s+5\.`,
		"impi": `^Intel\(R\) MPI Library`, "mvapich": `^MVAPICH Version:\s+4\.`,
	}
	for _, p := range append(All(), IntelMPI(), MVAPICH()) {
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			if err := p.Check(); err != nil {
				t.Skip(err)
			}
			program := filepath.Join(t.TempDir(), "version")
			if err := p.Build(t.Context(), program, "testdata/version.c"); err != nil {
				t.Fatal(err)
			}
			expectOutput(t, program, want[p.Name])
		})
	}
}

func TestCheckSaysWhatInstallsAnAbsentPeer(t *testing.T) {
	t.Setenv("CONDA_PEERS_DIR", t.TempDir())
	if err := MPICH5().Check(); err == nil || !strings.Contains(err.Error(), "ci/conda-peers") {
		t.Errorf("got %v", err)
	}
}

func TestBuildPMIxLinksThePrefixesLibrary(t *testing.T) {
	for major, prefix := range map[string]string{"4": "", "5": CondaPrefix("openmpi5"), "6": CondaPrefix("pmix6")} {
		t.Run(major, func(t *testing.T) {
			t.Parallel()
			if _, err := os.Stat(prefix); prefix != "" && err != nil {
				t.Skipf("ci/conda-peers has not been run: %v", err)
			}
			program := filepath.Join(t.TempDir(), "version")
			if err := BuildPMIx(t.Context(), prefix, program, "testdata/pmix_version.c"); err != nil {
				t.Fatal(err)
			}
			expectOutput(t, program, `^OpenPMIx `+major+`\.`)
		})
	}
}

func expectOutput(t *testing.T, program, pattern string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = []string{}
	got, err := cmd.CombinedOutput()
	if err != nil || !regexp.MustCompile(pattern).Match(got) {
		t.Errorf("got %q, %v; want a match of %s", got, err, pattern)
	}
}
