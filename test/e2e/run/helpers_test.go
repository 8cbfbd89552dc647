//go:build e2e

// Package run tests "gompi run" on one host, and on several through each launcher.
package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// where is a program that prints its rank and host.
var where = []string{"sh", "-c", `echo $PMIX_RANK $(uname -n)`}

func world(t *testing.T) string { return tc.GoProgram(t, "../testdata/world") }

func gompiRun(args ...string) []string { return append([]string{"gompi", "run"}, args...) }

// worldLines is the output of world when rank i is on hosts[i].
func worldLines(hosts ...string) []string {
	var lines []string
	for rank, host := range hosts {
		lines = append(lines, fmt.Sprintf("rank %d of %d on %s sum %d", rank, len(hosts), host, len(hosts)*(len(hosts)-1)/2))
	}
	return lines
}

// wantLines checks that a command succeeded silently and printed want in any order.
func wantLines(t *testing.T, r tc.Result, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSuffix(r.OK(t), "\n"), "\n")
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) || strings.Contains(r.Stderr, "gompi:") {
		t.Errorf("want the lines %q, got %v", want, r)
	}
}

// wantFault checks for exactly one message, which holds each of parts. Code -1 is any but 0.
func wantFault(t *testing.T, r tc.Result, code int, parts ...string) {
	t.Helper()
	lacks := func(part string) bool { return !strings.Contains(r.Stderr, part) }
	if r.Code == 0 || code >= 0 && r.Code != code || strings.Count(r.Stderr, "gompi: ") != 1 || slices.ContainsFunc(parts, lacks) {
		t.Errorf("want exit code %d and one message with %q, got %v", code, parts, r)
	}
}

func writeFile(t *testing.T, path, text string, mode os.FileMode) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := tc.WriteFile(path, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	return path
}

// process returns the id of the gompi on host that has an argument, such as "daemon".
func process(t *testing.T, c *tc.Cluster, host, argument string) string {
	t.Helper()
	for _, p := range c.Processes(host) {
		if p.Name == "gompi" && slices.Contains(p.Args, argument) {
			return fmt.Sprint(p.PID)
		}
	}
	t.Fatalf("no gompi %s on %s", argument, host)
	return ""
}

// borrow gives a parallel test a cluster, which must be clean at the end.
func borrow(t *testing.T) *tc.Cluster {
	t.Parallel()
	return tc.Borrow(t)
}
