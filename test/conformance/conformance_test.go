package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func lines(tests []test) string {
	var text string
	for _, t := range tests {
		text += t.String() + "\n"
	}
	return text
}

func TestListsAreReadAndSweepsAreSampled(t *testing.T) {
	sweep := "brief 1 arg=-testsize=2\n"
	for i := range 9 {
		sweep += fmt.Sprintf("long 2 arg=-count=%d arg=-testsize=99\n", i)
	}
	all, err := readTests(fstest.MapFS{
		"testlist":       {Data: []byte("a\n@cxxdir@\n#b\nab\n")},
		"a/testlist":     {Data: []byte("one 3 arg=x=1 # why\none 3 arg=x=1 env=A=1\ntwo\nown 1 strict=FALSE\nbad 1 xfail=t\nbig 1 mem=4.5\n")},
		"a/testlist.dtp": {Data: []byte(sweep)},
		"ab/testlist":    {Data: []byte("three 1\n")},
	}, ".")
	if err != nil {
		t.Fatal(err)
	}
	chosen, err := selection{names: []string{"a"}, gigabytes: 4, stride: 3, seed: 4, count: 6, datatypes: 8}.of(all)
	const want = "a/brief 1 -testsize=2\na/long 2 -count=1 -testsize=8\na/long 2 -count=4 -testsize=8\na/one 3 x=1\na/two 2\n"
	if err != nil || lines(chosen) != want {
		t.Errorf("%v\n%s", err, lines(chosen))
	}
	if _, err := (selection{names: []string{"a/on"}}).of(all); err == nil {
		t.Error("a name that matches nothing was accepted")
	}
}

func TestAJobPassesOnlyAsTheSuiteSays(t *testing.T) {
	for _, test := range []struct {
		check  string
		result testcluster.Result
		want   bool
	}{
		{"", testcluster.Result{Stdout: " No Errors\n"}, true},
		{"", testcluster.Result{Stdout: " No errors\n"}, true},
		{"", testcluster.Result{}, false},
		{"", testcluster.Result{Stdout: " No Errors\n", Code: 1}, false},
		{"", testcluster.Result{Stdout: " No Errors\n", Stderr: "a[3] is 7\n"}, false},
		{"TestErrFatal", testcluster.Result{Code: 1}, true},
		{"TestStatus", testcluster.Result{Stdout: " No Errors\n"}, false},
		{"TestStatusNoErrors", testcluster.Result{Code: 1}, false},
	} {
		if passed(test.check, test.result) != test.want {
			t.Errorf("%q, want %t: %v", test.check, test.want, test.result)
		}
	}
}

func TestTheReportFailsUnderTheLimitOrOnAnUnlistedFailure(t *testing.T) {
	runs := func(program string, v verdict, n int) []outcome {
		return slices.Repeat([]outcome{{test{program: program}, oneNode, v}}, n)
	}
	allowed := exceptions{"a/mended@node", "a/broken"}
	for _, test := range []struct {
		more     []outcome
		conforms bool
	}{
		{runs("a/broken", listed, 2), true},
		{runs("a/broken", listed, 3), false},
		{runs("a/broken", notCounted, 50), true},
		{[]outcome{{test{program: "a/broken"}, rebuilt, listed}}, false},
		{slices.Concat(runs("a/broken", listed, 1), runs("b/new", unlisted, 1)), false},
	} {
		var out strings.Builder
		err := report(&out, slices.Concat(runs("a/mended", pass, 97), test.more, runs("a/broken", pass, 1)), allowed)
		text := out.String()
		if (err == nil) != test.conforms || !strings.Contains(text, "a/mended@node is in") || strings.Contains(text, "a/broken is in") {
			t.Errorf("%v\n%s", err, text)
		}
	}
}

func TestEveryExceptionHasAReason(t *testing.T) {
	if _, err := parseExceptions(exceptionsText); err != nil {
		t.Error(err)
	}
	if _, err := parseExceptions("a/b\n"); err == nil {
		t.Error("a line without a reason was accepted")
	}
}
