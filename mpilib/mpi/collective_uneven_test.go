package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// Short blocks go by the board or through relays, and long ones straight to their ranks.
// The lengths lie round both limits for four ranks: 4,144 bytes, and 16,368 on a board.
func TestAlltoallvMixesEmptyShortAndLongBlocks(t *testing.T) {
	t.Parallel()
	lengths := []int{0, 1, 4144, 4145, 16_368, 16_369, 70_000}
	test := func(t *testing.T, c *mpi.Comm) {
		for round := range 2 * len(lengths) {
			c, err := c.Dup(t.Context()) // long blocks would make later rounds do without records
			mustWork(t, err)
			block := func(from, to int) []byte {
				step := round / len(lengths) // at first all blocks have one length, and so fill their room
				b := make([]byte, lengths[(round+step*(from+3*to))%len(lengths)])
				for i := range b {
					b[i] = byte(i%251 + round + 5*from + 21*to)
				}
				return b
			}
			var src, want []byte
			var srcCounts, dstCounts []int
			for rank := range c.Size() {
				out, in := block(c.Rank(), rank), block(rank, c.Rank())
				src, srcCounts = append(src, out...), append(srcCounts, len(out))
				want, dstCounts = append(want, in...), append(dstCounts, len(in))
			}
			for call := range 2 { // the second follows the ranks' votes
				dst := make([]byte, len(want))
				mustWork(t, mpi.Alltoallv(t.Context(), c, dst, src, dstCounts, srcCounts))
				if !slices.Equal(dst, want) {
					t.Errorf("call %d of round %d gave the wrong bytes", call, round)
				}
			}
			mustWork(t, c.Close(t.Context()))
		}
	}
	for _, nodeOf := range [][]int{{0, 0, 0, 0}, {0, 0, 1, 1}, {0, 1, 0, 2}, {0, 1, 1, 1}, {0, 1, 2, 3, 4, 1, 3, 3}} {
		onPlacement(t, nodeOf, test)
	}
}

func TestAlltoallFindsABlockOnWhichTwoRanksDisagree(t *testing.T) {
	const ranks, sender, receiver, long = 5, 4, 1, 20_000
	ints := func(n int) mpi.Buffer { return mpi.Slice(make([]int32, n)) }
	floats := func(n int) mpi.Buffer { return mpi.Slice(make([]float32, n)) }
	for _, test := range []struct {
		sent   func(n int) mpi.Buffer
		n      int
		wanted int
		text   string
	}{
		{ints, 0, 3, "rank 4 sends 0 elements, but rank 1 expects 3"},
		{ints, 3, 0, "rank 4 sends 3 elements, but rank 1 expects 0"},
		{ints, 0, long, "rank 4 sends 0 elements, but rank 1 expects 20000"},
		{ints, long, 3, "rank 4 sends 20000 elements, but rank 1 expects 3"},
		{ints, long, long + 1, "rank 4 sends 20000 elements, but rank 1 expects 20001"},
		{floats, 3, 3, "rank 4 sends float32, but rank 1 expects int32"},
		{floats, long, long, "rank 4 sends float32, but rank 1 expects int32"},
	} {
		for _, placement := range []string{"one node", "blocks", "all apart"} {
			t.Run(fmt.Sprint(placement, ": ", test.text), func(t *testing.T) {
				t.Parallel()
				onNodes(t, ranks, placement, func(t *testing.T, c *mpi.Comm) {
					var dst, src []mpi.Buffer
					for range ranks {
						dst, src = append(dst, ints(2)), append(src, ints(2))
					}
					switch c.Rank() {
					case sender:
						src[receiver] = test.sent(test.n)
					case receiver:
						dst[sender] = ints(test.wanted)
					}
					err := mpi.AlltoallBuffers(t.Context(), c, dst, src)
					if err == nil && c.Rank() != receiver {
						err = c.Barrier(t.Context())
					}
					failsWith(t, err, mpi.ErrMismatch, test.text)
				}, mpitest.ExpectErrors(mpi.ErrMismatch))
			})
		}
	}
}
