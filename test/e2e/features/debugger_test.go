//go:build e2e

package features_test

import (
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// Frames are larger without optimisation, and the linker limits those of the library's go:nosplit functions.
func TestAProgramBuiltForADebuggerRuns(t *testing.T) {
	t.Parallel()
	hello, c := testcluster.GoProgram(t, "../../../examples/hello", "-gcflags=all=-N -l -dwarf=false"), testcluster.Borrow(t)
	expectText(t, c.Srun(t, "-N2", "-n2", hello).OK(t), "hello from rank 1 of 2 on n2\n")
}
