package mpi_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gompi-hpc/gompi/mpilib/mpi"
	"github.com/gompi-hpc/gompi/mpilib/mpitest"
)

// hasMembers asserts that c holds the given ranks of world, in order, both by
// its own account and by communicating.
func hasMembers(t *testing.T, c, world *mpi.Comm, want []int) {
	t.Helper()
	heard, err := mpi.AppendAllgather(t.Context(), c, nil, []int{world.Rank()})
	mustWork(t, err)
	if listed := c.Group().RanksIn(world.Group()); !slices.Equal(heard, want) || !slices.Equal(listed, want) {
		t.Errorf("members are %v and said to be %v, want %v", heard, listed, want)
	}
}

func ranksWhere(n int, chosen func(rank int) bool) (ranks []int) {
	for rank := range n {
		if chosen(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func TestSplitOrdersByKeyThenRank(t *testing.T) {
	const n = 9
	inEachPlacement(t, n, func(t *testing.T, c *mpi.Comm) {
		r := rand.New(rand.NewPCG(7, 7))
		for range 4 {
			var color, key [n]int
			for i := range n {
				color[i], key[i] = []int{0, 5, 1 << 30, mpi.NoColor}[r.IntN(4)], r.IntN(4)-2
			}
			part, err := c.Split(t.Context(), color[c.Rank()], key[c.Rank()])
			mustWork(t, err)
			if (part == nil) != (color[c.Rank()] == mpi.NoColor) {
				t.Fatalf("color %d gave %v", color[c.Rank()], part)
			}
			if part != nil {
				want := ranksWhere(n, func(rank int) bool { return color[rank] == color[c.Rank()] })
				slices.SortStableFunc(want, func(a, b int) int { return cmp.Compare(key[a], key[b]) })
				hasMembers(t, part, c, want)
			}
			mustWork(t, part.Close(t.Context()))
		}
	})
}

func TestSplitNode(t *testing.T) {
	onNodes(t, 7, "blocks", func(t *testing.T, c *mpi.Comm) {
		node, err := c.SplitNode(t.Context())
		mustWork(t, err)
		hasMembers(t, node, c, [][]int{{0, 1, 2}, {3, 4}, {5, 6}}[c.Rank()*3/7])
	})
}

func TestDupKeepsMessagesApart(t *testing.T) {
	mpitest.Run(t, 2, func(t *testing.T, c *mpi.Comm) {
		ctx, other := t.Context(), 1-c.Rank()
		d, err := c.Dup(ctx)
		mustWork(t, err)
		first, second := mpi.Isend(c, []int{1}, other, 0), mpi.Isend(d, []int{2}, other, 0)
		got := make([]int, 2)
		mustWork(t, mpi.WaitAll(ctx, mpi.Irecv(d, got[:1], other, 0), mpi.Irecv(c, got[1:], other, 0), first, second))
		if !slices.Equal(got, []int{2, 1}) {
			t.Errorf("got %v", got)
		}
		mustWork(t, d.Close(ctx))
		failsWith(t, d.Barrier(ctx), mpi.ErrClosed)
		failsWith(t, d.Close(ctx), mpi.ErrClosed)
	})
}

func TestGroupsMatchTheSetModel(t *testing.T) {
	const n = 6
	onNodes(t, n, "blocks", func(t *testing.T, c *mpi.Comm) {
		r, world := rand.New(rand.NewPCG(8, 8)), c.Group()
		for range 6 {
			a, b := r.Perm(n)[:r.IntN(n+1)], r.Perm(n)[:r.IntN(n+1)]
			g, err := world.Include(a...)
			mustWork(t, err)
			h, err := world.Include(b...)
			mustWork(t, err)
			rest, err := world.Exclude(a...)
			mustWork(t, err)
			keep := func(s, other []int, in bool) []int {
				return slices.DeleteFunc(slices.Clone(s), func(rank int) bool { return slices.Contains(other, rank) != in })
			}
			if g.Equal(h) != slices.Equal(a, b) {
				t.Errorf("Equal is wrong for %v and %v", a, b)
			}
			for _, test := range []struct {
				group mpi.Group
				want  []int
			}{
				{g, a}, {g, a}, {rest, keep([]int{0, 1, 2, 3, 4, 5}, a, false)},
				{g.Union(h), slices.Concat(a, keep(b, a, false))}, {mpi.Group{}.Union(h), b},
				{g.Intersection(h), keep(a, b, true)}, {g.Difference(h), keep(a, b, false)},
			} {
				if got := test.group.RanksIn(world); !slices.Equal(got, test.want) {
					t.Fatalf("from %v and %v: got %v, want %v", a, b, got, test.want)
				}
				if slices.Contains(test.want, c.Rank()) {
					made, err := c.Create(t.Context(), test.group)
					mustWork(t, err)
					hasMembers(t, made, c, test.want)
				} else if made, err := c.Create(t.Context(), test.group); made != nil || err != nil || test.group.Rank() != mpi.NoRank {
					t.Errorf("an outsider got %v, %v", made, err)
				}
			}
		}
		_, err := world.Include(0, n)
		failsWith(t, err, mpi.ErrInvalid, "ranks[1] is 6")
		_, err = world.Exclude(2, 2)
		failsWith(t, err, mpi.ErrInvalid, "ranks[1] repeats rank 2")
		node, err := c.SplitNode(t.Context())
		mustWork(t, err)
		_, err = node.Create(t.Context(), world)
		failsWith(t, err, mpi.ErrInvalid, "of g is not in the communicator")
	}, expectMistakes)
}
