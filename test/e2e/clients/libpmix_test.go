//go:build e2e

package clients

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

func buildServices(t *testing.T, environment string) string {
	t.Helper()
	return buildPMIx(t, environment, "testdata/services.c")
}

// buildPMIx links a plain client with Debian's libpmix, or with a conda environment's.
func buildPMIx(t *testing.T, environment, source string) string {
	t.Helper()
	var prefix string
	if environment != "" {
		prefix = condaPrefix(t, environment)
	}
	program := scratch(t, "client")
	if err := peermpi.BuildPMIx(t.Context(), prefix, program, source); err != nil {
		t.Fatal(err)
	}
	return program
}

// wantServices checks that the program passed, and that the user heard of the two kinds of request that it has refused.
func wantServices(t *testing.T, r testcluster.Result) {
	t.Helper()
	for _, reason := range []string{"is already published", "which is not supported"} {
		refusal := regexp.MustCompile(`(?m)^gompi: rank.* cannot use PMIx's .*` + reason + `\n`)
		if !refusal.MatchString(r.Stderr) {
			t.Errorf("want a refusal that ends in %q, got %v", reason, r)
		}
		r.Stderr = refusal.ReplaceAllString(r.Stderr, "")
	}
	wantLines(t, r, lines(4, func(i int) string { return fmt.Sprintf("rank %d of 4 passed", i) }))
}

func TestLibpmix(t *testing.T) {
	t.Parallel()
	const described, onlyV3 = "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_FULLY_DESC", "-u PMIX_SERVER_URI41 -u PMIX_SERVER_URI4"
	for name, environment := range map[string]string{"4": "", "5": "openmpi5", "6": "pmix6"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, c := buildServices(t, environment), testcluster.Borrow(t)
			for _, format := range []string{"", described, onlyV3, onlyV3 + " " + described} {
				t.Log("env", format)
				args := append(strings.Fields("-w n1,n2 --ntasks-per-node=2 env "+format), program)
				wantServices(t, srun(t, c, nil, args...))
			}
			if log := c.Log(t, "n2"); !regexp.MustCompile(`rank 3: .*libpmix ` + name + `\..*which is not supported`).MatchString(log) {
				t.Errorf("slurmd.log does not name the unsupported request and its library:\n%s", log)
			}
		})
	}
}

func TestLibpmixReleasesShareAJob(t *testing.T) {
	t.Parallel()
	programs := []string{buildServices(t, ""), buildServices(t, "openmpi5"), buildServices(t, "pmix6")}
	args := append([]string{"-wn1,n2", "--ntasks-per-node=2", "sh", "-c", `shift $((PMIX_RANK % 3)); exec "$1"`, "sh"}, programs...)
	wantServices(t, srun(t, testcluster.Borrow(t), nil, args...))
}
