package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// longBlock is more elements than a message that leaves before it is matched can hold.
const longBlock = 20_000

// sparseBlock returns what one rank sends to another in a round. Most blocks are empty, and a few are long.
func sparseBlock(round, from, to int) []int {
	r := rand.New(rand.NewPCG(uint64(round), uint64(from<<8|to)))
	n := max(r.IntN(9)-5, 0)
	if r.IntN(100) == 0 {
		n = longBlock
	}
	return slices.Repeat([]int{round<<16 | from<<8 | to}, n)
}

// Nothing holds the ranks together between the calls, so those that leave first send while others still claim.
func TestSparseCallsBackToBackDoNotMix(t *testing.T) {
	inEachPlacement(t, 6, func(t *testing.T, c *mpi.Comm) {
		var got []int
		for round := range 40 {
			src := map[int][]int{}
			var want []int
			for rank := range c.Size() {
				src[rank] = sparseBlock(round, c.Rank(), rank)
				want = append(want, sparseBlock(round, rank, c.Rank())...)
			}
			var err error
			got, _, err = mpi.AppendAlltoallSparse(t.Context(), c, got[:0], src)
			mustWork(t, err)
			if !slices.Equal(got, want) {
				t.Fatalf("round %d gave %d elements, want %d, or other ones", round, len(got), len(want))
			}
			if round%5 == 4 { // only the root waits, so these messages too may come early
				all, err := mpi.AppendGather(t.Context(), c, nil, []int{round}, 0)
				mustWork(t, err)
				if c.Rank() == 0 && !slices.Equal(all, slices.Repeat([]int{round}, c.Size())) {
					t.Fatalf("after round %d the ranks sent %v", round, all)
				}
			}
		}
	})
}

// Unreceived messages use up the credit, so even an acknowledgement must wait to be matched.
func TestSparseWorksWithoutCredit(t *testing.T) {
	overEachTransport(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, other := t.Context(), 1-c.Rank()
		var unreceived []mpi.Request
		out := make([]byte, 8<<10)
		for range 520 {
			unreceived = append(unreceived, mpi.Isend(c, out, other, 0))
		}
		for range 70 {
			unreceived = append(unreceived, mpi.Isend(c, out[:0], other, 0))
		}
		got, _, err := mpi.AppendAlltoallSparse(ctx, c, nil, map[int][]int{other: {c.Rank()}})
		mustWork(t, err)
		if !slices.Equal(got, []int{other}) {
			t.Errorf("got %v", got)
		}
		in := make([]byte, len(out))
		for range unreceived {
			_, err := mpi.Recv(ctx, c, in, other, 0)
			mustWork(t, err)
		}
		mustWork(t, mpi.WaitAll(ctx, unreceived...))
	})
}

func TestSparseSendsNothingToNoRank(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		src := onRank(c, 0, map[int][]int{mpi.NoRank: {1}, 1: {2}}, nil)
		got, senders, err := mpi.AppendAlltoallSparse(t.Context(), c, nil, src)
		mustWork(t, err)
		wantSenders := onRank(c, 1, []mpi.Status{{Source: 0, Tag: mpi.AnyTag, Count: 1}}, nil)
		if !slices.Equal(got, onRank(c, 1, []int{2}, nil)) || !slices.Equal(senders, wantSenders) {
			t.Errorf("got %v from %v", got, senders)
		}
	})
}

// appendCalls each send one block to the next rank, or to rank 0.
var appendCalls = map[string]func(ctx context.Context, c *mpi.Comm, dst, block []int) ([]int, error){
	"AppendGather": func(ctx context.Context, c *mpi.Comm, dst, block []int) ([]int, error) {
		return mpi.AppendGather(ctx, c, dst, block, 0)
	},
	"AppendAlltoall": func(ctx context.Context, c *mpi.Comm, dst, block []int) ([]int, error) {
		src := make([][]int, c.Size())
		src[(c.Rank()+1)%c.Size()] = block
		dst, _, err := mpi.AppendAlltoall(ctx, c, dst, src)
		return dst, err
	},
	"AppendAlltoallSparse": func(ctx context.Context, c *mpi.Comm, dst, block []int) ([]int, error) {
		dst, _, err := mpi.AppendAlltoallSparse(ctx, c, dst, map[int][]int{(c.Rank() + 1) % c.Size(): block})
		return dst, err
	},
}

