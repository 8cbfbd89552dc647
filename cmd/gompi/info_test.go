package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/internal/proto/version"
)

func TestInfoShowsSourcesAndFailsOnABrokenComponent(t *testing.T) {
	conf := filepath.Join(t.TempDir(), "gompi.conf")
	if err := os.WriteFile(conf, []byte("# site\nGOMPI_PEER_TIMEOUT=90s\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOMPI_CONF", conf)
	t.Setenv("GOMPI_ESS", "alps")
	var out strings.Builder
	root := newRootCommand()
	root.SetArgs([]string{"info"})
	root.SetOut(&out)
	if err := root.Execute(); err == nil {
		t.Error("info succeeded although the chosen component is broken")
	}
	for _, line := range []string{
		"gompi " + regexp.QuoteMeta(version.Release) + ` \(protocol`,
		`GOMPI_PEER_TIMEOUT +90s +` + regexp.QuoteMeta(conf) + `:2$`,
		`GOMPI_ESS +alps +environment$`,
		`GOMPI_SIZE +\(unset\) +default$`,
		`alps +mine but broken +GOMPI_ESS is alps, but neither`,
		`standalone +not mine +.*, but GOMPI_ESS is alps$`,
	} {
		if !regexp.MustCompile("(?m)^" + line).MatchString(out.String()) {
			t.Errorf("no line matches %q in:\n%s", line, &out)
		}
	}
}
