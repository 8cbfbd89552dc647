package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/gompi-hpc/gompi/internal/settings"
)

func generated(t *testing.T, name string) string {
	t.Helper()
	root := &cobra.Command{Use: "gompi"}
	root.AddCommand(&cobra.Command{Use: "run", Long: "Reads <file>, GOMPI_* and a*b.", Run: func(*cobra.Command, []string) {}})
	dir := t.TempDir()
	if err := Write(dir, root); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestShippedSettingsAreTheDefaultsWhetherCommentedOrNot(t *testing.T) {
	shipped := generated(t, "gompi.conf")
	uncommented := regexp.MustCompile(`(?m)^#(GOMPI_\w+ = )`).ReplaceAllString(shipped, "$1")
	for name, text := range map[string]string{"shipped": shipped, "uncommented": uncommented} {
		file := filepath.Join(t.TempDir(), "gompi.conf")
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		s, err := settings.Load([]string{settings.FileVariable + "=" + file})
		if err != nil || len(s.Warnings) > 0 {
			t.Fatalf("%s: %v, warnings %q", name, err, s.Warnings)
		}
		for i, v := range s.Values {
			want := settings.Table[i].Default
			fromFile := name == "uncommented" && want != ""
			if v.Text != want || strings.HasPrefix(v.Source, file) != fromFile {
				t.Errorf("%s: %s is %q from %s, want %q", name, v.Name, v.Text, v.Source, want)
			}
		}
	}
}

func TestEverySettingIsDescribed(t *testing.T) {
	for _, name := range []string{"gompi.conf", "gompi.conf.5"} {
		text := generated(t, name)
		for _, s := range settings.Table {
			if !strings.Contains(text, s.Name) {
				t.Errorf("%s lacks %s", name, s.Name)
			}
		}
	}
}

func TestHelpTextIsNotReadAsMarkdown(t *testing.T) {
	if page, want := generated(t, "gompi-run.1"), "Reads <file>, GOMPI_* and a*b."; !strings.Contains(page, want) {
		t.Errorf("the page lacks %q:\n%s", want, page)
	}
}