func TestAppendCallsUseSpareCapacity(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		for _, name := range []string{"AppendGather", "AppendAlltoall", "AppendAlltoallSparse"} {
			dst := make([]int, 1, 3)
			got, err := appendCalls[name](t.Context(), c, dst, []int{7})
			mustWork(t, err)
			if &got[0] != &dst[0] {
				t.Errorf("%s made a new array", name)
			}
		}
	})
}

// In each case rank 2 does something else, while the others' blocks, short and long, are on their way.
func TestAppendCallsFailAsOtherCollectivesDo(t *testing.T) {
	type call = func(ctx context.Context) error
	cases := map[string]struct {
		instead func(t *testing.T, c *mpi.Comm, usual call)
		kind    error
		text    string
	}{
		"another collective": {func(t *testing.T, c *mpi.Comm, _ call) {
			failsWith(t, c.Barrier(t.Context()), mpi.ErrMismatch, "called Barrier", "called Append", " of int")
		}, mpi.ErrMismatch, "rank 2 "},
		"a done context": {func(t *testing.T, c *mpi.Comm, usual call) {
			failsWith(t, usual(doneOn(t, c, 2)), context.Canceled)
		}, mpi.ErrRevoked, "as its context was done"},
		"a death": {func(t *testing.T, _ *mpi.Comm, _ call) { mpitest.Kill(t) }, mpi.ErrRankFailed, "rank 2 "},
	}
	for name, call := range appendCalls {
		for event, test := range cases {
			t.Run(fmt.Sprint(name, ", ", event), func(t *testing.T) {
				t.Parallel()
				onNodes(t, 4, "blocks", func(t *testing.T, c *mpi.Comm) {
					usual := func(ctx context.Context) error {
						got, err := call(ctx, c, []int{7}, make([]int, onRank(c, 0, longBlock, 1)))
						if err != nil && !slices.Equal(got, []int{7}) {
							t.Errorf("got %d elements with %v", len(got), err)
						}
						return err
					}
					if c.Rank() == 2 {
						test.instead(t, c, usual)
					} else {
						err := usual(t.Context())
						if err == nil && name == "AppendGather" && c.Rank() != 0 { // it need not wait
							_, err = mpi.Recv(t.Context(), c, []int{0}, 2, 0)
						}
						failsWith(t, err, test.kind, test.text)
					}
					fresh, err := c.Shrink(t.Context())
					mustWork(t, err)
					got, err := call(t.Context(), fresh, nil, []int{5})
					mustWork(t, err)
					if slices.ContainsFunc(got, func(v int) bool { return v != 5 }) || fresh.Rank() == 0 && len(got) == 0 {
						t.Errorf("after Shrink got %v", got)
					}
				}, mpitest.ExpectErrors(mpi.ErrMismatch, mpi.ErrRankFailed)) // a dial may fail before the death is announced
			})
		}
	}
}

func TestCancellingASparseCallRevokes(t *testing.T) {
	inEachPlacement(t, 4, func(t *testing.T, c *mpi.Comm) {
		mustWork(t, c.Barrier(t.Context()))
		d, err := c.Dup(t.Context())
		mustWork(t, err)
		src := map[int][]int{0: make([]int, longBlock), 1: {1}}
		switch c.Rank() {
		case 0:
			_, _, err = mpi.AppendAlltoallSparse(newLateContext(t.Context()), d, nil, src)
			failsWith(t, err, context.Canceled)
		case 3: // stays away, so that the call cannot end
			_, err = mpi.Recv(t.Context(), d, []int{0}, 0, 0)
		default:
			_, _, err = mpi.AppendAlltoallSparse(t.Context(), d, nil, src)
		}
		failsWith(t, err, mpi.ErrRevoked)
		mustWork(t, d.Close(t.Context()))
	})
}

