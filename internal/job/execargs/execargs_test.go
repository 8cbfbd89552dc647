package execargs

import (
	"os/exec"
	"strings"
	"testing"
)

func TestLookupEnv(t *testing.T) {
	environ := []string{"A=first", "A=x=y", "AB=longer", "EMPTY=", "BARE"}
	for name, want := range map[string]struct {
		value string
		set   bool
	}{"A": {"x=y", true}, "EMPTY": {"", true}, "BARE": {}, "B": {}} {
		if value, set := LookupEnv(environ, name); value != want.value || set != want.set {
			t.Errorf("%s is %q, %v; want %v", name, value, set, want)
		}
	}
}

func FuzzShellJoin(f *testing.F) {
	for _, word := range []string{"", "a b", "it's", `"$HOME" \`, "`id`; *", "two\nlines", "\xff"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if strings.Contains(word, "\x00") || len(word) > 4096 {
			t.Skip("not a possible argument")
		}
		out, err := exec.Command("sh", "-c", ShellJoin([]string{"printf", "<%s>", word, "end"})).Output()
		if want := "<" + word + "><end>"; err != nil || string(out) != want {
			t.Errorf("the shell printed %q, %v; want %q", out, err, want)
		}
	})
}
