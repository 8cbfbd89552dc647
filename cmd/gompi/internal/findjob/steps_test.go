package findjob

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func records(idsAndNodes ...string) string {
	var text strings.Builder
	for pair := range slices.Chunk(idsAndNodes, 2) {
		fmt.Fprintf(&text, "StepId=%s UserId=1000 StartTime=2026-01-05T10:00:00 TimeLimit=UNLIMITED State=RUNNING Partition=all "+
			"NodeList=%s Nodes=2 CPUs=2 Tasks=2 Name=a NodeList=b Network=(null)\n", pair[0], pair[1])
	}
	return text.String()
}

func TestStepsOfAJob(t *testing.T) {
	for _, test := range []struct {
		job, text string
		want      []slurmStep
	}{
		{"41", records("41.batch", "n1", "41.extern", "n1", "41.TBD", "(null)"), nil},
		{"41", records("41.batch", "n1", "41.10", "n[1-2]", "41.9", "n3"), []slurmStep{{9, "n3"}, {10, "n[1-2]"}}},
		{"41", records("41.0+0", "n1", "41.0+1", "n2"), []slurmStep{{0, "n1"}}},
		{"41_2", records("41_1.0", "n1", "41_1.1", "n1", "41_2.0", "n2"), []slurmStep{{0, "n2"}}},
	} {
		if got := (slurmJob{id: "41", name: test.job}).parseSteps(test.text); !slices.Equal(got, test.want) {
			t.Errorf("job %s has the steps %v, want %v, in\n%s", test.job, got, test.want, test.text)
		}
	}
}
