package head

import (
	"slices"
	"testing"
)

// Open MPI 4.1.4 and 5.0.11 put these numbers in their ports. A wrong one would end a right connect.
func TestOpenMPINumbers(t *testing.T) {
	t.Parallel()
	for namespace, want := range map[string]string{"gompi.run.ntivmo6cmc": "3583260802", "gompi.run.jvjhp4p42e": "3270836224"} {
		if got := openMPINumbers(namespace); !slices.Contains(got, want) {
			t.Errorf("%s has the numbers %v, want %s among them", namespace, got, want)
		}
	}
}
