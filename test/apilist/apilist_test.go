package apilist

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const sample = `package p

const Limit = 4

var Err error

type Number interface{ ~int | ~float64 }
type Option func(level int)
type Pair[T any] struct {
	First  T
	hidden int
}
type Status struct{ Count int }

func (Status) Len() int { return 0 }
func (p *Pair[T]) Set(v T) {}
func Sum[T Number](first T, rest ...T) (T, error) { return first, nil }
`

// newModule returns the directory of a module that has one package for each source.
func newModule(t *testing.T, sources map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	write("go.mod", "module example.test/m\n\ngo 1.24\n")
	for name, source := range sources {
		write(name+"/p.go", source)
	}
	return dir
}

func listVariants(t *testing.T, sources map[string]string) map[string][]string {
	t.Helper()
	lines, err := List(t.Context(), newModule(t, sources), "./...")
	if err != nil {
		t.Fatal(err)
	}
	listed := map[string][]string{}
	for _, line := range lines {
		name, feature, _ := strings.Cut(line, ": ")
		listed[name] = append(listed[name], feature)
	}
	return listed
}

func TestList(t *testing.T) {
	t.Parallel()
	got := listVariants(t, map[string]string{
		"p": sample, "p/internal": sample, "internal/q": sample,
		"cmd": "package main\nfunc Exported() {}\nfunc main() {}\n",
	})
	want := map[string][]string{"p": {
		"const Limit untyped int = 4",
		"field Pair.First T",
		"field Status.Count int",
		"func Sum[T Number](T, ...T) (T, error)",
		"method (*Pair) Set(T)",
		"method (Status) Len() int",
		"type Number interface{~int | ~float64}",
		"type Option func(int)",
		"type Pair[T any] struct",
		"type Status is comparable",
		"type Status struct",
		"var Err error",
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestUndocumented(t *testing.T) {
	t.Parallel()
	got, err := Undocumented(t.Context(), newModule(t, map[string]string{"internal/q": sample, "p": sample + `
// Fine is documented.
type Fine int

// So are these.
const A, B = 1, 2

var (
	// C is too.
	C int
	D int // and D
	E int
)

type hidden int

func (hidden) Method() {}
`}))
	want := []string{"p", "p.E", "p.Err", "p.Limit", "p.Number", "p.Option", "p.Pair", "p.Pair.Set", "p.Status", "p.Status.Len", "p.Sum"}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

func TestCompareTellsBreaksFromHarmlessEdits(t *testing.T) {
	t.Parallel()
	edits := map[string]struct {
		old, new     string
		breaks, adds bool
	}{
		"removed":      {"var Err error", "", true, false},
		"constant":     {"= 4", "= 5", true, true},
		"parameter":    {"rest ...T", "rest []T", true, true},
		"constraint":   {" | ~float64", "", true, true},
		"field":        {"Count int", "Count int64", true, true},
		"receiver":     {"(Status) Len", "(*Status) Len", true, true},
		"incomparable": {"Count int", "Count int; _ []int", true, false},
		"added":        {"var Err error", "var Err, Other error", false, true},
		"renamedparam": {"level int", "depth int", false, false},
		"unexported":   {"hidden int", "secret bool", false, false},
	}
	sources := map[string]string{"original": sample}
	for name, edit := range edits {
		if !strings.Contains(sample, edit.old) {
			t.Fatalf("%s: the sample has no %q", name, edit.old)
		}
		sources[name] = strings.Replace(sample, edit.old, edit.new, 1)
	}
	listed := listVariants(t, sources)
	for name, edit := range edits {
		broken, added := Compare(listed["original"], listed[name])
		if (len(broken) > 0) != edit.breaks || (len(added) > 0) != edit.adds {
			t.Errorf("%s: broken %q, added %q", name, broken, added)
		}
	}
}
