//go:build e2e

// Package universe tests what ranks ask of their launcher beyond a start: slots to spawn on, ports,
// a way past wrappers, and the reasons for refusals.
package universe

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/e2e/internal/subject"
	"github.com/gompi-hpc/gompi/test/peermpi"
	tc "github.com/gompi-hpc/gompi/test/testcluster"
)

// A library is a peer's, or gompi's own in its place.
type library struct {
	name    string
	peer    peermpi.Peer
	starter []string
}

var (
	openMPI4 = library{name: "openmpi4", peer: peermpi.OpenMPI4()}
	openMPI5 = library{name: "openmpi5", peer: peermpi.OpenMPI5()}
	mpich4   = library{name: "mpich4", peer: peermpi.MPICH4()}
	mpich5   = library{name: "mpich5", peer: peermpi.MPICH5()}
	own      = library{"gompi", peermpi.MPICH4(), []string{"gompi", "exec"}}
)

func each(t *testing.T, libraries []library, test func(*testing.T, library)) {
	t.Parallel()
	for _, l := range libraries {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

// command runs a C source under a launcher. The launcher's words and the arguments are split at spaces.
func (l library) command(t *testing.T, launcher, source, args string) tc.Cmd {
	t.Helper()
	program := tc.CProgram(t, l.peer, "testdata/"+source)
	return l.launch(launcher, slices.Concat(l.starter, []string{program}, strings.Fields(args))...)
}

func (l library) launch(launcher string, args ...string) tc.Cmd {
	env := []string{"GOMPI_SKIP_FABRIC_PROBE=on", "OMPI_MCA_mpi_yield_when_idle=1"}
	if l.name == mpich5.name { // over UCX's TCP it can hang in finalize
		env = append(env, "MPIR_CVAR_CH4_NETMOD=ofi", "FI_PROVIDER=tcp")
	}
	return tc.Cmd{Args: append(strings.Fields(launcher), args...), Env: env, Timeout: 2 * time.Minute}
}

// wantOutput checks that a job printed these lines in any order, and that gompi said nothing.
func wantOutput(t *testing.T, r tc.Result, want ...string) {
	t.Helper()
	got := strings.Split(strings.TrimSpace(r.OK(t)), "\n")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || subject.Messages(r.Stderr) != nil {
		t.Errorf("want the lines %q, got %v", want, r)
	}
}

// wantSaidOnce checks that exactly one of gompi's messages holds each text.
func wantSaidOnce(t *testing.T, r tc.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Count(strings.Join(subject.Messages(r.Stderr), "\n"), text) != 1 {
			t.Errorf("want one message with %q, got %v", text, r)
		}
	}
}