func TestSparseCallsOfTwoTypesDisagree(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		var err error
		if c.Rank() == 0 {
			_, _, err = mpi.AppendAlltoallSparse(t.Context(), c, nil, map[int][]int32{1: {1}})
		} else {
			_, _, err = mpi.AppendAlltoallSparse(t.Context(), c, nil, map[int][]float32{0: {1}})
		}
		failsWith(t, err, mpi.ErrMismatch, "the element type of", "AppendAlltoallSparse of int32", "AppendAlltoallSparse of float32")
	}, mpitest.ExpectErrors(mpi.ErrMismatch))
}

func TestAppendCallsCountElementsOfNoSize(t *testing.T) {
	onNodes(t, 4, "blocks", func(t *testing.T, c *mpi.Comm) {
		ctx, own := t.Context(), make([]struct{}, c.Rank())
		gathered, gatherErr := mpi.AppendGather(ctx, c, nil, own, 3)
		dense, _, denseErr := mpi.AppendAlltoall(ctx, c, nil, [][]struct{}{3: own})
		sparse, _, sparseErr := mpi.AppendAlltoallSparse(ctx, c, nil, map[int][]struct{}{3: own})
		mustWork(t, errors.Join(gatherErr, denseErr, sparseErr))
		if want := onRank(c, 3, 6, 0); len(gathered) != want || len(dense) != want || len(sparse) != want {
			t.Errorf("got %d, %d and %d elements, want %d", len(gathered), len(dense), len(sparse), want)
		}
	})
}

func TestValuesMatchCallsOfOneElement(t *testing.T) {
	mpitest.Run(t, 3, func(t *testing.T, c *mpi.Comm) {
		ctx, sent, below := t.Context(), []int{c.Rank()}, []int{0}
		var bcastErr, scanErr error
		if c.Rank() == 1 {
			bcastErr = mpi.Bcast(ctx, c, sent, 1)
			scanErr = mpi.Exscan(ctx, c, below, []int{3}, mpi.Prod)
		} else {
			sent[0], bcastErr = mpi.BcastValue(ctx, c, c.Rank(), 1)
			below[0], scanErr = mpi.ExscanValue(ctx, c, 2, mpi.Prod)
		}
		mustWork(t, errors.Join(bcastErr, scanErr))
		if want := []int{0, 2, 6}[c.Rank()]; sent[0] != 1 || below[0] != want {
			t.Errorf("got %d and %d, want 1 and %d", sent[0], below[0], want)
		}
	})
}

func TestAppendAndValueMisuseNamesTheArgument(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx := t.Context()
		second := func(_ any, err error) error { return err }
		third := func(_, _ any, err error) error { return err }
		for _, test := range []struct {
			text string
			err  error
		}{
			{"root is 2", second(mpi.AppendGather(ctx, c, nil, []int{1}, 2))},
			{"root is -1", second(mpi.BcastValue(ctx, c, 1, -1))},
			{"op is nil", second(mpi.ExscanValue(ctx, c, 1, nil))},
			{"holds pointers", second(mpi.BcastValue(ctx, c, "text", 0))},
			{"holds pointers", third(mpi.AppendAlltoall(ctx, c, nil, [][]string{{"a"}, {"b"}}))},
			{"holds pointers", third(mpi.AppendAlltoallSparse(ctx, c, nil, map[int][]string{0: {"a"}}))},
			{"src has 1 blocks, but there are 2 ranks", third(mpi.AppendAlltoall(ctx, c, nil, [][]int{{1}}))},
			{"a key of src is 2, but the ranks are 0 to 1", third(mpi.AppendAlltoallSparse(ctx, c, nil, map[int][]int{0: {1}, 2: nil}))},
			{"a key of src cannot be AnySource", third(mpi.AppendAlltoallSparse(ctx, c, nil, map[int][]int{mpi.AnySource: {1}}))},
			{"communicator is nil", second(mpi.AppendGather(ctx, nil, nil, []int{1}, 0))},
			{"communicator is nil", second(mpi.ExscanValue(ctx, nil, 1, mpi.Sum))},
			{"communicator is nil", third(mpi.AppendAlltoall(ctx, nil, nil, [][]int{{1}}))},
			{"communicator is nil", third(mpi.AppendAlltoallSparse(ctx, nil, nil, map[int][]int{0: {1}}))},
		} {
			failsWith(t, test.err, mpi.ErrInvalid, test.text)
		}
		mustWork(t, c.Barrier(ctx))
	}, expectMistakes)
}
