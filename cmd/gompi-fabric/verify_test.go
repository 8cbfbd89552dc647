package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

func TestOneWrongByteFailsTheCheck(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		if c.Rank() == 0 {
			const want = "a message of 57 bytes from rank 1 is wrong from byte 56 on"
			if err := verifyMessages(t.Context(), c); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %q", err, want)
			}
			return
		}
		damaged := pattern(1, 57)
		damaged[56]++
		for _, out := range [][]byte{pattern(1, 1), damaged} {
			if _, err := mpi.SendRecv(t.Context(), c, out, 0, 0, make([]byte, len(out)), 0, 0); err != nil {
				t.Error(err)
			}
		}
	})
}
