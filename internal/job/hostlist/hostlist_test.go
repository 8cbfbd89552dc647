package hostlist

import (
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	for list, want := range map[string]string{
		"":                   "",
		"a,b c\n,,a":         "a b c a",
		"n[1-3,7],login":     "n1 n2 n3 n7 login",
		"n[08-11]":           "n08 n09 n10 n11",
		"n[9-10]":            "n9 n10",
		"n[1-02]":            "n1 n2",
		"n[3,1,1]":           "n3 n1 n1",
		"n[1-2]-ib":          "n1-ib n2-ib",
		"r[1-2]n[1-2]":       "r1n1 r1n2 r2n1 r2n2",
		"a[1-2]b[1-2]c[1-2]": "a1b1c1 a1b1c2 a2b1c1 a2b1c2 a1b2c1 a1b2c2 a2b2c1 a2b2c2",
	} {
		got, err := Expand(list)
		if err != nil || !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("Expand(%q) = %q, %v; want %s", list, got, err, want)
		}
	}
}

func TestExpandRefuses(t *testing.T) {
	for list, want := range map[string]string{
		"n[1-2":                           "[ has no matching ]",
		"n1]":                             "] has no matching [",
		"n[]":                             "not a number",
		"n[1-[2]]":                        "not a number",
		"n[4-1]":                          "backwards",
		"n[0-9223372036854775807]":        "more than 131072 hosts",
		"a[1-9999]b[1-9999]c[1-9999]":     "more than 131072 hosts",
		"b,a[1-131072]":                   "more than 131072 hosts",
		strings.Repeat("x", 254) + "[10]": "longer than 255 bytes",
		strings.Repeat("a,", MaxText):     "longer than 1048576 bytes",
	} {
		if _, err := Expand(list); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Expand(%.40q): error %v, want %q", list, err, want)
		}
	}
}

func TestCompress(t *testing.T) {
	for names, want := range map[string]string{
		"n1":                "n1",
		"n1 n2 n3 n7 login": "n[1-3,7],login",
		"n08 n09 n10 n9":    "n[08-10,9]",
		"a1 b1 b2 a2":       "a1,b[1-2],a2",
	} {
		if got := Compress(strings.Fields(names)); got != want {
			t.Errorf("Compress(%s) = %q, want %q", names, got, want)
		}
	}
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{"n[1-3,07-11],x", "a[1-2]b[3,4]c", "n[", "1,2,03 4"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		names, err := Expand(list)
		if err != nil {
			return
		}
		if len(names) > MaxHosts || slices.ContainsFunc(names, func(n string) bool { return n == "" || len(n) > MaxName }) {
			t.Fatalf("Expand(%q) is outside the limits", list)
		}
		short := Compress(names)
		if again, err := Expand(short); len(short) <= MaxText && (err != nil || !slices.Equal(again, names)) {
			t.Fatalf("%q compresses to %q, which expands to %q, %v", names, short, again, err)
		}
	})
}
