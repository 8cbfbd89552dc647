package modelcheck

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/gompi-hpc/gompi/mpilib/mpi/object"
)

type tree struct {
	Name     string
	Children map[int]*tree
}

func (t *trial) tree(depth int) *tree {
	node := &tree{Name: strings.Repeat(string(rune('a'+t.IntN(26))), t.IntN(t.scale()/4))}
	for i := range t.IntN(depth + 1) {
		if node.Children == nil {
			node.Children = map[int]*tree{}
		}
		node.Children[i] = t.tree(depth - 1)
	}
	return node
}

func expectDeep[T any](what string, got, want T) {
	expect(what+" being as expected", reflect.DeepEqual(got, want), true)
}

func objects(t *trial) {
	c := object.New(t.c)
	if t.flip() {
		c = object.New(t.c, object.Codec(json.Marshal, json.Unmarshal))
	}
	root := t.IntN(t.size)
	var trees, swapped []*tree
	var inOrder string
	for rank := range t.size {
		trees = append(trees, t.tree(2))
		inOrder += fmt.Sprint(rank, " ")
	}
	onRoot := func(values []*tree) []*tree {
		if t.rank != root {
			return nil
		}
		return values
	}
	mine := trees[t.rank]

	if t.rank != root {
		check(object.Send(t.ctx, c, mine, root, 3))
	}
	for rank, want := range onRoot(trees) {
		if rank != root {
			got, status, err := object.Recv[*tree](t.ctx, c, rank, 3)
			check(err)
			expect("the source", status.Source, rank)
			expectDeep("Recv", got, want)
		}
	}
	expectDeep("Bcast", must(object.Bcast(t.ctx, c, mine, root)), trees[root])
	expectDeep("Gather", must(object.Gather(t.ctx, c, mine, root)), onRoot(trees))
	expectDeep("Allgather", must(object.Allgather(t.ctx, c, mine)), trees)
	expectDeep("Scatter", must(object.Scatter(t.ctx, c, onRoot(trees), root)), mine)
	for to := range t.size {
		swapped = append(swapped, &tree{Name: fmt.Sprint(t.rank, ">", to)})
	}
	for from, got := range must(object.Alltoall(t.ctx, c, swapped)) {
		expect("Alltoall", got.Name, fmt.Sprint(from, ">", t.rank))
	}
	concatenate := func(left, right string) string { return left + right }
	expect("Allreduce", must(object.Allreduce(t.ctx, c, fmt.Sprint(t.rank, " "), concatenate)), inOrder)

	var inputs, want []*tree
	wrap := func(_ context.Context, in *tree) (*tree, error) { return &tree{Children: map[int]*tree{0: in}}, nil }
	for range 1 + t.IntN(3*t.size) {
		inputs = append(inputs, t.tree(1))
		want = append(want, must(wrap(t.ctx, inputs[len(inputs)-1])))
	}
	expectDeep("Map", must(object.Map(t.ctx, c, onRoot(inputs), wrap, root)), onRoot(want))
}
