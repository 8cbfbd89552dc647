package unwind

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	testcluster.Need(t, tool)
	out, err := exec.CommandContext(t.Context(), tool, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", tool, args, err, out)
	}
	return string(out)
}

// compile builds a file of testdata with a command such as "gcc -O2".
func compile(t testing.TB, command, source string, more ...string) string {
	t.Helper()
	_, linker, chosen := strings.Cut(command, "-fuse-ld=")
	if chosen {
		testcluster.Need(t, "ld."+linker)
	}
	words := strings.Fields(command)
	program := filepath.Join(t.TempDir(), "program")
	run(t, words[0], slices.Concat(words[1:], []string{"-Wall", "-Wextra", "-Werror", "-o", program, "testdata/" + source}, more)...)
	return program
}

func newFiles(t testing.TB) *Files {
	files := NewFiles()
	t.Cleanup(files.Close)
	return files
}

// at describes a frame of a function at the line that has a marker.
func at(function, source, marker string) string {
	path := must(filepath.Abs("testdata/" + source))
	lines := strings.Split(string(must(os.ReadFile(path))), "\n")
	i := slices.IndexFunc(lines, func(line string) bool { return slices.Contains(strings.Fields(line), "@"+marker) })
	return fmt.Sprintf("%s %s:%d", function, path, i+1)
}

// framesIn describes the frames in one object that have a line in testdata.
func framesIn(p *Process, stack Stack, object string) []string {
	var described []string
	for _, f := range stack.Frames {
		if f.Object != object {
			continue
		}
		file, line := p.Source(f)
		if strings.Contains(file, "testdata") {
			described = append(described, fmt.Sprintf("%s %s:%d", Readable(f.Function), file, line))
		}
	}
	return described
}

func expectFrames(t *testing.T, p *Process, s Sample, object string, want []string) Stack {
	t.Helper()
	stack := p.Unwind(s)
	got := framesIn(p, stack, object)
	if !stack.Complete || !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q\nin %+v", got, want, stack)
	}
	return stack
}

// asleep leaves what /proc/TID/syscall tells.
func asleep(s Sample) Sample {
	s.Registers = Registers{s.Arch.StackPointer(): s.Registers[s.Arch.StackPointer()]}
	return s
}

// waitFrames returns the frames of wait.c for one of its ways that has a single function.
func waitFrames(way string) []string {
	function := "in_" + way
	if way == "stale" {
		function = "over_stale"
	}
	return []string{at(function, "wait.c", way), at("run", "wait.c", "run-"+way), at("main", "wait.c", "main")}
}

var simpleWays = []string{"sleep", "read", "inlined", "alloca", "aligned", "realigned", "stale"}
