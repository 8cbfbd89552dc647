// Package transcript replays the text files in a package's testdata.
//
// A line that starts in the first column is a command, the indented lines under it are what it must
// print, and "#" starts a comment. With -rewrite, a test writes what was printed into the files.
// The commands and what they print are each test's own.
package transcript

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var rewrite = flag.Bool("rewrite", false, "write what the commands print into the transcripts")

// Command is a line such as `enter 3 kind=fence "some text"`.
type Command struct {
	Words   []string // those that are no option, the command's name first
	Text    string   // between double quotes, at the end
	options map[string]string
	t       *testing.T
}

// Option returns the value of name=value, or else fallback.
func (c Command) Option(name, fallback string) string { return cmp.Or(c.options[name], fallback) }

// Flag reports whether a word is present.
func (c Command) Flag(word string) bool { return slices.Contains(c.Words, word) }

// Int parses a part of the command.
func (c Command) Int(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		c.t.Fatalf("%v: %v", c.Words, err)
	}
	return n
}

// Duration parses a part of the command.
func (c Command) Duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		c.t.Fatalf("%v: %v", c.Words, err)
	}
	return d
}

// Run replays each testdata/*.txt. For each file, start returns the function that runs its commands.
func Run(t *testing.T, start func(t *testing.T, printf func(format string, args ...any)) func(Command)) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there is no transcript")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var got strings.Builder
			run := start(t, func(format string, args ...any) { fmt.Fprintf(&got, "    "+format+"\n", args...) })
			for line := range strings.Lines(string(want)) {
				if line[0] == ' ' {
					continue
				}
				got.WriteString(line)
				if line[0] != '#' && line[0] != '\n' {
					run(parse(t, line))
				}
			}
			if *rewrite {
				err = os.WriteFile(file, []byte(got.String()), 0o644)
			} else if got.String() != string(want) {
				err = fmt.Errorf("the commands printed something else:\n%s", &got)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

func parse(t *testing.T, line string) Command {
	words, text, _ := strings.Cut(strings.TrimSpace(line), `"`)
	c := Command{Text: strings.TrimSuffix(text, `"`), options: map[string]string{}, t: t}
	for word := range strings.FieldsSeq(words) {
		if name, value, isOption := strings.Cut(word, "="); isOption {
			c.options[name] = value
		} else {
			c.Words = append(c.Words, word)
		}
	}
	return c
}
