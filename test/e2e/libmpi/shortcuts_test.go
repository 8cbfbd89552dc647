//go:build e2e

package libmpi_test

import (
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

func TestShortcutsBehaveAsOtherCalls(t *testing.T) {
	t.Parallel()
	c := testcluster.Borrow(t)
	for _, a := range []abi{standardABI(t), mpichABI(), openMPIABI()} {
		wantPassed(t, c.Run(t, launch("gompi run -n 2", a.command(t, "shortcuts.c"))...), "2")
	}
}

func TestAShortcutHidesNoFault(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string]string{
		"send":      "MPI_Send " + atIn(t, "shortcuts.c", "send") + ": the memory at 0x",
		"long-send": "MPI_Send " + atIn(t, "shortcuts.c", "send") + ": the memory at 0x",
		"receive":   "MPI_Irecv " + atIn(t, "shortcuts.c", "receive") + ": the memory at 0x",
		"late":      "MPI_Comm_rank " + atIn(t, "shortcuts.c", "late") + ": MPI_Finalize has already been called",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := testcluster.Borrow(t).Run(t, launch("gompi run -n 2", standardABI(t).command(t, "shortcuts.c", fault))...)
			if r.Code != 1 || !strings.Contains(r.Stderr, want) {
				t.Errorf("no %q in: %v", want, r)
			}
		})
	}
}
