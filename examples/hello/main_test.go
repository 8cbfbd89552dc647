package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestRankZeroPrintsEveryRankInOrder(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		var got, want strings.Builder
		if err := hello(t.Context(), c, &got); err != nil {
			t.Fatal(err)
		}
		if c.Rank() == 0 {
			for rank := range 3 {
				fmt.Fprintf(&want, "hello from rank %d of 3 on %s\n", rank, host)
			}
		}
		if got.String() != want.String() {
			t.Errorf("printed %q, want %q", &got, &want)
		}
	})
}
