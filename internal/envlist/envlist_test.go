package envlist

import "testing"

func TestLookup(t *testing.T) {
	environ := []string{"A=first", "A=x=y", "AB=longer", "EMPTY=", "BARE"}
	for name, want := range map[string]struct {
		value string
		set   bool
	}{"A": {"x=y", true}, "EMPTY": {"", true}, "BARE": {}, "B": {}} {
		if value, set := Lookup(environ, name); value != want.value || set != want.set {
			t.Errorf("%s is %q, %v; want %v", name, value, set, want)
		}
	}
}
