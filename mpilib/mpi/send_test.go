package mpi_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// overEachTransport runs f on two or more ranks in every way that messages can travel.
func overEachTransport(t *testing.T, n int, f func(*testing.T, *mpi.Comm)) {
	t.Helper()
	t.Run("shm", func(t *testing.T) { mpitest.Run(t, n, f) })
	t.Run("tcp", func(t *testing.T) { mpitest.Run(t, n, f, mpitest.Nodes(n)) })
	if n > 2 {
		t.Run("mixed", func(t *testing.T) { mpitest.Run(t, n, f, mpitest.Nodes(2)) })
	}
}

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seededBytes(seed, n int) []byte {
	b := make([]byte, n)
	var key [32]byte
	copy(key[:], fmt.Sprint(seed))
	_, _ = rand.NewChaCha8(key).Read(b)
	return b
}

func TestEverySizeGoesRoundARing(t *testing.T) {
	sizes := []int{0, 1, 15, 16, 17, 63, 64, 65, 4096, 1<<20 + 3}
	for _, limit := range []int{8 << 10, 16 << 10, 32 << 10, 64 << 10, 128 << 10} {
		sizes = append(sizes, limit-1, limit, limit+1)
	}
	for _, n := range []int{1, 3} {
		overEachTransport(t, n, func(t *testing.T, c *mpi.Comm) {
			next, prev := (c.Rank()+1)%n, (c.Rank()+n-1)%n
			for tag, size := range sizes {
				in := make([]byte, size+1)
				st, err := mpi.SendRecv(t.Context(), c, seededBytes(c.Rank()+size, size), next, tag, in, mpi.AnySource, mpi.AnyTag)
				mustWork(t, err)
				if st.Source != prev || st.Tag != tag || st.Count != size {
					t.Fatalf("status %+v, want source %d, tag %d, count %d", st, prev, tag, size)
				}
				if !bytes.Equal(in, append(seededBytes(prev+size, size), 0)) {
					t.Fatalf("%d bytes arrived changed", size)
				}
			}
		})
	}
}
