// Package api_test holds the module to its promise: what exported.txt lists is
// never removed or changed.
package api_test

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/apilist"
)

var record = flag.Bool("record", false, "add new exported names to "+listing)

// public is what users may import. The other packages export only what cmd/ and tests need.
var public = []string{"./mpilib/...", "./launch/launcher"}

const (
	module  = "../.."
	listing = "exported.txt"
	heading = `# Every exported name of every public package. None is ever removed or changed.
# To record additions: go test ./test/api -record
`
)

func current(t *testing.T) []string {
	t.Helper()
	lines, err := apilist.List(t.Context(), module, public...)
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func read(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// That each kind of change is noticed is tested in package apilist.
func TestNothingIsRemovedOrChanged(t *testing.T) {
	recorded := slices.DeleteFunc(strings.Split(read(t, listing), "\n"), func(line string) bool {
		return line == "" || line[0] == '#'
	})
	broken, added := apilist.Compare(recorded, current(t))
	if len(broken) > 0 {
		t.Errorf("programs depend on these, which have been removed or changed; restore them, and add new names instead:\n%s",
			strings.Join(broken, "\n"))
	}
	switch {
	case len(added) == 0:
	case *record && !t.Failed():
		lines := slices.Sorted(slices.Values(slices.Concat(recorded, added)))
		if err := os.WriteFile(listing, []byte(heading+strings.Join(lines, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("these are new; if they are to be kept for good, run \"go test ./test/api -record\" and commit test/api/%s:\n%s",
			listing, strings.Join(added, "\n"))
	}
}

func TestEveryNameHasADocComment(t *testing.T) {
	if names, err := apilist.Undocumented(t.Context(), module); err != nil || len(names) > 0 {
		t.Errorf("without a doc comment: %v (%v)", names, err)
	}
}

func TestTableOfMPINamesCitesOnlyRealOnes(t *testing.T) {
	declaration := regexp.MustCompile(`^mpilib/mpi: (?:method \(\*?(\w+)\)|\w+) (\w+)`)
	exists := map[string]bool{"mpi": true, "int": true}
	for _, line := range current(t) {
		if m := declaration.FindStringSubmatch(line); m != nil {
			exists[strings.TrimPrefix(m[1]+"."+m[2], ".")] = true
		}
	}
	cited := regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(read(t, "../../docs/use/mpi-names.md"), -1)
	if len(cited) == 0 {
		t.Fatal("the page cites no name")
	}
	for _, m := range cited {
		if !exists[m[1]] {
			t.Errorf("package mpi has no %s", m[1])
		}
	}
}
