package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func FuzzJoin(f *testing.F) {
	for _, word := range []string{"", "a b", "it's", `"$HOME" \`, "`id`; *", "two\nlines", "\xff"} {
		f.Add(word)
	}
	f.Fuzz(func(t *testing.T, word string) {
		if strings.Contains(word, "\x00") || len(word) > 4096 {
			t.Skip("not a possible argument")
		}
		out, err := exec.Command("sh", "-c", Join([]string{"printf", "<%s>", word, "end"})).Output()
		if want := "<" + word + "><end>"; err != nil || string(out) != want {
			t.Errorf("the shell printed %q, %v; want %q", out, err, want)
		}
	})
}
