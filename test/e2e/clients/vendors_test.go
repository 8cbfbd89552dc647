//go:build e2e

package clients

import (
	"flag"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/test/peermpi"
	"github.com/gompi-hpc/gompi/test/testcluster"
)

var allPeers = flag.Bool("compatibility", false, "also run the libraries and modes that only make compatibility runs")

var unevenOutput = []string{
	"rank 0 of 4: 3 on the node of 0, sum 6, left 3",
	"rank 1 of 4: 1 on the node of 1, sum 6, left 0",
	"rank 2 of 4: 3 on the node of 0, sum 6, left 1",
	"rank 3 of 4: 3 on the node of 0, sum 6, left 2",
}

// A mode is one way for a library to reach its launcher.
type mode struct {
	speaks  string // as the server's log names it
	env     []string
	usually string // the launcher that make e2e runs it under, if any
}

func testModes(t *testing.T, peer peermpi.Peer, modes []mode) {
	for _, m := range modes {
		for name, launcher := range unevenLaunchers(t) {
			t.Run(m.speaks+"/"+name, func(t *testing.T) {
				t.Parallel()
				if name != m.usually && !*allPeers {
					t.Skip("make compatibility runs this")
				}
				if err := peer.Check(); err != nil {
					testcluster.MissingFromConda(t, err.Error())
				}
				program := testcluster.CProgram(t, peer, "testdata/world.c")
				env := slices.Concat(peer.Env, m.env, []string{"GOMPI_DEBUG=debug2"})
				r := run(t, testcluster.Borrow(t), env, append(launcher, program))
				inits := regexp.MustCompile("init with .*"+regexp.QuoteMeta(m.speaks)).FindAllString(r.Stderr, -1)
				if len(inits) != len(unevenOutput) {
					t.Errorf("not every rank spoke %s: %v", m.speaks, r)
				}
				r.Stderr = ""
				wantLines(t, r, unevenOutput)
			})
		}
	}
}

func TestIntelMPI(t *testing.T) {
	t.Parallel()
	if runtime.GOARCH != "amd64" {
		t.Skip("Intel MPI is for x86-64")
	}
	overPMIx := func(library string) []string { return []string{"I_MPI_PMI=pmix", "I_MPI_PMI_LIBRARY=" + library} }
	fromConda := func(environment string) []string {
		return overPMIx(filepath.Join(peermpi.CondaPrefix(environment), "lib/libpmix.so"))
	}
	testModes(t, peermpi.IntelMPI(), []mode{
		{speaks: "PMI-1", usually: "gompi run"},
		{speaks: "PMI-2", env: []string{"I_MPI_PMI_LIBRARY=/usr/lib/x86_64-linux-gnu/libpmi2.so.0"}},
		{speaks: "libpmix 4.2", env: overPMIx("/usr/lib/x86_64-linux-gnu/libpmix.so.2"), usually: "srun"},
		{speaks: "libpmix 5.0.6", env: fromConda("pmix506")},
		{speaks: "libpmix 5.0.8", env: fromConda("openmpi5")},
		{speaks: "libpmix 6.1", env: fromConda("pmix6")},
	})
}

// conda-forge's build has no libpmix.
func TestMVAPICH(t *testing.T) {
	t.Parallel()
	testModes(t, peermpi.MVAPICH(), []mode{{speaks: "PMI-1"}, {speaks: "PMI-2", env: []string{"MPIR_CVAR_PMI_VERSION=2"}}})
}
