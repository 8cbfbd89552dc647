//go:build e2e

// Package launchers tests one Go binary under every launcher, and programs that
// speak PMI under gompi's server.
package launchers

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func probe(t *testing.T) string {
	t.Helper()
	return testcluster.GoProgram(t, "./testdata/probe")
}

// command splits a launcher's words, and adds the rest unsplit.
func command(launcher string, rest ...string) []string {
	return append(strings.Fields(launcher), rest...)
}

// together returns a command that runs program once that many copies of it have started.
// On a busy machine, one node may start its tasks seconds after another.
func together(copies int, program ...string) []string {
	const script = `echo >>"$0"; until [ "$(wc -l <"$0")" = "$1" ]; do sleep 0.02; done; shift; exec "$@"`
	return append([]string{"sh", "-c", script, "started-" + rand.Text(), strconv.Itoa(copies)}, program...)
}

// assertNodes checks that the output is one line from each rank, and that they
// are grouped as in nodes: "0 2|1" puts ranks 0 and 2 on one node.
func assertNodes(t *testing.T, output, nodes string) {
	t.Helper()
	size := len(strings.Fields(strings.ReplaceAll(nodes, "|", " ")))
	var want []string
	for node := range strings.SplitSeq(nodes, "|") {
		for rank := range strings.FieldsSeq(node) {
			want = append(want, fmt.Sprintf("rank %s of %d shares a node with %s\n", rank, size, node))
		}
	}
	slices.Sort(want)
	if diff := cmp.Diff(want, slices.Sorted(strings.Lines(output))); diff != "" {
		t.Errorf("the ranks' reports differ (-want +got):\n%s", diff)
	}
}

// anyFailure stands for any exit code but 0.
const anyFailure = -1

// assertFault checks that the job failed with one gompi message that holds every part.
func assertFault(t *testing.T, r testcluster.Result, code int, parts ...string) {
	t.Helper()
	var messages []string
	for line := range strings.Lines(r.Stderr) {
		if strings.Contains(line, "gompi: ") {
			messages = append(messages, line)
		}
	}
	lacks := func(part string) bool { return !strings.Contains(messages[0], part) }
	if r.Code == 0 || code != anyFailure && r.Code != code || len(messages) != 1 || slices.ContainsFunc(parts, lacks) {
		t.Errorf("want exit code %d and one message with %q; got %v", code, parts, r)
	}
}
